"""A spectrometer from Ocean Optics, paced by the computer.

Its spectra have no counter and no time stamp, so a lost trigger would go unseen. Its trigger input is not used.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Literal, Protocol

import numpy as np
from numpy.polynomial.polynomial import polyval
from pydantic import Field

from codedlight.drivers.contracts import microseconds
from codedlight.drivers.ocean_usb import OceanFacts, OceanUsb
from codedlight.drivers.spectrometer import Spectrometer, SpectrometerSettings
from codedlight.errors import DeviceError
from codedlight.readings import Values


class OceanSettings(SpectrometerSettings):
    """The bench file's entry for an Ocean spectrometer."""

    driver: Literal["ocean"] = "ocean"
    discard: int = Field(
        2,
        ge=0,
        le=100,
        description="Spectra dropped before each reading. It holds one old spectrum, and has begun the next.",
    )
    linearise: bool = Field(True, description="Apply the linearity correction that the device stores.")


class OceanTransport(Protocol):
    """An open spectrometer. Failures are raised as `DeviceError`."""

    def facts(self) -> OceanFacts: ...

    def run_freely(self, exposure_us: int, /) -> None:
        """Take one spectrum after another, without a trigger."""

    def spectrum(self) -> Values:
        """Return the oldest spectrum that the device holds, or wait for the next."""

    def close(self) -> None: ...


def open_transport(settings: OceanSettings) -> OceanTransport:
    """Open a spectrometer on USB. Nothing is sent to the network."""
    return OceanUsb(settings.serial)


class Ocean(Spectrometer):
    """Leaves out the pixels that light cannot reach, which may hold any value."""

    def __init__(self, transport: OceanTransport, settings: OceanSettings) -> None:
        self.settings = settings
        self._transport = transport
        with self._opening():
            facts = transport.facts()
            pixels = len(facts.wavelengths_nm)
            self.identity = {"model": facts.model, "serial": facts.serial, "pixels": str(pixels)}
            self._describe(settings, facts.wavelengths_nm, facts.adc_top, _exposed(pixels, facts.covered))
            self._covered = facts.covered
            self._linearity = facts.linearity if settings.linearise and any(facts.linearity) else []
            self._require_plausible_linearity()
            shortest_us, too_long_us = facts.exposure_limits_us
            limits_s = shortest_us / 1e6, (too_long_us - 1) / 1e6
            transport.run_freely(microseconds(facts.model, "exposure_s", settings.exposure_s, *limits_s))

    def _require_plausible_linearity(self) -> None:
        divisors = polyval(np.linspace(0, 0.9 * self.full_scale, 100), self._linearity or [1.0])
        if not np.all((divisors > 0.5) & (divisors < 2)):
            raise DeviceError(
                "The spectrometer's stored linearity correction would change counts by more than a factor of 2",
                "set `linearise: false`, or restore it with Ocean's software",
            )

    def _spectra(self, count: int) -> Iterator[Values]:
        for _ in range(count):
            yield self._linearised(self._transport.spectrum())

    def _linearised(self, counts: Values) -> Values:
        """The correction must not hide that a pixel has clipped."""
        if not self._linearity:
            return counts
        dark = counts[self._covered].mean() if self._covered else 0.0
        linear = dark + (counts - dark) / polyval(counts - dark, self._linearity)
        return np.where(self._clips(counts), self.full_scale, linear)

    def _closing_steps(self) -> list[Callable[[], object]]:
        return [self._transport.close]


def _exposed(pixels: int, covered: Sequence[int]) -> range:
    """The longest stretch between covered pixels. Beyond them lie only fillers."""
    return max((range(before + 1, after) for before, after in pairwise([-1, *sorted(covered), pixels])), key=len)
