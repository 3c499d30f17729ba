"""What the all-on and all-off patterns of a block say about the bench."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from codedlight.errors import CaptureError, TriggerError
from codedlight.pipeline.journal import Arrays
from codedlight.pipeline.schedule import OFF, ON

_LARGEST_STEP = 0.1  # of the light, from one block to the next


@dataclass(frozen=True)
class References:
    """The references of one block.

    Attributes
    ----------
    on, off : ndarray, shape (2, *reading_shape)
        The mean readings at the head of the block and at its tail.
    places : ndarray, shape (2,)
        Where in the block those lie.
    noise : float
        The scatter of one reference, as a mean over the detector's pixels.
    """

    on: NDArray[np.float64]
    off: NDArray[np.float64]
    places: NDArray[np.float64]
    noise: float

    @classmethod
    def of(cls, pattern: NDArray[np.integer], readings: NDArray[np.floating]) -> Self:
        places = [np.flatnonzero(pattern == kind).reshape(2, -1) for kind in (ON, OFF)]
        on, off = (readings[each].astype(np.float64) for each in places)
        levels = np.stack([on, off]).reshape(4, on.shape[1], -1).mean(-1)
        noise = np.sqrt(np.median(levels.var(1, ddof=1)) * 2)
        return cls(on.mean(1), off.mean(1), np.mean(places, (0, 2)), float(noise))

    @property
    def light(self) -> NDArray[np.float64]:
        """All-on less all-off at the head and at the tail, as a mean over the detector's pixels."""
        return (self.on - self.off).reshape(2, -1).mean(1)

    def along(self, values: NDArray[np.float64], count: int) -> NDArray[np.float64]:
        """Interpolate a quantity from the head and the tail to every reading of the block."""
        fraction = (np.arange(count) - self.places[0]) / (self.places[1] - self.places[0])
        return values[0] + np.multiply.outer(fraction, values[1] - values[0])


def require_steady(columns: Arrays, before: Arrays | None, full_scale: float) -> None:
    """Refuse a block whose light changed within it, or since the block `before` of the same colour."""
    now = References.of(columns["pattern"], columns["readings"])
    head, tail = now.light
    slack = 8 * now.noise + 2e-3 * full_scale
    if abs(tail - head) > 3 * _LARGEST_STEP * max(head, tail) + slack:
        raise TriggerError(
            f"The reference patterns gave {head:.4g} counts at the start of a block and {tail:.4g} at its end, so the "
            "triggers slipped or the light changed; check the trigger cable and the lamp."
        )
    if before is not None:
        last = References.of(before["pattern"], before["readings"]).light[1]
        if abs(head - last) > _LARGEST_STEP * last + slack:
            raise CaptureError(
                f"The light went from {last:.4g} to {head:.4g} counts between two blocks, so the sample, the lamp or "
                "the gain has changed. Restore it and resume, or start a new run."
            )
