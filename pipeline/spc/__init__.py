"""The single-pixel camera."""
