"""Writes spectral cubes and films in the formats that other programs open with their axes: ENVI and OME-TIFF."""

from fractions import Fraction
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
    if result.pixel_size_um:  # OME's default unit is the micrometre
        metadata["PhysicalSizeY"], metadata["PhysicalSizeX"] = result.pixel_size_um
    tifffile.imwrite(path, planes, ome=True, photometric="minisblack", metadata=metadata, **resolution_tags(result))


def resolution_tags(result: Result[Any]) -> dict[str, Any]:
    """Return the pixel size as the arguments that make tifffile write the standard tags, which ImageJ reads."""
    if not result.pixel_size_um:
        return {}
    height, width = result.pixel_size_um
    return {"resolution": (_per_cm(width), _per_cm(height)), "resolutionunit": "CENTIMETER"}


def _per_cm(micrometres: float) -> tuple[int, int]:
    """Return pixels per centimetre as a fraction whose parts also fit a signed 32-bit number."""
    exact = Fraction(1e4 / micrometres)
    return exact.limit_denominator(max(1, int((2**31 - 1) / (exact + 1)))).as_integer_ratio()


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
    if result.pixel_size_um:
        height, width = result.pixel_size_um
        fields["pixel size"] = f"{{{width / 1e6:.12g}, {height / 1e6:.12g}, units=Meters}}"
    header, values = envi_files(path)
    with replacing(values) as temporary:
        temporary.write_bytes(cube.tobytes())
    with replacing(header) as temporary:
        temporary.write_text("ENVI\n" + "".join(f"{name} = {value}\n" for name, value in fields.items()), "ascii")
    return [header, values]
