"""Time on a virtual bench."""

from collections.abc import Callable


class VirtualClock:
    """A clock that moves only when something sleeps on it, and then at once."""

    def __init__(self) -> None:
        self._now_s = 0.0
        self._alarms: dict[object, tuple[float, Callable[[], object]]] = {}

    def now(self) -> float:
        return self._now_s

    def sleep(self, seconds: float, /) -> None:
        until_s = self._now_s + max(seconds, 0.0)
        while due := [key for key, (time_s, _) in self._alarms.items() if time_s <= until_s]:
            time_s, action = self._alarms.pop(min(due, key=lambda key: self._alarms[key][0]))
            self._now_s = max(self._now_s, time_s)
            action()
        self._now_s = max(self._now_s, until_s)

    def call_at(self, time_s: float, action: Callable[[], object], /) -> Callable[[], object]:
        """Have `action` called inside the `sleep` that reaches `time_s`. Returns a function that cancels that."""
        key = object()
        self._alarms[key] = time_s, action
        return lambda: self._alarms.pop(key, None)
