"""What spectrometers of any make share: their bands, fresh spectra, and clipping."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, field_validator

from codedlight.drivers.contracts import Readings
from codedlight.drivers.fault_switches import FaultSwitches
from codedlight.drivers.triggered import Block, TriggeredDetector
from codedlight.errors import ConfigError, DeviceError
from codedlight.readings import ChannelAxis, Values


class SpectrometerSettings(FaultSwitches):
    """The part of a bench file's entry that every spectrometer has."""

    simulated: bool = False
    serial: str | None = Field(None, description="Which spectrometer; by default the first that is free.")
    exposure_s: float = Field(
        0.05,
        gt=0,
        le=600,
        description="As long as the white target allows. With a projector, a whole number of its frames. The default "
        "spans whole periods of 60 and 100 Hz.",
    )
    binning: int = Field(1, ge=1, description="How many neighbouring pixels are averaged into one band.")
    range_nm: tuple[PositiveFloat, PositiveFloat] | None = Field(
        None, description="Keep only the bands whose middle lies in it, such as `[430, 690]`. By default all."
    )
    saturation: float = Field(
        1.0,
        ge=0.1,
        le=1,
        description="The share of the ADC's range at which the pixels clip, if they do so before the ADC.",
    )
    discard: int = Field(
        0, ge=0, le=100, description="Spectra dropped before each reading, as they may have begun before the pattern."
    )
    readout_s: float = Field(0.002, ge=0, le=10, description="What each spectrum needs beyond its exposure.")

    @field_validator("range_nm")
    @classmethod
    def _rising(cls, range_nm: tuple[float, float] | None) -> tuple[float, float] | None:
        if range_nm and range_nm[0] >= range_nm[1]:
            raise ValueError("give the shorter wavelength first")
        return range_nm


@dataclass(frozen=True, eq=False)
class Bands:
    """Which of a sensor's pixels make each value of a reading.

    Bands are counted from the sensor's first pixel. So a narrower range keeps the same bands, and a doubled binning
    joins them in twos.

    Attributes
    ----------
    pixels_nm : ndarray
        The wavelength of every pixel of the sensor.
    used : slice
        The pixels of the bands, `binning` for each.
    """

    pixels_nm: Values
    used: slice
    binning: int

    @classmethod
    def chosen(cls, pixels_nm: Values, exposed: range, settings: SpectrometerSettings) -> Self:
        """Return the bands that the `settings` ask for, of the pixels that are `exposed` to light."""
        exposed_nm = pixels_nm[exposed.start : exposed.stop]
        if not (np.isfinite(exposed_nm).all() and exposed_nm[0] > 0 and (np.diff(exposed_nm) > 0).all()):
            raise DeviceError(
                "The spectrometer's wavelengths do not rise from pixel to pixel",
                "restore its wavelength calibration with its maker's software",
            )
        binning = settings.binning
        firsts = np.arange(0, exposed.stop - binning + 1, binning)
        firsts = firsts[firsts >= exposed.start]
        if not len(firsts):
            raise ConfigError(
                f"`binning` is {binning}, which leaves no whole band in {len(exposed)} pixels", "lower it"
            )
        centres_nm = pixels_nm[firsts[:, None] + np.arange(binning)].mean(1)
        low, high = settings.range_nm or (0, np.inf)
        firsts = firsts[(centres_nm >= low) & (centres_nm <= high)]
        if not len(firsts):
            raise ConfigError(
                f"`range_nm` is {low:g} to {high:g}, and holds none of this spectrometer's bands from "
                f"{centres_nm[0]:.1f} to {centres_nm[-1]:.1f} nm",
                "widen it, or lower `binning`",
            )
        return cls(pixels_nm, slice(int(firsts[0]), int(firsts[-1]) + binning), binning)

    @property
    def wavelengths_nm(self) -> Values:
        """The middle of each band."""
        return self.grouped(self.pixels_nm).mean(-1)

    def grouped(self, spectra: Values) -> Values:
        """Turn (..., pixels of the sensor) into (..., bands, pixels of a band)."""
        return spectra[..., self.used].reshape(*spectra.shape[:-1], -1, self.binning)


class Spectrometer(TriggeredDetector):
    """A detector whose reading is a spectrum. A driver calls `_describe` as it opens, and provides `_spectra`.

    One with a trigger input also sets `takes_triggers`, and provides `_arm` and `_collect`.
    """

    takes_triggers = False
    channel_settings = ("binning", "range_nm")
    usual_samples = 1
    bands: Bands

    def _describe(
        self, settings: SpectrometerSettings, pixels_nm: Values, adc_top: float, exposed: range | None = None
    ) -> None:
        """Work out the form of a reading. `exposed` are the pixels that light can reach, by default all."""
        self.bands = Bands.chosen(pixels_nm, exposed or range(len(pixels_nm)), settings)
        self.channels = ChannelAxis("spectral", self.bands.wavelengths_nm.tolist())
        self.reading_shape = self.bands.wavelengths_nm.shape
        self.full_scale = float(round(settings.saturation * adc_top))
        self.exposure_s = settings.exposure_s
        self.sample_s = settings.exposure_s + settings.readout_s
        self._discard = settings.discard
        self.jitter_s = settings.discard * settings.exposure_s  # the dropped spectra may be ready, or not begun

    @abstractmethod
    def _spectra(self, count: int) -> Iterator[Values]:
        """Yield so many spectra, one after another. Each has the counts of all the sensor's pixels."""

    def _dwell_for(self, settle_s: float, samples: int) -> float:
        return round(settle_s + (self._discard + samples) * self.sample_s, 6)

    def _take(self, samples: int) -> Readings:
        return self._reading(islice(self._spectra(self._discard + samples), self._discard, None))

    def _arm(self, block: Block) -> None:
        raise self._no_trigger_input()

    def _collect(self, block: Block) -> Readings:
        raise self._no_trigger_input()

    def _clips(self, counts: Values) -> NDArray[np.bool_]:
        return counts > self.full_scale - 0.5  # some libraries scale the counts, which are then not whole

    def _reading(self, spectra: Iterable[Values]) -> Readings:
        """Average some spectra into one reading, holding one of them at a time.

        A mean would hide one clipped pixel, so each is judged first. A band that holds one reads full scale.
        """
        shape = (1, *self.reading_shape)
        total = np.zeros(shape)
        clipped = np.zeros(shape, np.bool_)
        floored = np.zeros(shape, np.bool_)
        count = 0
        for spectrum in spectra:
            pixels = self.bands.grouped(spectrum)
            total += pixels.mean(-1)
            clipped |= self._clips(pixels.max(-1))
            floored |= pixels.min(-1) <= 0
            count += 1
        return Readings(np.where(clipped, self.full_scale, total / count), clipped, floored, np.zeros(1))
