"""The likelihood of binary jots, and its solvers."""
