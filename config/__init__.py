"""The schema of the bench file, and the preset benches."""
