"""The autoregressive pixel-level prior, and inference with it."""
