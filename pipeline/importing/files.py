"""Brings a recording from elsewhere into a run file, whichever camera made it."""

from pathlib import Path
from typing import Any

from codedlight.errors import InputError
from codedlight.files import refuse_overwrite
from codedlight.pipeline.importing import spas
from codedlight.pipeline.importing.arrays import file_and_variable
from codedlight.pipeline.importing.options import Options
from codedlight.pipeline.importing.single_pixel import import_readings
from codedlight.pipeline.storage.runs import Run


def import_file(path: str | Path, output: str | Path, **options: Any) -> Run:
    """Import a recording.

    Parameters
    ----------
    path : path
        The recording, which is left as it is.
    output : path
        The run file to write.
    **options
        Those of `codedlight import`, with underscores: ``patterns="walsh", size=(64, 64), order="zigzag", pairs=True``.
    """
    path, output = Path(path), Path(output)
    if not Options.name_a_kind(options) and spas.is_acquisition(path):
        options["format"] = "spas"
    given = Options.checked(options)
    others = [given.matrix, given.block_rows, given.block_columns, given.calibration, given.psf, given.thresholds]
    others += [given.wavelengths, *(spas.files_of(path) if given.format == "spas" else ())]
    if output.resolve() in [file_and_variable(name)[0].resolve() for name in (path, *others) if name]:
        raise InputError(f"{output} is one of the files to import; choose another name for the run.")
    refuse_overwrite(output, given.overwrite)
    common: dict[str, Any] = {"view": given.view, "sample": given.sample, "overwrite": given.overwrite}
    if given.format == "spas":
        return spas.import_acquisition(path, output, given)
    if given.format:
        from codedlight.pipeline.binary.importing import import_recording

        sensor = given.model_dump(
            include={"oversampling", "thresholds", "psf_sigma", "frames_per_image", "calibration"}
        )
        return import_recording(path, given.format, output, **sensor, **common)
    if given.psf:
        from codedlight.pipeline.flatcam.importing import import_lensless

        return import_lensless(path, given.psf, output, dark=given.dark, binning=given.binning, **common)
    if given.calibration:
        from codedlight.pipeline.flatcam.importing import import_capture

        return import_capture(path, given.calibration, output, **common)
    return import_readings(path, output, given)
