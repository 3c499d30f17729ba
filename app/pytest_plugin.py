"""Fixtures for testing bench scripts on simulated hardware."""
