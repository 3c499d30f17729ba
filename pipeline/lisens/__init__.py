"""LiSens: a modulator and a line sensor."""
