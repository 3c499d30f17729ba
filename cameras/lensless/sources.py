"""The point of light that calibrates a lensless camera: one on a screen, or a lamp that a person moves."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from codedlight.cameras.bare_sensor.rig import ScreenRig
from codedlight.cameras.prompter import Prompter
from codedlight.drivers.contracts import Clock, Placement

_DITHER = np.array([[0, 8, 2, 10], [12, 4, 14, 6], [3, 11, 1, 9], [15, 7, 13, 5]])  # Bayer's
_REQUESTS = {
    "cap": "Cover the camera, so that no light reaches it",
    "white": "Put the screen where the sample will be, square to the uncovered camera, and darken the room",
    "lamp": "Put a small white lamp in the middle of where the sample will be, uncover the camera, and darken the room",
    "moved-lamp": "Move the lamp sideways by about a tenth of the field of view, at the same distance",
    "no-lamp": "Switch the lamp off, and leave the room dark",
    "sample": "Put something bright and still in view of the uncovered camera",
    "room": "Light the room as it will be for captures, with no sample, screen or lamp in view of the uncovered camera",
}


class Scenery:
    """Has the bench set up for each step: by a person, who is asked only for changes, or at once if it is virtual."""

    def __init__(self, prompter: Prompter) -> None:
        self._prompter = prompter
        self._present = ""

    @property
    def attended(self) -> bool:
        return self._prompter.attended

    def arrange(self, wanted: str) -> None:
        """Where nobody is there, the screen is taken to be in place. So is the sample."""
        if self._prompter.holder is not None:
            self._prompter.holder.target = wanted
        elif wanted != self._present and (self.attended or wanted not in ("white", "sample")):
            self._prompter.request(_REQUESTS[wanted])
        self._present = wanted
        self._prompter.target = "white"  # whatever it is, it is not the sample of a capture


class Source(ABC):
    """Each method returns once a frame would show the change."""

    @abstractmethod
    def bright(self) -> None:
        """Give plenty of light."""

    @abstractmethod
    def point(self) -> None:
        """Shine from the middle of the field."""

    @abstractmethod
    def moved(self) -> None:
        """Shine from another place in the field."""

    @abstractmethod
    def off(self) -> None:
        """Go dark, and leave all else as it is."""


class Lamp(Source):
    """`bright` is what gives plenty of light: the lamp, or else the sample."""

    def __init__(self, scenery: Scenery, bright: str) -> None:
        self._scenery = scenery
        self._bright = bright

    def bright(self) -> None:
        self._scenery.arrange(self._bright)

    def point(self) -> None:
        self._scenery.arrange("lamp")

    def moved(self) -> None:
        self._scenery.arrange("moved-lamp")

    def off(self) -> None:
        self._scenery.arrange("no-lamp")


class ScreenPoint(Source):
    """A white square on a black screen. Lengths are in the screen's pixels.

    Attributes
    ----------
    extent : ndarray, shape (2,)
        The rows and columns of the region.
    side : int
        Of the square. At first it is a 64th of the region.
    away : ndarray, shape (2,)
        From the region's middle to where it is `moved`.
    """

    def __init__(self, rig: ScreenRig, scenery: Scenery, clock: Clock) -> None:
        self.rig = rig
        self._scenery = scenery
        self._clock = clock
        self.extent = np.multiply(rig.shape, rig.placement.pitch)
        self.side = max(1, int(self.extent.min()) // 64)
        self.away: NDArray[Any] = self.extent / 8

    def bright(self) -> None:
        self._show(self.rig.uniform(255), self.rig.placement)

    def point(self) -> None:
        self.at((0, 0))

    def moved(self) -> None:
        self.at(self.away)

    def off(self) -> None:
        self._show(self.rig.uniform(0), self.rig.placement)

    def dithered(self, lit: int) -> None:
        """Light so many pixels in each 4 x 4 of the region."""
        tile = np.uint8(255) * (lit > _DITHER)
        picture = np.tile(tile, self.extent // 4 + 1)[: self.extent[0], : self.extent[1]]
        self._show(picture, replace(self.rig.placement, pitch=(1, 1)))

    def at(self, offset: ArrayLike) -> None:
        """Show the point so far down and right of the region's middle."""
        corner = (self.rig.placement.top, self.rig.placement.left)
        inset = np.clip((self.extent - self.side) // 2 + np.rint(offset), 0, self.extent - self.side)
        top, left = (corner + inset).astype(int).tolist()
        self._show(np.full((1, 1), 255, np.uint8), Placement(top, left, (self.side, self.side)))

    def _show(self, picture: NDArray[np.uint8], placement: Placement) -> None:
        """Wait twice the screen's latency, because a stale frame would go unnoticed."""
        self._scenery.arrange("white")
        self.rig.screen.display(picture, placement)
        self._clock.sleep(2 * self.rig.screen.latency_s)
