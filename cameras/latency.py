"""How long after a screen is given a picture a detector's reading shows it."""

from collections.abc import Callable

import numpy as np

from codedlight.drivers.contracts import Clock
from codedlight.errors import CaptureError

LONGEST_S = 2.0
_WAITS_S = [0.0, *np.geomspace(0.01, LONGEST_S, 17).tolist()]
_MOMENT_S = 0.05
_LOOKS = 6
_FLASHES = 8
_FRESH = 0.01  # of the step between black and white
_MARGIN = 1.25
_MARGIN_S = 0.02  # a dropped frame adds 17 ms at 60 Hz


def follows_at_once(show: Callable[[bool], None], look: Callable[[], float], clock: Clock) -> bool:
    """Say whether readings need no wait at all. That takes a moment, and `measure_latency` takes many seconds."""
    try:
        return _Flashes(show, look, clock, _MOMENT_S).fresh_after(0.0, _FLASHES)
    except CaptureError:  # nothing had arrived after that moment
        return False


def measure_latency(
    show: Callable[[bool], None], look: Callable[[], float], clock: Clock, jitter_s: float = 0.0
) -> float:
    """Flash black and white with ever shorter waits, and return the shortest safe one, with a margin.

    Parameters
    ----------
    show
        Shows white for True and black for False, and returns at once.
    look
        Takes a reading now, and returns its mean level.
    jitter_s
        The period of a detector that runs freely. The flashes may all have met it, and the screen, at a lucky phase.
    """
    flashes = _Flashes(show, look, clock)
    rung = len(_WAITS_S) - 3
    while rung > 0 and flashes.fresh_after(_WAITS_S[rung - 1], 1):
        rung -= 1
    for wait_s in _WAITS_S[rung:]:  # the latency varies from flash to flash, so one good flash proves little
        if flashes.fresh_after(wait_s, _FLASHES):
            return _MARGIN * wait_s + _MARGIN_S + (jitter_s + _MARGIN_S if jitter_s else 0.0)
    raise CaptureError(
        f"Readings are still stale {LONGEST_S:g} s after the screen changes",
        "turn off its dynamic contrast, and any averaging or buffering in the detector",
        code="lag",
    )


def check_latency(show: Callable[[bool], None], look: Callable[[], float], clock: Clock, latency_s: float) -> None:
    """Refuse a given latency after which a flash has yet to arrive."""
    if not _Flashes(show, look, clock).fresh_after(latency_s, _FLASHES):
        raise CaptureError(
            f"Readings are still stale {latency_s:g} s after the screen changes",
            "raise `latency_s`, or leave it out to have it measured",
            code="lag",
        )


class _Flashes:
    """Knows the settled readings of black and white, and tests quicker ones against them."""

    def __init__(
        self, show: Callable[[bool], None], look: Callable[[], float], clock: Clock, settled_s: float = LONGEST_S
    ) -> None:
        self._settled_s = settled_s
        self._show = show
        self._look = look
        self._clock = clock
        settled = []
        for white in (False, True):
            show(white)
            clock.sleep(settled_s)
            settled.append([look() for _ in range(_LOOKS + 1)][1:])
        self._white = True
        self._levels = np.median(settled, axis=1)
        step = abs(self._levels[1] - self._levels[0])
        noise = np.std(settled, axis=1, ddof=1).max()
        if step <= 10 * noise:
            raise CaptureError(
                f"A white screen reads {self._levels[1]:.4g} and a black one {self._levels[0]:.4g}, with a scatter of "
                f"{noise:.2g}, so the detector does not see the patterns",
                "check `display`, the lens cap and the alignment, and read for whole frames of the screen",
                code="contrast",
            )
        self._tolerance = _FRESH * step + 4 * noise

    def fresh_after(self, wait_s: float, count: int) -> bool:
        """Say whether `count` flashes in a row have all arrived after this wait. The screen is left settled."""
        for _ in range(count):
            self._white = not self._white
            self._show(self._white)
            self._clock.sleep(wait_s)
            early = self._look()
            if abs(early - self._levels[int(self._white)]) > self._tolerance:
                self._clock.sleep(self._settled_s)
                self._levels[int(self._white)] = late = self._look()  # the lamp may only have drifted
                if abs(early - late) > self._tolerance:
                    return False
        return True
