"""How a screen's 8-bit values become light, as each Bayer plane sees it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from codedlight.errors import CalibrationError

VALUES = np.array([40, 72, 104, 136, 168, 200, 228, 255], np.uint8)
"""The 8-bit values at which each primary is measured."""


class ScreenResponse(NamedTuple):
    """`curves` (3, 256) rise from 0 to 1. `mixing` (4, 3) is each primary's share of white in each plane."""

    curves: NDArray[Any]
    mixing: NDArray[Any]

    def radiance(self, pictures: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Turn (..., height, width, 3) into (4, ..., height, width), above black and in units of white."""
        emitted = [curve[pictures[..., primary]] for primary, curve in enumerate(self.curves.astype(np.float32))]
        return np.tensordot(self.mixing.astype(np.float32), emitted, 1)

    @property
    def gamma(self) -> float:
        """The power law that agrees with the curves at mid-grey."""
        return float(np.log(self.curves[:, 128]).mean() / np.log(128 / 255))


def estimate(levels: NDArray[Any]) -> ScreenResponse:
    """Fit the planes' mean levels above black, (primaries, `VALUES`, 4), by a gamma that varies with the value."""
    totals = levels.sum(2, dtype=np.float64)
    if np.any(totals[:, -1] < 0.02 * totals[:, -1].sum()) or np.any(np.diff(totals[:, 2:]) <= 0):
        raise CalibrationError(
            "The screen's light does not rise with its value in every colour",
            "turn off its dynamic contrast and night mode, and lower its contrast, or set `calibration.pictures: 0`",
        )
    x = np.linspace(0, 1, 256).clip(1e-9)
    basis = np.log(x)[:, None] * x[:, None] ** np.arange(3)
    design = np.column_stack([basis[VALUES], np.ones(len(VALUES))])
    curves = []
    for light in totals.clip(1e-9):  # weighted by the light, as an error in a dark value hardly matters
        weights = light**0.7
        powers = np.linalg.lstsq(design * weights[:, None], np.log(light) * weights)[0][:-1]
        curve = np.exp(np.minimum(basis @ powers, 0))
        rising = np.minimum.accumulate(curve[::-1])[::-1]
        rising[0] = 0
        curves.append(rising)
    shown = np.array(curves)[:, VALUES]
    primaries = np.einsum("cvp,cv->pc", levels, shown) / np.sum(shown**2, 1)
    return ScreenResponse(np.array(curves), primaries / primaries.sum(1, keepdims=True))
