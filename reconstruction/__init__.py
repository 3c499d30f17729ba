"""Operators, solvers and their training. Nothing here knows about hardware."""
