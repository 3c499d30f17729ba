"""Runs, calibrations and images as files."""
