"""A virtual bench on which two motors point one detector at the scene."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from codedlight.drivers.contracts import Placement
from codedlight.drivers.simulated.bench import VirtualBench
from codedlight.drivers.simulated.flaws import Flaws
from codedlight.drivers.simulated.mirrors import Picture, Playback
from codedlight.errors import ConfigError

_FINE_SIDE = 1024  # the most cells along a side, of which several make a pixel
_FINE_PITCH = 8


class ScanFlaws(Flaws):
    """The further flaws of a scanner. Levels hold for one pixel of a white target."""

    light_level: float = Field(0.65, ge=0, description="The signal from a white target.")
    backlash: float = Field(0.5, ge=0, le=16, description="The play in the gears of each axis, in pixels.")
    pixel_s: float = Field(0.015, ge=0, description="How long the motors take to travel one pixel.")


class ScanBench(VirtualBench):
    """The detector sees a window of one pixel, which the motors move over the scene.

    Parameters
    ----------
    start, step : (x, y)
        The motors' position at the first pixel, and their travel from one pixel to the next.

    Attributes
    ----------
    travel : float
        How many pixels the motors have travelled, for tests.
    """

    def __init__(
        self, scene: ArrayLike, flaws: ScanFlaws, seed: int, shape: tuple[int, int], start: ArrayLike, step: ArrayLike
    ) -> None:
        self._pitch = int(np.clip(_FINE_SIDE // max(shape), 1, _FINE_PITCH))
        window = {"light_level": flaws.light_level * shape[0] * shape[1], "contrast": 1e15, "outside_light": 0.0}
        cells = shape[0] * self._pitch, shape[1] * self._pitch
        placement = Placement(0, 0, (self._pitch, self._pitch))
        super().__init__(scene, flaws.model_copy(update=window), seed, placement, shape, array_shape=cells)
        self._start = np.array(start, float)[::-1]
        self._step = np.array(step, float)[::-1]
        self._backlash = flaws.backlash
        self._pixel_s = flaws.pixel_s
        self._ordered = self._pointing = np.zeros(2)
        self._windows = [(0.0, self._window())]
        self.travel = 0.0
        self._show_windows()

    @classmethod
    def of(cls, bench: object) -> Self:
        if not isinstance(bench, cls):
            raise ConfigError("Only `camera: scan` has motors", "leave out the lines that move them")
        return bench

    def move(self, x: float, y: float) -> float:
        """Order the motors to a position, and return the time at which they arrive."""
        ordered = (np.array([y, x]) - self._start) / self._step
        distance = float(np.abs(ordered - self._ordered).max())
        self._ordered = ordered
        self._pointing = np.clip(self._pointing, ordered - self._backlash / 2, ordered + self._backlash / 2)
        self.travel += distance
        arrival_s = max(self.clock.now(), self._windows[-1][0]) + distance * self._pixel_s
        self._windows.append((arrival_s, self._window()))
        self._show_windows()
        return arrival_s

    def _window(self) -> Picture:
        firsts = np.clip(np.rint(self._pointing * self._pitch), 0, np.subtract(self.array_shape, self._pitch))
        edges: list[NDArray[np.intp]] = [
            np.array([0, first, first + self._pitch, side], np.intp)
            for first, side in zip(firsts, self.array_shape, strict=True)
        ]
        return Picture(edges[0], edges[1], np.array([[0, 0, 0], [0, 1, 0], [0, 0, 0]], np.uint32))

    def _show_windows(self) -> None:
        now_s = self.clock.now()
        while len(self._windows) > 1 and self._windows[1][0] <= now_s:
            del self._windows[0]
        starts_s, pictures = zip(*self._windows, strict=True)
        self.display(Playback.in_turn(starts_s, pictures, now_s))
