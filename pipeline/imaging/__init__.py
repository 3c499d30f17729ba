"""Turns runs into images: one, a series, a batch or on a cluster."""
