"""Finds the wavelength of each channel, and says what a spectrometer's acquisition lacks."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.config.import_options import ImportOptions
from codedlight.errors import InputError
from codedlight.findings import Finding
from codedlight.formats.tables.arrays import read_named
from codedlight.formats.tables.table import Table
from codedlight.readings import ChannelAxis

_NANOMETRES = re.compile(r"(\d+(?:[.,]\d+)?)\s*[(\[]?nm[)\]]?", re.IGNORECASE)


def wavelengths_of(table: Table, options: ImportOptions) -> list[float] | None:
    """Return the wavelengths of the option `wavelengths`, or else those of a header such as ``450 nm, 452 nm``."""
    if options.wavelengths is not None:
        values = read_named(options.wavelengths, "wavelengths", options.decimal, _is_vector).finite()
        if not _is_vector(values.shape) or values.min() <= 0:
            raise InputError(f"{options.wavelengths} must hold one positive number for each channel, in nanometres.")
        found = values.ravel().astype(np.float64).tolist()
        if options.channels not in (None, len(found)):
            raise InputError(
                f"{options.wavelengths} has {len(found)} wavelengths, which does not fit `channels={options.channels}`",
                "correct the file, or leave out `channels=`",
            )
        return list(found)
    names = table.names
    if names and options.columns:
        names = [names[table.find(name, "columns")] for name in options.columns]
    named = [float(match[1].replace(",", ".")) for match in map(_NANOMETRES.fullmatch, names) if match]
    if options.pairs and named[::2] == named[1::2]:
        named = named[::2]
    return named if named and options.channels in (None, len(named)) else None


def spectral_axis(wavelengths: NDArray[Any], count: int, findings: list[Finding]) -> ChannelAxis:
    """Keep an acquisition's own wavelengths if there is one for each of `count` channels, and else add a finding."""
    if len(wavelengths) == count:
        return ChannelAxis("spectral", wavelengths.tolist())
    seen = f"The metadata has {len(wavelengths)} wavelengths for {count} channels; none is kept."
    findings.append(Finding("no-wavelengths", "doubtful", seen, "Restore `wavelengths` from the acquisition."))
    return ChannelAxis.presumed(count)


def stopped_early(count: int) -> Finding:
    seen = f"The acquisition stopped early; its first {count} spectra are used."
    return Finding("unfinished", "doubtful", seen, "Take it again, if the image lacks detail.")


def _is_vector(shape: tuple[int, ...]) -> bool:
    return sum(side > 1 for side in shape) <= 1
