"""Joins devices, calibration and solvers: capture, import and the run file."""
