"""Writes spectral cubes and films in the formats that other programs open with their axes: ENVI and OME-TIFF."""

from pathlib import Path
from typing import Any

import numpy as np

from codedlight.errors import InputError
from codedlight.files import replacing, writing_all
from codedlight.reconstruction.result import Result


def is_ome(path: Path) -> bool:
    return path.name.lower().endswith((".ome.tif", ".ome.tiff"))


def write_ome(path: Path, result: Result[Any]) -> None:
    """Write float32 planes, by time and then by channel, with each channel's wavelength and each plane's time."""
    import tifffile

    frames = np.asarray(result.image if result.series else result.image[None], np.float32)
    planes = np.moveaxis(frames.reshape(*frames.shape[:3], -1), 3, 1)
    metadata: dict[str, Any] = {"axes": "TCYX"}
    if result.wavelengths_nm is not None:
        metadata["Channel"] = [
            {"Name": f"{nm:.6g} nm", "EmissionWavelength": nm, "EmissionWavelengthUnit": "nm"}
            for nm in result.wavelengths_nm.tolist()
        ]
    if result.times_s is not None:
        since_s = (result.times_s - result.times_s[0]).repeat(planes.shape[1])
        metadata["Plane"] = [{"DeltaT": each, "DeltaTUnit": "s"} for each in since_s.tolist()]
    tifffile.imwrite(path, planes, ome=True, photometric="minisblack", metadata=metadata)


def envi_files(header: Path) -> tuple[Path, Path]:
    """Return the header's file and that of the values."""
    return header, header.with_suffix(".img")


@writing_all()
def save_envi(path: Path, result: Result[Any]) -> list[Path]:
    """Write the header `path`, and beside it the values as float32, pixel by pixel."""
    if result.series:
        raise InputError(f"{path} would be an ENVI file, which has no time axis", "name it .ome.tif")
    cube = np.atleast_3d(np.asarray(result.image, "<f4"))
    lines, samples, bands = cube.shape
    fields: dict[str, object] = {"samples": samples, "lines": lines, "bands": bands, "header offset": 0}
    fields |= {"file type": "ENVI Standard", "data type": 4, "interleave": "bip", "byte order": 0}
    if result.wavelengths_nm is not None:
        fields["wavelength units"] = "Nanometers"
        fields["wavelength"] = "{\n" + ",\n".join(map(repr, result.wavelengths_nm.tolist())) + "}"
    header, values = envi_files(path)
    with replacing(values) as temporary:
        temporary.write_bytes(cube.tobytes())
    with replacing(header) as temporary:
        temporary.write_text("ENVI\n" + "".join(f"{name} = {value}\n" for name, value in fields.items()), "ascii")
    return [header, values]
