"""Numbers video frames with planes that are all on or all off, and reads those numbers back from the light.

The first three planes of a frame spell its number modulo six, so at least one is on and one is off. Before and after a
block the display rests on a frame in which all three are on, and every other plane is off.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from codedlight.errors import CaptureError, TriggerError
from codedlight.readings import Values

MARKERS = 3
CYCLE = 2**MARKERS - 2
SIGMAS = 6.0
"""A marker this far from its level shows a torn frame. Noise goes so far twice in 10^9 markers."""
_NEIGHBOURS = 7  # frames, from which the level of a marker is taken


@dataclass(frozen=True)
class Layout:
    """What each of a frame's `planes` is for.

    Attributes
    ----------
    padded : bool
        For a detector that still sees the plane before. Each marker is then shown twice, and the first pattern of a
        frame comes after the pattern that precedes it in its block.
    settled : bool
        False if readings are taken early on purpose, so that one after a step in the light tells nothing.
    """

    planes: int
    padded: bool
    settled: bool = True

    @property
    def markers(self) -> slice:
        """The planes from which the number is read."""
        return slice(1, 2 * MARKERS, 2) if self.padded else slice(MARKERS)

    @property
    def first_pattern(self) -> int:
        return self.markers.stop + self.padded

    @property
    def room(self) -> int:
        """The patterns of one frame."""
        return self.planes - self.first_pattern

    def marks(self, number: int | None) -> NDArray[np.bool_]:
        """Return which of the first planes are on, in the frame of this `number` or else in the resting frame."""
        code = CYCLE + 1 if number is None else number % CYCLE + 1
        return (code >> np.arange(MARKERS) & 1).astype(np.bool_).repeat(1 + self.padded)


class Frames:
    """The video frames that the mirrors showed, as their markers tell.

    Parameters
    ----------
    levels : ndarray, shape (frames, planes)
        The readings, signed so that more light is more.

    Attributes
    ----------
    resting : ndarray of bool
        Which frames have the markers of the resting frame.
    """

    def __init__(self, levels: Values, layout: Layout) -> None:
        self._levels = levels
        self._layout = layout
        self._markers = levels[:, layout.markers]
        self._on, _ = _course(self._markers.max(1))
        self._off, _ = _course(levels.min(1))
        self._middle = (self._on + self._off) / 2
        self._lit = self._markers > self._middle[:, None]
        self.resting = np.asarray(self._lit.all(1))

    @property
    def at_rest(self) -> bool:
        """Whether the last frame is the resting one, plane for plane. A lost or a false trigger would shift it."""
        layout = self._layout
        lit = self._levels[-1] > self._middle[-1]
        wrong = lit != (np.arange(layout.planes) < layout.markers.stop)
        if not layout.settled:
            wrong[[0, layout.markers.stop]] = False
        return not wrong.any()

    def whole(self, noise: float, slack: float) -> NDArray[np.bool_]:
        """Return which numbered frames are not torn.

        In a torn frame, some marker is on in one part of the picture only, so it reads between on and off.
        `noise` is the least scatter of a reading, and `slack` the share of the light that may be left in the next one.
        A tear is let pass if it is smaller than the change of the light from one frame to the next, as in a film.
        """
        lit = self._lit
        on, slope = _course(_mean(self._markers, lit, self._on))
        off, _ = _course(np.where(self.resting, self._levels[:, -1], _mean(self._markers, ~lit, self._off)))
        errors = self._markers - np.where(lit, on[:, None], off[:, None])
        light = on - off
        bright = light > 2 * SIGMAS * noise  # where the lamp failed, noise would spell a number
        if len(errors) > 4 * _NEIGHBOURS:  # enough to show a noisier light, whatever few are torn
            noise = max(noise, 1.4826 * float(np.median(np.abs(errors[lit]))))
        clean = np.abs(errors).max(1) <= SIGMAS * noise + slack * light + np.abs(slope)
        return clean & bright & lit.any(1) & ~self.resting

    def find(self, count: int, whole: NDArray[np.bool_]) -> NDArray[np.intp]:
        """Return where each of `count` numbered frames was first shown whole, or -1.

        Frames arrive in order, so each number is the least that its markers allow. Six or more lost in a row make
        the later numbers too small by a multiple of six. That shows in the last number, and then none is trusted.
        """
        places = np.full(count, -1, np.intp)
        shown = np.flatnonzero(whole)
        remainders = self._lit[shown] @ 2 ** np.arange(MARKERS) - 1
        numbers = np.cumsum(np.diff(remainders, prepend=0) % CYCLE)
        if not count - CYCLE <= (numbers[-1] if len(numbers) else -1) < count:
            raise TriggerError(
                "So many video frames in a row were lost or disturbed that the others cannot be numbered",
                "close other programs and keep the computer awake, and run `codedlight check` on the light",
            )
        found, first = np.unique(numbers, return_index=True)
        places[found] = shown[first]
        return places


def require_contrast(light: float, noise: float) -> None:
    if light <= 2 * SIGMAS * noise:
        raise CaptureError(
            f"All mirrors on reads {light:.4g} counts above all off, with a noise of {noise:.2g}, which is too little "
            "to tell the video frames apart",
            "check the lamp, the lens cap and the alignment, raise `timing.samples`, or set `modulator.stream: false`",
            code="contrast",
        )


def _mean(values: Values, chosen: NDArray[np.bool_], otherwise: Values) -> Values:
    counts = chosen.sum(1)
    return np.where(counts > 0, (values * chosen).sum(1) / np.maximum(counts, 1), otherwise)


def _course(values: Values) -> tuple[Values, Values]:
    """Return the level and the slope at each frame, by a line through its neighbours that torn ones do not sway."""
    size = min(_NEIGHBOURS, len(values))
    places = np.arange(len(values))
    firsts = np.clip(places - size // 2, 0, len(values) - size)
    windows = sliding_window_view(values, size)[firsts]
    slopes = np.median(np.diff(windows), axis=1) if size > 1 else np.zeros(1)
    distances = firsts[:, None] + np.arange(size) - places[:, None]
    return np.median(windows - slopes[:, None] * distances, axis=1), slopes
