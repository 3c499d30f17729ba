"""Finds, opens and tests devices, real or simulated."""
