"""Makes the shipped weights from a folder of images."""
