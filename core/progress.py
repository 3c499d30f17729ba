"""How long jobs report their progress."""

from collections.abc import Callable

Progress = Callable[[int, int], object]
"""Called with the steps done and the steps in all. The two are equal in the last call, even after an early end."""


def quietly(done: int, total: int) -> None:
    """Show no progress."""
