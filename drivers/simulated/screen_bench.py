"""What every virtual lensless bench has: a screen or a sample in front of some optics, and a sensor behind them."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any, Generic, TypeVar

import numpy as np
import scipy
from numpy.typing import NDArray

from codedlight.drivers.contracts import Placement
from codedlight.drivers.simulated.clock import VirtualClock
from codedlight.drivers.simulated.optics import overlaps
from codedlight.drivers.simulated.samples import Sample, load_sample
from codedlight.drivers.simulated.sensor_flaws import SensorFlaws

Light = NDArray[np.float32]
Sources = list[tuple[float, Light]]
"""For each source, the seconds that it shines and its light on each pixel."""
FlawsT = TypeVar("FlawsT", bound=SensorFlaws)
SCREEN_SHAPE = (1080, 1920)
_NOMINAL_EXPOSURE_S = 0.05
_BAND = 1 << 15  # pixels whose intermediate values stay in the processor's cache


@cache
def _normal_quantiles() -> NDArray[np.float32]:
    """Evenly spaced quantiles, out to 4.3 sigma. Picking one is several times quicker than drawing a Gaussian."""
    return scipy.special.ndtri((np.arange(1 << 16) + 0.5) / (1 << 16)).astype(np.float32)


@dataclass(eq=False)
class _Picture:
    from_s: float
    radiance: Light
    frame: Light | None = None


class ScreenBench(ABC, Generic[FlawsT]):
    """The screen's response and timing, and the sensor's noise and ADC. A subclass adds the optics between them.

    Parameters
    ----------
    scene : array, shape (height, width, 3)
        The sample's radiance as the three filters see it, where 1 is the screen's white above its black.
    flaws
        The nominal flaws. The seed draws the `actual` ones around them, the optics, and then the noise.
    placement, size
        The part of the screen that lies where the sample will be, and its rows and columns.

    Attributes
    ----------
    target : str
        'sample', or 'white' for the screen and the stray light around it.
    hot : ndarray, shape (count, 2)
    """

    def __init__(
        self,
        scene: NDArray[np.floating],
        flaws: FlawsT,
        seed: int,
        placement: Placement,
        size: tuple[int, ...],
        sensor_shape: tuple[int, int],
    ) -> None:
        self.scene = scene
        self.placement = placement
        self.size = size
        self.sensor_shape = sensor_shape
        self.target = "sample"
        self.clock = VirtualClock()
        height, width = scene.shape[:2]
        rng, self._room_rng, self._noise_rng, self.screen_rng = np.random.default_rng(seed).spawn(4)
        self.actual = flaws.drawn(rng)
        """The true flaws, for tests and benchmarks."""
        self.incomplete_frames = flaws.incomplete_frames
        self._build_optics(rng)

        self.hot = np.argwhere(rng.random(self.sensor_shape) < flaws.hot_pixels)
        self._dark = np.full(self.sensor_shape, self.actual.offset, np.float32)
        self._dark[tuple(self.hot.T)] += 10 ** rng.uniform(-1.3, 0.2, len(self.hot))
        self.curves = np.linspace(0, 1, 256) ** (self.actual.gamma * rng.uniform(0.95, 1.05, (3, 1)))
        leaks = flaws.cross_talk * rng.uniform(0.5, 1, (3, 3)) * [[0, 1, 0.3], [1, 0, 1], [0.3, 1, 0]]
        self.mixing = leaks + np.diag(1 - leaks.sum(1))
        self._flicker_hz = rng.uniform(203, 237)
        self._pictures = [_Picture(-math.inf, np.zeros((3, height, width), np.float32))]

    @abstractmethod
    def _build_optics(self, rng: np.random.Generator) -> None: ...

    @abstractmethod
    def _cast(self, radiance: Light) -> Light:
        """The light on each pixel from a picture on the screen, (3, height, width)."""

    @abstractmethod
    def _sources(self, start_s: float, end_s: float) -> Sources:
        """All that shines on the sensor between these times, with the present `target`."""

    def swap(self, sample: Sample) -> None:
        """Put another `sample` in the field: a built-in name, a picture file, or an array of reflectances."""
        self.scene = load_sample(sample, (self.scene.shape[0], self.scene.shape[1]), 3)
        vars(self).pop("_sample", None)  # its light on the sensor, which a subclass keeps

    def scene_in(self, placement: Placement, size: tuple[int, int]) -> NDArray[np.floating]:
        """The scene averaged over the pixels of a region of the screen. It is black beyond the field."""
        down, across = (overlaps(_edges(placement, axis, size), _cell_edges(self, axis)) for axis in (0, 1))
        return across @ np.tensordot(down, self.scene, 1)

    def display(self, radiance: Light, from_s: float) -> None:
        """From the time `from_s` on, show this radiance above the screen's black, as (3, height, width)."""
        while len(self._pictures) > 1 and self._pictures[1].from_s <= self.clock.now():
            del self._pictures[0]
        self._pictures = [picture for picture in self._pictures if picture.from_s < from_s]
        self._pictures.append(_Picture(from_s, radiance))

    def expose(self, exposure_s: float, gain: float, bits: int) -> NDArray[np.uint16]:
        """Gather light from now on, and return the counts."""
        flaws = self.actual
        start_s = self.clock.now()
        self.clock.sleep(exposure_s)
        sources = self._sources(start_s, self.clock.now())
        scale = gain * flaws.light_level / _NOMINAL_EXPOSURE_S
        counts = np.empty(self.sensor_shape, np.uint16)
        rows = max(1, _BAND // self.sensor_shape[1])
        for first in range(0, len(counts), rows):
            band = slice(first, first + rows)
            light = reduce(np.add, (scale * seconds * frame[band] for seconds, frame in sources))
            noise = np.sqrt(flaws.read_noise**2 + gain * flaws.shot_noise**2 * np.abs(light))
            picks = self._noise_rng.bit_generator.random_raw(light.size // 4 + 1).view(np.uint16)[: light.size]
            noise *= _normal_quantiles().take(picks, mode="wrap").reshape(light.shape)
            counts[band] = np.rint((light + self._dark[band] + noise).clip(0, 1) * (2**bits - 1))
        return counts

    def _screen(self, start_s: float, end_s: float) -> Sources:
        """Every picture that is up between these times."""
        edges_s = np.clip([*(picture.from_s for picture in self._pictures), end_s], start_s, end_s)
        omega = 2 * np.pi * self._flicker_hz
        lit_s = np.diff(edges_s + self.actual.flicker * np.sin(omega * edges_s) / omega)
        sources = []
        for picture, seconds in zip(self._pictures, lit_s.tolist(), strict=True):
            if seconds:
                if picture.frame is None:
                    picture.frame = self._cast(picture.radiance + self.actual.black_level)
                sources.append((seconds, picture.frame))
        return sources


class MonitorEmulator:
    """The transport of the bench's screen. A picture appears at the first refresh after a latency, or the next."""

    shape = SCREEN_SHAPE
    refresh_hz = 60.0

    def __init__(self, bench: ScreenBench[Any]) -> None:
        self._bench = bench
        self._pictures_shown = 0

    def present(self, rgb: NDArray[np.uint8], placement: Placement) -> None:
        bench = self._bench
        emitted = np.array([curve[rgb[..., primary]] for primary, curve in enumerate(bench.curves)], np.float32)
        down, across = (overlaps(_cell_edges(bench, axis), _edges(placement, axis, rgb.shape)) for axis in (0, 1))
        radiance = np.tensordot(bench.mixing, down @ emitted @ across.T, 1).astype(np.float32)
        ready_s = bench.clock.now() + bench.actual.latency_s
        if self._pictures_shown in bench.actual.late_pictures:
            ready_s += 1.0
        refresh = math.ceil(ready_s * self.refresh_hz)
        if bench.screen_rng.random() < 0.1:
            refresh += 1
        bench.display(radiance, refresh / self.refresh_hz)
        self._pictures_shown += 1

    def close(self) -> None:
        self._bench.display(np.zeros((3, *self._bench.scene.shape[:2]), np.float32), self._bench.clock.now())


def _edges(placement: Placement, axis: int, shape: tuple[int, ...]) -> NDArray[np.integer]:
    return (placement.top, placement.left)[axis] + placement.pitch[axis] * np.arange(shape[axis] + 1)


def _cell_edges(bench: ScreenBench[Any], axis: int) -> NDArray[np.floating]:
    """Where the scene's pixels lie on the screen."""
    region = _edges(bench.placement, axis, bench.size)
    return np.linspace(region[0], region[-1], bench.scene.shape[axis] + 1)


def emulate(bench: ScreenBench[Any], settings: object) -> MonitorEmulator:
    return MonitorEmulator(bench)
