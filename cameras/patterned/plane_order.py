"""Measures which bit of a pixel each plane of a video frame shows. That depends on the board's wiring and settings."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.likelihood import spread
from codedlight.cameras.patterned.markers import require_contrast
from codedlight.drivers.video import PLANES
from codedlight.errors import TriggerError
from codedlight.readings import Values

_DIGITS = 5
_CODES = (7 * np.arange(PLANES) + 3) % 31  # one for each bit. Among the bits of one colour, no two digits are alike
_WHITE = 2**PLANES - 1
_SPELT = (_CODES >> np.arange(_DIGITS)[:, None] & 1) @ 2 ** np.arange(PLANES)
TEST_PIXELS = np.array([_WHITE, *_SPELT, 0], np.uint32)
"""The value of every pixel in each test picture: white, then one picture for each digit of the codes, then black."""


class PlaneOrder(NamedTuple):
    """What the test pictures showed.

    Attributes
    ----------
    bits : ndarray
        The bit of a pixel that each plane shows.
    light, noise : float
        All on less all off, and the scatter of a lit reading. The light is negative if it reads less.
    carry_over : float
        The share of a step in the light that is left in the next reading.
    """

    bits: NDArray[np.intp]
    light: float
    noise: float
    carry_over: float


def has_ended(levels: Values) -> bool:
    """Return whether these frames, which began in black, have come back to it after the test pictures."""
    _, lit = _lit_planes(levels)
    return bool(lit.all(1).any() and not lit[-1].any())


def plane_order(levels: Values, step: float) -> PlaneOrder:
    """Read the frames (frames, planes) in which the `TEST_PIXELS` were shown, each for one frame or more.

    `step` is the detector's resolution.
    """
    sign, lit = _lit_planes(levels)
    levels = sign * levels
    white = np.asarray(lit.all(1))
    repeat_noise = float(np.diff(levels, axis=0).std(1).min()) / np.sqrt(2)  # right even if the pictures are wrong
    require_contrast(float(np.ptp(np.quantile(levels, (0.1, 0.9)))), max(repeat_noise, step))
    if not white.any() or lit[-1].any():
        raise _unreadable()
    changes = np.append(True, (lit[1:] != lit[:-1]).any(1))
    pictures = lit[changes][np.flatnonzero(white[changes])[0] + 1 : -1]
    codes = 2 ** np.arange(len(pictures)) @ pictures
    bits = (codes[:, None] == _CODES).argmax(1)
    if len(pictures) != _DIGITS or not np.array_equal(_CODES[bits], codes) or len(set(bits)) < len(bits):
        raise _unreadable()
    on = float(np.median(levels[white]))
    off = float(np.median(levels[~lit]))
    noise = max(_scatter(levels[white]), _scatter(levels[~lit.any(1)]), step)
    require_contrast(on - off, noise)
    falling = lit[:, :-1] & ~lit[:, 1:]
    dark = ~lit[:, :-1] & ~lit[:, 1:] & lit.any(1, keepdims=True)
    carry_over = (np.median(levels[:, 1:][falling]) - np.median(levels[:, 1:][dark])) / (on - off)
    return PlaneOrder(bits, sign * (on - off), noise, max(float(carry_over), 0.0))


def _lit_planes(levels: Values) -> tuple[float, NDArray[np.bool_]]:
    """The white frame is the one that differs most from the first, which is black."""
    rises = np.median(levels, axis=1) - np.median(levels[0])
    light = float(rises[np.abs(rises).argmax()])
    sign = -1.0 if light < 0 else 1.0
    return sign, sign * (levels - np.median(levels[0])) > abs(light) / 2


def _scatter(levels: Values) -> float:
    """Return the noise in frames (frames, planes) of a steady light. A plane's neighbour leaves out any drift."""
    return float(spread(np.diff(levels[:, 1:]).ravel()) / np.sqrt(2))


def _unreadable() -> TriggerError:
    return TriggerError(
        "The test pictures did not reach the mirrors bit for bit, so the order of the planes is not known",
        "set the graphics card to full-range RGB with 8 bits, and turn off its dithering, colour profile and night "
        "mode. If they are off, check the trigger cable, or raise `timing.settle_s`",
        code="video",
    )
