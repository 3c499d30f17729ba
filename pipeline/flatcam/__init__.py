"""FlatCam, and lensless cameras with a measured point-spread function."""
