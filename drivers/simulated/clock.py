"""Time on a virtual bench."""


class VirtualClock:
    """A clock that moves only when something sleeps on it, and then at once."""

    def __init__(self) -> None:
        self._now_s = 0.0

    def now(self) -> float:
        return self._now_s

    def sleep(self, seconds: float, /) -> None:
        self._now_s += max(seconds, 0.0)
