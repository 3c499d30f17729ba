"""A raster scanner: motors point one detector at one pixel after another."""
