"""A spectrometer's response to white, at each wavelength and across the field.

One band is far too noisy to show how the light varies across the field, and that shape changes only slowly with the
wavelength. So the shape is measured in a few wide groups of bands, and only its height in each band by itself.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.detector import NoiseModel, noise_model
from codedlight.errors import CalibrationError
from codedlight.findings import Finding
from codedlight.readings import Arrays, Values

_GROUPS = 8
_LEAST_LIGHT = 30  # times the noise of one reading. The mean of 40 then gives the reference to better than 1 %


def lit_bands(arrays: Arrays) -> NDArray[np.bool_]:
    """Say which bands of a calibration's `arrays` have a white reference that is safe to divide by."""
    if "lit_bands" in arrays:  # an adapted calibration keeps the verdict on the original
        return arrays["lit_bands"]
    model = NoiseModel(*(arrays[name] for name in NoiseModel._fields))
    return arrays["gain"] > _LEAST_LIGHT * model.mean_noise(model.offset + arrays["gain"])


def unlit_band_findings(arrays: Arrays, wavelengths_nm: Sequence[float] | None) -> Iterator[Finding]:
    """Say so if some bands of a calibration's `arrays` will be left at zero."""
    lit = lit_bands(arrays)
    if lit.all():
        return
    seen = f"{np.sum(~lit)} of {len(lit)} bands get too little light for a white reference, and are 0 in the image."
    if wavelengths_nm is not None and lit.any():
        lit_nm = np.asarray(wavelengths_nm)[lit]
        seen += f" The others lie between {lit_nm.min():.0f} and {lit_nm.max():.0f} nm."
    remedy = "`range_nm` leaves them out. To measure them, raise `binning` or `timing.samples`, or change the lamp."
    yield Finding("unlit-bands", "corrected", seen, remedy)


@dataclass(frozen=True, eq=False)
class WhiteReference:
    """The spectrum of the white target, and the groups in which its flat field is measured.

    Attributes
    ----------
    white : ndarray, shape (bands,)
        All on less all off.
    model : NoiseModel
        Of each band. Its `offset` is the dark spectrum.
    groups : ndarray, shape (bands, groups)
        Each column averages neighbouring bands that are lit. All have about the same share of the light.
    """

    white: Values
    model: NoiseModel
    groups: Values

    @classmethod
    def of(cls, levels: Values, samples: int, step: float = 1.0) -> Self:
        """Fit readings (levels, repeats, bands) that rise from all off to all on, each the mean of `samples`.

        `step` is the finest step of a sample.
        """
        model = noise_model(levels, samples, step)
        white = levels[-1].mean(0) - model.offset
        lit = lit_bands({**model._asdict(), "gain": white})
        if not lit.any():
            raise CalibrationError(
                "The light is too dim or too unsteady for a white reference in any band of the spectrometer",
                "raise `exposure_s`, with a projector to a whole number of its frames, and check `range_nm`",
            )
        light = white * lit
        group = (_GROUPS * (np.cumsum(light) - light / 2) / light.sum()).astype(int)
        members = (group[:, None] == np.unique(group[lit])) & lit[:, None]
        return cls(white, model, members / members.sum(0))

    def pooled(self, values: Values) -> Values:
        """Turn a last axis of bands into one of groups."""
        return values @ self.groups

    def for_each_band(self, response: Values) -> Arrays:
        """Return a calibration's arrays for every band, given the `response` (height, width, groups)."""
        bands = np.arange(len(self.white))
        middles = self.pooled(bands * self.white) / self.pooled(self.white)
        shares = np.array([np.interp(bands, middles, one) for one in np.eye(len(middles))])
        mixing = shares * self.white / self.pooled(self.white)[:, None]
        single = response.astype(np.float32) @ mixing.astype(np.float32)  # it is the bulk of the file
        return {**self.model._asdict(), "response": single, "gain": response.sum((0, 1)) @ mixing}
