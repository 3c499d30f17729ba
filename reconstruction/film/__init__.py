"""Solves the frames of a film together."""
