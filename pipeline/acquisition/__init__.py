"""Carries out captures and calibrations step by step, for any camera."""
