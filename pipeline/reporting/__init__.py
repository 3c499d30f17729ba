"""Reports, and figures for a paper."""
