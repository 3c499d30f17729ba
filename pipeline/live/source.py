"""What the live page needs of each kind of camera."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.pipeline.live.signals import TRACE_LENGTH, Meter, Pattern
from codedlight.pipeline.live.viewer import Frame
from codedlight.pipeline.storage.calibrations import Calibration
from codedlight.pipeline.storage.journal import Arrays


@dataclass(frozen=True)
class Glance:
    """One step at the bench: the meter, and either a `picture` in 0..1 or a way to make a `frame`, off this thread."""

    meter: Meter
    picture: NDArray[Any] | None = None
    caption: str = ""
    frame: Callable[[], Frame] | None = None


class Trace:
    """The latest levels, and when each was read."""

    def __init__(self) -> None:
        self._points: deque[tuple[float, float]] = deque(maxlen=TRACE_LENGTH)

    def add(self, time: float, level: float) -> None:
        self._points.append((time, level))

    def arrays(self) -> tuple[NDArray[Any], NDArray[Any]]:
        times, levels = np.array(self._points).T
        return times, levels


class Source(ABC):
    """Drives one camera. Each step of its endless iterators is short, so that the page can interrupt.

    Attributes
    ----------
    solvers : tuple of str
        Those that are quick enough for a preview, the quickest first.
    sizes : tuple of int
        The longer sides that a preview can have; empty where there is no choice.
    """

    solvers: tuple[str, ...] = ("linear", "tv", "learned")
    sizes: tuple[int, ...] = ()

    def __init__(self, camera: Any, calibration: Calibration | None) -> None:
        self.camera, self.calibration = camera, calibration

    @property
    def modulator(self) -> Any:
        """Looked up each time, because a capture may have opened the devices again."""
        self.camera.connect_all()
        return self.camera.devices.get("modulator")

    @abstractmethod
    def aligning(self, pattern: Pattern) -> Iterator[Glance]:
        """Hold a pattern, if there is a modulator, and watch the level. Light that clips is shown, not refused."""

    @abstractmethod
    def previewing(self, size: int) -> Iterator[Glance]:
        """Take one quick image after another."""

    @abstractmethod
    def meter_of(self, block: Arrays) -> Meter:
        """Read the meter off one block of a capture, touching no device."""

    def rest(self) -> None:
        """Stop showing patterns."""
        if self.modulator is not None:
            self.modulator.stop()
