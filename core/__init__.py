"""Run a computational camera: drivers, calibration, capture and reconstruction."""
