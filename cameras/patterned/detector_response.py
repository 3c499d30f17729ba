"""Measures a detector's response to light, from a short run of all-on and all-off frames."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.likelihood import spread
from codedlight.cameras.patterned.blocks import LONGEST_LAG
from codedlight.errors import CaptureError
from codedlight.findings import Finding
from codedlight.patterns.walsh import shuffled
from codedlight.readings import Values

FLASHES = np.array([bit == "1" for bit in "00000111111111100000010110111000"])
"""Which frames are lit: a long step up and down, then short flashes."""
_TAPS = 6
_HALVES = 16
_LIT = slice(6, 9), slice(12, 15)  # early and late in the long step
_DARK = slice(2, 5), slice(17, 20)  # on either side of it
_LARGEST_DROOP = 0.01


@dataclass(frozen=True)
class DetectorResponse:
    """The defaults are those of a detector that needs no correction.

    Attributes
    ----------
    light, dark, noise : float
        All on less all off, all off, and the scatter of one reading, in counts. The light is negative if it reads less.
    channel : int
        The colour in which that was measured.
    seen : bool
        Whether the light stands above the noise.
    lag : int
        By how many patterns the readings are late.
    droop : float
        How far the signal sinks during ten lit frames, as a share of the light; zero if within chance.
    disturbed : int
        For how many readings an upload shows.
    second_channel : Finding, optional
        What the test of a reference photodiode or of a balanced pair found.
    """

    light: float = 0.0
    dark: float = 0.0
    noise: float = 0.0
    seen: bool = True
    lag: int = 0
    droop: float = 0.0
    disturbed: int = 0
    channel: int = 0
    second_channel: Finding | None = None

    @property
    def inverted(self) -> bool:
        return self.seen and self.light < 0

    def require_usable(self, counts_photons: bool = False) -> None:
        if not self.seen:
            scale = ", and that `photons.counts_per_photon` is in the detector's unit" if counts_photons else ""
            raise CaptureError(
                f"All mirrors on reads {self.dark + self.light:.4g} and all off {self.dark:.4g}, so the detector does "
                "not see the patterns",
                f"check the lamp, the lens cap and the alignment{scale}",
                code="contrast",
            )
        if self.lag > LONGEST_LAG:
            raise CaptureError(
                f"The readings are {self.lag} patterns late, and at most {LONGEST_LAG} are corrected",
                "turn off any buffering or averaging in the detector",
                code="lag",
            )
        if self.droop:
            raise CaptureError(
                f"The signal droops by {self.droop:.1%} during ten lit patterns, so the amplifier is "
                "AC-coupled and loses the image's coarse structure",
                "switch it to DC coupling",
                code="coupling",
            )


def staircase(shape: tuple[int, int]) -> NDArray[np.bool_]:
    """Return frames that light half of the pixels, and then 1, 2, 4 and so on more; and some other halves.

    Some of their readings are a single step of the detector apart, even where no noise moves between its steps.
    """
    pixels = shape[0] * shape[1]
    counts = pixels // 2 + np.append(0, 2 ** np.arange((pixels // 2).bit_length()))
    stairs = shuffled(pixels, 0) < counts[:, None]
    halves = [shuffled(pixels, key) < pixels // 2 for key in range(1, _HALVES + 1)]
    return np.concatenate([stairs, halves]).reshape(-1, *shape)


def response_of(plays: Values, step: float, channel: int = 0, shot_noise: float = 0.0) -> DetectorResponse:
    """Fit the readings (plays, frames) of `FLASHES`, the first play of which follows an upload.

    `shot_noise` is that of a counter's lit reading, which it has however alike these few are. The median of small
    counts is often zero, so their mean is taken.
    """
    levels = plays.mean(0) if shot_noise else np.median(plays, axis=0)
    shifted = [np.append(np.zeros(lag), FLASHES)[: len(FLASHES)] for lag in range(_TAPS)]
    design = np.column_stack([*shifted, np.ones(len(FLASHES))])
    inverse = np.linalg.pinv(design)
    fitted = inverse @ levels
    *taps, dark = fitted
    misfit = float(np.sqrt(np.sum((levels - design @ fitted) ** 2) / (len(levels) - len(fitted))))
    noise = max(_repeat_noise(plays) if len(plays) > 1 else misfit, 1e-3 * step, shot_noise)
    sizes = np.abs(taps)
    light = float(np.sum(taps))
    contrast = float(levels[FLASHES].mean() - levels[~FLASHES].mean())
    clear = sizes.max() > 8 * noise * np.linalg.norm(inverse[sizes.argmax()])
    lag = int(np.argmax(sizes > 0.25 * sizes.max())) if clear else 0
    if not clear or abs(light) < abs(contrast):
        light = contrast
        dark = levels[~FLASHES].mean()
    seen = bool(clear or abs(contrast) > 5 * noise * np.sqrt(4 / plays.size))
    lights = np.abs(plays[:, FLASHES].mean(1) - plays[:, ~FLASHES].mean(1))
    if len(plays) > 1 and lights[-1] < np.sort(lights)[-2] / 4 - noise:  # the lamp went out during the test
        light = float(lights[-1])
        seen = False
    droop = _droop(plays, lag, light, noise, step) if seen else 0.0
    disturbed = 0 if droop else _disturbed(plays[0], levels, 6 * noise + step)
    return DetectorResponse(light, float(dark), noise, seen, lag, droop, disturbed, channel)


def _repeat_noise(plays: Values) -> float:
    """The noise from the differences between plays, which do not include the error of the fit."""
    steps = np.diff(plays[1:], axis=0)
    steps = steps - np.median(steps[:, ~FLASHES], axis=1, keepdims=True)
    steps -= np.outer(np.median(steps[:, FLASHES], axis=1), FLASHES)  # the lamp drifts from play to play
    return max(float(spread(steps[:, lit].ravel())) / np.sqrt(2) for lit in (FLASHES, ~FLASHES))


def _droop(plays: Values, lag: int, light: float, noise: float, step: float) -> float:
    """Flicker can look like a sag, but not like an undershoot. An undershoot is hidden at the ADC's floor, though."""
    levels = np.median(plays, axis=0)
    aligned = np.roll(levels, -lag) * np.sign(light)
    sag, undershoot = (float(aligned[early].mean() - aligned[late].mean()) for early, late in (_LIT, _DARK))
    jitter = float(spread(np.diff(np.diff(plays, axis=0)).ravel())) / 2 if len(plays) > 1 else noise
    chance = _LARGEST_DROOP * abs(light) / 2 + 4 * jitter + step
    ac_coupled = sag > chance and (undershoot > chance or levels.min() <= 0 or sag > abs(light) / 4)
    return max(sag, undershoot) / abs(light) if ac_coupled else 0.0


def _disturbed(first_play: Values, levels: Values, tolerance: float) -> int:
    """Count the readings after an upload, up to the last that differs from its usual level."""
    errors = first_play - levels
    dark = np.abs(levels - levels[_DARK[0].start]) <= np.ptp(levels) / 2  # the lit ones also change with the sample
    wrong = np.abs(errors - np.median(errors[dark][-8:])) > tolerance
    return int(np.flatnonzero(wrong)[-1]) + 1 if wrong[0] else 0
