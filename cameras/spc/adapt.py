"""Carries a single-pixel camera's calibration over to another region, timing or choice of wavelengths."""

import numpy as np

from codedlight.calibration import flat_field
from codedlight.calibration.regridding import Axis, merged_channels, regridded
from codedlight.calibration.white_reference import lit_bands, unlit_band_findings
from codedlight.cameras.adaptation import revised
from codedlight.cameras.patterned import settling
from codedlight.cameras.patterned.rig import Rig
from codedlight.cameras.spc.calibrate import measure_levels, noise_of, settling_findings
from codedlight.errors import CalibrationError
from codedlight.formats import Calibration
from codedlight.readings import Arrays, Values, joined

_FALL_WITH_BINNING = ("dark_variance", "variance_per_count", "rounding_variance")


def for_region(rig: Rig, calibration: Calibration, rows: Axis, columns: Axis) -> Calibration:
    """Share the response out among the new pixels. The detector is as it was."""
    calibration = _with_bands_judged(rig, calibration)
    response = regridded(calibration.arrays["response"], rows, columns)
    arrays = {"response": response, "gain": response.sum((0, 1), np.float64)}
    lit = calibration.arrays.get("lit_bands", ...)
    return revised(calibration, arrays, ["unlit"], flat_field.unlit_findings(response[:, :, lit]))


def for_timing(rig: Rig, calibration: Calibration) -> Calibration:
    """A reading is a mean, so the response holds for any number of samples."""
    return revised(_with_bands_judged(rig, calibration), {}, ["settling"])


def _with_bands_judged(rig: Rig, calibration: Calibration) -> Calibration:
    """A white reference stays as good as it was measured, whatever the light and the noise of a later capture."""
    if rig.detector.channels.kind != "spectral":
        return calibration
    return revised(calibration, {"lit_bands": lit_bands(calibration.arrays)})


def for_wavelengths(rig: Rig, calibration: Calibration) -> Calibration:
    """Select and average the channels as the detector now does. A channel cannot be split: its pixels' gains differ."""
    old_nm = calibration.arrays["wavelengths_nm"]
    new_nm = np.array(rig.detector.channels.wavelengths_nm)
    members = merged_channels(old_nm, new_nm)
    if members is None:
        settings = " and ".join(f"`{name}`" for name in rig.detector.channel_settings)
        raise CalibrationError(
            f"The detector now has {_bands(new_nm)}, which are not whole groups of the calibration's {_bands(old_nm)}",
            f"choose {settings} that only leave out or join those, or calibrate again",
        )
    arrays = {name: values[..., members].mean(-1) for name, values in calibration.arrays.items()}
    arrays |= {name: arrays[name] / members.shape[1] for name in _FALL_WITH_BINNING}
    if "lit_bands" in arrays:
        arrays["lit_bands"] = arrays["lit_bands"] == 1
    return revised(calibration, arrays, ["unlit-bands"], unlit_band_findings(arrays, new_nm.tolist()))


def _bands(wavelengths_nm: Values) -> str:
    return f"{len(wavelengths_nm)} bands from {wavelengths_nm[0]:.1f} to {wavelengths_nm[-1]:.1f} nm"


def detector_on_sample(rig: Rig, channel: int) -> Arrays:
    """Measure the memory, offset and noise under the light of one colour. They are the detector's, so they fit all."""
    memory = settling.bounded_memory(rig, settling.CORRECTABLE, channel)
    if memory.carry_over.any():
        for finding in settling_findings(rig, memory, settling.needed_s(rig, channel)):
            rig.record(finding)
    model = noise_of(rig, measure_levels(rig, channel)["readings"])
    return {**memory._asdict(), **joined([model._asdict()] * rig.passes, axis=-1)}
