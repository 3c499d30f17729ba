"""Estimators: arrays in, matrices and their quality out. Nothing here touches a device."""
