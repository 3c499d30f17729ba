"""The checks that prove a bench before a long run."""
