"""Brings readings that were recorded elsewhere into a run file."""
