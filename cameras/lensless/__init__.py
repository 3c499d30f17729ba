"""A lensless camera with any diffuser or mask, which is known by its point-spread function."""
