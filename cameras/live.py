"""What the live page needs of each kind of camera."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from codedlight.cameras.camera import CameraT
from codedlight.drivers.contracts import Modulator
from codedlight.formats import Calibration
from codedlight.progress import Progress
from codedlight.readings import ReadingTable

if TYPE_CHECKING:
    from codedlight.reconstruction.inverse_problem import InverseProblem

AlignmentPattern = Literal["on", "off", "cross", "border", "letter"]
HISTORY_LENGTH = 512
_LONGEST_SIDE = 512  # of a raw picture


@dataclass(frozen=True)
class Meter:
    """What the detector reads now.

    Attributes
    ----------
    level, peak, full_scale : float
        The mean reading, the highest, and the highest possible, in `unit`.
    bright, dark : float
        The two levels that give the contrast. `between` says what they are.
    times, values : ndarray
        The latest levels, against seconds if they are `timed`, and else against frames.
    line : ndarray, optional
        The pixels of a line sensor, or a spectrum.
    line_nm : ndarray, optional
        The wavelength of each point of a spectrum.
    saturated : bool
        Whether light is lost although the peak may be below full scale.
    steady : bool
        Whether `values` were read behind one pattern, so that a line in their spectrum is a flicker.
    """

    level: float
    peak: float
    full_scale: float
    bright: float
    dark: float
    between: tuple[str, str]
    times: NDArray[Any]
    values: NDArray[Any]
    unit: str = "counts"
    timed: bool = True
    line: NDArray[Any] | None = None
    line_nm: NDArray[Any] | None = None
    saturated: bool = False
    steady: bool = True

    @property
    def clipping(self) -> bool:
        return bool(self.saturated or self.peak >= self.full_scale)

    @property
    def contrast(self) -> float:
        """``(bright - dark) / (bright + dark)``, or zero where noise puts the two the wrong way round."""
        return max(self.bright - self.dark, 0) / (abs(self.bright) + abs(self.dark) + 1e-300)

    @classmethod
    def of_picture(
        cls, picture: NDArray[Any], peak: float, full_scale: float, times: ArrayLike, values: ArrayLike
    ) -> Self:
        """The meter of a camera that takes whole frames. Its contrast is that within the latest picture."""
        dark, bright = np.percentile(picture, (5, 95)).tolist()
        levels = np.array(values)
        return cls(levels[-1], peak, full_scale, bright, dark, ("bright parts", "dark parts"), np.array(times), levels)


@dataclass(frozen=True)
class LiveUpdate:
    """One step at the bench: the meter, and either a `picture` in 0..1 or a way to `pose` a preview.

    `pose` is called on another thread. It should give the same operator each time, which is then factorised only once.
    """

    meter: Meter
    picture: NDArray[Any] | None = None
    caption: str = ""
    pose: Callable[[], "InverseProblem"] | None = None


class LevelHistory:
    """The latest levels, and when each was read."""

    def __init__(self) -> None:
        self.times: deque[float] = deque(maxlen=HISTORY_LENGTH)
        self.levels: deque[float] = deque(maxlen=HISTORY_LENGTH)

    def add(self, time: float, level: float) -> None:
        self.times.append(time)
        self.levels.append(level)


class LiveView(ABC, Generic[CameraT]):
    """Drives one camera for the page. Each step of its endless iterators is short, so that the page can interrupt.

    `sizes` are the longer sides that a preview can have, or none where there is no choice.
    """

    sizes: tuple[int, ...] = ()

    def __init__(self, camera: CameraT, calibration: Calibration | None) -> None:
        self.camera = camera
        self.calibration = calibration

    @property
    def modulator(self) -> Modulator | None:
        devices = self.camera.devices
        return devices.get("modulator", Modulator) if "modulator" in devices.drivers else None

    def follow(self, progress: Progress) -> None:
        """Have `progress` told how far each sequence of patterns has come, if the camera can say. It may raise."""

    @abstractmethod
    def aligning(self, pattern: AlignmentPattern) -> Iterator[LiveUpdate]:
        """Hold a pattern, if there is a modulator, and watch the level. Light that clips is shown, not refused."""

    @abstractmethod
    def previewing(self, size: int) -> Iterator[LiveUpdate]:
        """Take one quick image after another."""

    @abstractmethod
    def meter_of(self, block: ReadingTable) -> Meter:
        """Read the meter off one block of a capture, touching no device."""


def sizes_for(shape: tuple[int, int], sizes: tuple[int, ...]) -> tuple[int, ...]:
    """Return those `sizes` of a preview that differ on a region of this `shape`."""
    return tuple(size for size in sizes if size < 2 * max(shape)) or sizes[:1]


def range_above(peak: float) -> float:
    """Return the range for the meter of a detector with no known full scale: a power of ten, well above `peak`."""
    return 10.0 ** math.ceil(math.log10(1.5 * abs(peak) or 1))


def alignment_pattern(name: AlignmentPattern, shape: tuple[int, int]) -> NDArray[np.bool_]:
    """Return the mirror states. The letter is an F, which no flip or turn leaves the same."""
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    line = max(1, min(shape) // 32)
    if name == "cross":
        return (np.abs(2 * rows + 1 - shape[0]) <= line) | (np.abs(2 * columns + 1 - shape[1]) <= line)
    if name == "border":
        return (np.minimum(rows, shape[0] - 1 - rows) < line) | (np.minimum(columns, shape[1] - 1 - columns) < line)
    if name == "letter":
        letter = np.zeros((7, 7), np.bool_)
        letter[1:6, 2] = letter[1, 2:6] = letter[3, 2:5] = True
        return letter[7 * (2 * rows + 1) // (2 * shape[0]), 7 * (2 * columns + 1) // (2 * shape[1])]
    return np.full(shape, name == "on")


def binned_for_page(plane: NDArray[Any], least: int = 1) -> NDArray[Any]:
    """Average cells of at least `least` pixels a side, and larger ones if the page needs no more."""
    cell = max(least, math.ceil(max(plane.shape) / _LONGEST_SIDE))
    rows, columns = (max(1, side // cell) for side in plane.shape)
    whole = plane[: rows * cell, : columns * cell]
    return whole.reshape(rows, len(whole) // rows, columns, -1).mean((1, 3), np.float32)
