"""A virtual binary sensor: it counts photons in each jot, and shares no maths with the operator."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Literal, NoReturn

import numpy as np
import scipy
from numpy.typing import NDArray
from pydantic import Field

from codedlight.config.base import Settings
from codedlight.drivers.binary_sensor import BinarySensor, Packed
from codedlight.drivers.contracts import Clock
from codedlight.drivers.simulated.clock import VirtualClock
from codedlight.drivers.simulated.flaws import Defocus
from codedlight.drivers.simulated.samples import Sample, load_sample
from codedlight.drivers.simulated.scenes import is_radiance_map
from codedlight.errors import ConfigError

_HOT_DECADES = (-0.5, 1.5)  # of a hot jot's dark rate over its threshold


class JotFlaws(Settings):
    """The flaws of a binary sensor. The defaults are those of a poor one."""

    wrong_thresholds: float = Field(0.2, ge=0, le=1, description="The share of jots whose threshold is off by one.")
    threshold_spread: float = Field(0.0, ge=0, le=0.5, description="RMS of a further error, relative to the threshold.")
    dark_rate: float = Field(0.01, ge=0, le=1e6, description="The median dark count of a jot in one frame.")
    hot_jots: float = Field(0.003, ge=0, le=1, description="The share of jots that fire in the dark.")
    dead_jots: float = Field(0.003, ge=0, le=1, description="The share of jots that never fire.")
    lamp_error: float = Field(0.1, ge=0, lt=1, description="The most by which a flat field misses the level asked for.")
    defocus: Defocus = 0.0


class JotBench:
    """A scene, a lens and an array of jots.

    Parameters
    ----------
    sample : name, path or array
    photons : (float, float)
        The light of its black and of its white, in each jot and frame. If black is above 0, grey levels are decades.
    thresholds : ndarray
        Each jot's threshold by design. The seed draws the true ones, with the other flaws.

    Attributes
    ----------
    target : 'sample', 'cap' or 'white'
    scene : ndarray
        Photons per frame at each jot, before the blur.
    thresholds, dark, hot, dead : ndarray
        The truth about each jot, for tests and benchmarks.
    """

    def __init__(
        self,
        sample: Sample,
        photons: tuple[float, float],
        thresholds: NDArray[np.int32],
        psf_sigma: float,
        flaws: JotFlaws,
        seed: int,
    ) -> None:
        self._photons = photons
        self.scene = scene = _lit(sample, thresholds.shape, photons)
        self.clock = VirtualClock()
        self.target = "sample"
        self._psf_sigma = psf_sigma
        self._lamp_error = flaws.lamp_error
        self._lamp = 1.0
        self._chances: dict[tuple[str, float], NDArray[np.float64]] = {}  # of firing, in the latest light
        # The sample's photons are the same whether or not a calibration comes first.
        rng, self._photon_rng, self._rng = np.random.default_rng(seed).spawn(3)
        shares = flaws.wrong_thresholds, 0.5, flaws.hot_jots, flaws.dead_jots
        wrong, upwards, self.hot, self.dead = (rng.random(scene.shape) < share for share in shares)
        shift = wrong * np.where(upwards | (thresholds == 1), np.int8(1), np.int8(-1))
        scattered = np.rint(thresholds * rng.normal(1, flaws.threshold_spread, scene.shape))
        self.thresholds = np.maximum(scattered + shift, 1).astype(np.int64)
        self.dark = flaws.dark_rate * rng.lognormal(0, 0.7, scene.shape)
        self.dark[self.hot] = self.thresholds[self.hot] * 10 ** rng.uniform(*_HOT_DECADES, int(self.hot.sum()))

    def __repr__(self) -> str:
        return f"<JotBench of {self.scene.shape} jots, {self.target}>"

    def swap(self, sample: Sample) -> None:
        """Put another `sample` in view: a built-in name, a picture file, or an array of reflectances."""
        self.scene = _lit(sample, self.scene.shape, self._photons)
        self._chances = {}
        vars(self).pop("_focused", None)

    def set_lamp(self, photons: float) -> None:
        """Light the white target at about this many photons per jot and frame."""
        self._lamp = photons * (1 + self._lamp_error * self._rng.uniform(-1, 1))

    def frame(self) -> NDArray[np.bool_]:
        return (self._photon_rng.poisson(self._rates()) >= self.thresholds) & ~self.dead

    def summed(self, frames: int) -> NDArray[np.int64]:
        """The sum of many frames, drawn at once."""
        light = (self.target, self._lamp)
        if light not in self._chances:
            self._chances = {light: scipy.special.pdtrc(self.thresholds - 1, self._rates()) * ~self.dead}
        return self._rng.binomial(frames, self._chances[light])

    @cached_property
    def _focused(self) -> NDArray[np.float64]:
        return scipy.ndimage.gaussian_filter(self.scene, self._psf_sigma, mode="reflect")

    def _rates(self) -> NDArray[np.float64]:
        if self.target == "sample":
            return self.dark + self._focused
        if self.target == "white":
            return self.dark + self._lamp
        return self.dark


def _lit(sample: Sample, jots: tuple[int, ...], photons: tuple[float, float]) -> NDArray[np.float64]:
    grey = load_sample(sample, (jots[0], jots[1]))
    black, white = photons
    if black and not (isinstance(sample, str | Path) and is_radiance_map(sample)):
        return black * (white / black) ** grey
    return np.maximum(white * grey, black)


class VirtualSensorSettings(Settings):
    """The bench file's entry for the simulated sensor."""

    driver: Literal["virtual-jots"] = "virtual-jots"
    simulated: bool = False
    rows: int = Field(640, ge=1, description="The rows of jots.")
    columns: int = Field(640, ge=1, description="The columns of jots.")


def open_transport(settings: VirtualSensorSettings) -> NoReturn:
    raise ConfigError(
        "`virtual-jots` has no hardware", "set `simulated: true`, or play recordings with `driver: replay`"
    )


class VirtualSensor(BinarySensor):
    """The sensor on a `JotBench`."""

    def __init__(self, bench: JotBench, settings: VirtualSensorSettings, *, clock: Clock | None = None) -> None:
        with self._opening():
            self._bench = bench
            self.shape = (settings.rows, settings.columns)
            self.identity = {"model": "virtual binary sensor"}

    def _grab(self, count: int, first: int) -> Packed:
        return np.stack([np.packbits(self._bench.frame(), axis=1) for _ in range(count)])

    def _accumulate(self, count: int, first: int) -> NDArray[np.int64]:
        return self._bench.summed(count)

    def _closing_steps(self) -> list[Callable[[], object]]:
        return []
