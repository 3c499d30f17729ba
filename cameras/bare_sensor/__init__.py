"""What FlatCam and the other lensless cameras share: a bare area sensor, and a screen in front of it."""
