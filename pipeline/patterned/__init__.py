"""What the single-pixel and LiSens cameras share: a detector behind a modulator's patterns."""
