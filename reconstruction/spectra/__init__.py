"""Solves the channels of a spectrum together."""
