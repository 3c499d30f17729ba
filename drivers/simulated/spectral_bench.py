"""A virtual bench whose detector is a spectrometer: the lamp's spectrum, the scene's, and the sensor's response."""

from collections import deque
from pathlib import Path
from typing import Literal, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import Field

from codedlight.drivers.contracts import Placement
from codedlight.drivers.simulated.bench import VirtualBench
from codedlight.drivers.simulated.flaws import Flaws
from codedlight.drivers.simulated.mirrors import Picture, Playback
from codedlight.drivers.simulated.optics import LightField
from codedlight.drivers.simulated.samples import Sample, load_sample
from codedlight.drivers.simulated.spectral_scenes import SpectralScene, load_spectral_scene
from codedlight.drivers.spectrometer import Bands, SpectrometerSettings
from codedlight.errors import DeviceError
from codedlight.pictures.cubes import MixedCube
from codedlight.readings import Values

# Each a list of Gaussians: height, peak and sigma in nm.
_LAMPS = {
    "led": ((1.0, 452, 12), (0.35, 505, 32), (0.6, 590, 58)),
    "projector": ((1.0, 455, 15), (0.7, 530, 32), (0.8, 618, 24)),
}
_ROOM_LIGHT = ((0.5, 436, 2), (1.0, 546, 2), (0.9, 611, 2), (0.1, 560, 70))  # a fluorescent tube
_HALOGEN_NM = 1.4388e7 / 3200  # Planck's second constant over the filament's temperature
_COLOUR_EDGES_NM = (585, 490)  # between the red, green and blue of LEDs or filters
_CHANGES_KEPT = 8


class SpectralFlaws(Flaws):
    """The further flaws of a bench with a spectrometer. Levels hold for its brightest pixel."""

    light_level: float = Field(0.7, ge=0, description="The signal from a white target with the whole region on.")
    shot_noise: float = Field(0.003, ge=0, description="RMS per spectrum at full-scale light; it goes as the root.")
    read_noise: float = Field(0.0003, ge=0, description="RMS per spectrum at any light.")
    lamp: Literal["halogen", "led", "projector"] = Field("halogen", description="The spectrum of the light.")
    metered_s: float | None = Field(None, gt=0, description="The exposure at which the levels hold; by default any.")
    gain_spread: float = Field(0.02, ge=0, le=0.2, description="RMS of the pixels' gains.")
    dark_spread: float = Field(0.002, ge=0, description="RMS of their dark levels.")


class _Light(NamedTuple):
    """What is on the bench from `from_s` until the next change. `planes` has a row for each pattern."""

    from_s: float
    target: str
    starts_s: Values
    ends_s: Values
    planes: Values
    colours: Values


class SpectralBench(VirtualBench):
    """Traces the planes of a scene through the mirrors, and mixes their spectra. An emulator calls `mount` first.

    It remembers its last few changes, as a spectrometer hands out exposures that began long before.
    """

    actual: SpectralFlaws
    any_planes = True

    def __init__(
        self,
        scene: SpectralScene,
        flaws: SpectralFlaws,
        seed: int,
        placement: Placement | None,
        frame_shape: tuple[int, int],
        **array: tuple[int, int],
    ) -> None:
        super().__init__(scene.planes, flaws, seed, placement, frame_shape, **array)
        self._spectral_scene = scene
        self._sensor_seed = self.sensor_rng.integers(2**32)
        self._traced = WeakKeyDictionary[Picture, tuple[LightField, Values]]()
        self._history = deque[_Light](maxlen=_CHANGES_KEPT)
        self._change_light()

    @classmethod
    def of(cls, bench: object) -> Self:
        if not isinstance(bench, cls):
            raise DeviceError("Only the virtual bench of `camera: spc` has spectra", "simulate another detector")
        return bench

    def mount(self, span_nm: tuple[float, float], pixels: int, settings: SpectrometerSettings) -> Values:
        """Attach a spectrometer, and return its wavelengths. Its span is widened to any `range_nm` beyond it."""
        first_nm, *_, last_nm = sorted([*span_nm, *(settings.range_nm or ())])
        along = np.linspace(0, 1, pixels)
        pixels_nm = first_nm + (last_nm - first_nm) * (1.1 * along - 0.1 * along**2)
        rng = np.random.default_rng(self._sensor_seed)  # it is the same sensor when it is opened again
        gains = 1 + self.actual.gain_spread * rng.standard_normal(pixels)
        self._dark = self.actual.dark_spread * rng.standard_normal(pixels)
        self._metered_s = self.actual.metered_s or settings.exposure_s
        colour = np.digitize(pixels_nm, _COLOUR_EDGES_NM)
        self._white_by_colour = self._white(pixels_nm) * gains * (colour == np.arange(3)[:, None])
        self._room = self.actual.ambient * _gaussians(_ROOM_LIGHT, pixels_nm) * gains
        self._pixels_nm = pixels_nm
        self._reflectances = {"sample": self._spectral_scene.spectra_at(pixels_nm), "white": np.ones((1, pixels))}
        return pixels_nm

    def _load(self, sample: Sample, shape: tuple[int, int]) -> Values:
        if isinstance(sample, str | Path):
            self._spectral_scene = load_spectral_scene(sample, shape)
        else:
            self._spectral_scene = SpectralScene.of_picture(load_sample(sample, shape, 3))
        self._reflectances["sample"] = self._spectral_scene.spectra_at(self._pixels_nm)
        self._history.clear()  # its light is in the planes of the last sample
        return self._spectral_scene.planes

    def expose(self, start_s: float, exposure_s: float) -> Values:
        """The noisy signal of each pixel in one exposure that has ended, from 0 to a full scale of 1."""
        opens_s = start_s - self.faults.lag_s
        closes_s = opens_s + exposure_s
        light = np.zeros(len(self._dark))
        for each in reversed(self._history):
            if closes_s > each.from_s:
                light += self._gathered(each, max(opens_s, each.from_s), closes_s)
                closes_s = each.from_s
            if closes_s <= opens_s:
                break
        signal = self._noisy(light / self._metered_s) + self._dark + self.faults.pickup(np.array([start_s]))
        return np.clip(signal, 0, 1)

    def true_cube(self, bands: Bands) -> MixedCube:
        """The reflectance of each pixel in each of a spectrometer's `bands`, as a white reference defines it."""
        white = bands.grouped(self._white(bands.pixels_nm)) + 1e-300
        spectra = bands.grouped(self._spectral_scene.spectra_at(bands.pixels_nm))
        planes = np.moveaxis(self._scene_in_frame(self._scene), 0, 2)
        return MixedCube(planes, (spectra * white).sum(-1) / white.sum(-1))

    def _white(self, pixels_nm: Values) -> Values:
        """The lamp's spectrum times the response of grating and sensor, with a peak of 1."""
        if self.actual.lamp == "halogen":
            lamp = pixels_nm**-4 / np.expm1(_HALOGEN_NM / pixels_nm)
        else:
            lamp = _gaussians(_LAMPS[self.actual.lamp], pixels_nm)
        along = np.linspace(0, 1, len(pixels_nm))
        fringes = 1 + 0.04 * np.sin(pixels_nm / 7)
        white = lamp * np.exp(-(((along - 0.25) / 0.4) ** 2)) * fringes
        return white / (white.max() + 1e-300)

    def _gathered(self, light: _Light, opens_s: float, closes_s: float) -> Values:
        """The light on each pixel between these times, times the seconds."""
        if light.target == "cap":
            return np.zeros_like(self._room)
        seen = slice(np.searchsorted(light.ends_s, opens_s, "right"), np.searchsorted(light.starts_s, closes_s))
        starts_s = np.maximum(light.starts_s[seen], opens_s)
        lit_s = np.minimum(light.ends_s[seen], closes_s) - starts_s
        middles_s = starts_s + lit_s / 2
        dose = lit_s * self._lamp(middles_s) * self._flicker(middles_s, lit_s)
        reflected = light.planes[seen] @ self._reflectances[light.target]
        return self._room * (closes_s - opens_s) + dose @ (reflected * (light.colours[seen] @ self._white_by_colour))

    def _change_light(self) -> None:
        self._notify_watchers()
        now_s = self.clock.now()
        playback = self._playback
        if self._history and self._history[-1].from_s == now_s:
            self._history.pop()
        if playback is None or self.target == "cap":
            count = len(self._spectral_scene.spectra) if self.target == "sample" else 1
            patterns = np.empty(0), np.empty(0), np.empty((0, count)), np.empty((0, 3))
        else:
            colours = self._passed_colours(playback.leds).astype(float)
            patterns = playback.starts_s, playback.ends_s, self._planes_behind(playback), colours
        self._history.append(_Light(now_s, self.target, *patterns))

    def _planes_behind(self, playback: Playback) -> Values:
        """How much of each plane each pattern passes on. A projector keeps a picture over several playbacks."""
        field = self._field()
        for picture in playback.pictures:
            if picture not in self._traced or self._traced[picture][0] is not field:
                self._traced[picture] = field, field.on_planes(picture)
        on = np.concatenate([self._traced[picture][1] for picture in playback.pictures])[playback.planes]
        return on + (field.total - on) / self.actual.contrast


def _gaussians(lobes: tuple[tuple[float, float, float], ...], wavelengths_nm: Values) -> Values:
    heights, peaks_nm, sigmas_nm = np.transpose(lobes)
    return np.exp(-(((wavelengths_nm[:, None] - peaks_nm) / sigmas_nm) ** 2) / 2) @ heights
