"""Runs against solvers and ratios, as a table and as figures."""
