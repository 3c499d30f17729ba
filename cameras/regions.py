"""Where a region lies within the one that was calibrated."""

from collections.abc import Mapping
from typing import Any

from codedlight.calibration.regridding import Axis
from codedlight.cameras.devices import placement_of
from codedlight.config.schema import Region
from codedlight.errors import CalibrationError

REGION_SETTINGS = ("region", "simulation.field")
"""The keys of a binding that say where the pixels and the light lie."""


def placed(region: Region, array_shape: tuple[int, int]) -> Region:
    """Return the `region` with nothing left out."""
    return Region(size=region.size, **vars(placement_of(region, array_shape)))


def within(calibrated: Region, region: Region) -> tuple[Axis, Axis]:
    """Return the rows and the columns of a `region` in the pixels of the `calibrated` one. Both are `placed`."""
    axes = []
    for (first, pitch, count), (start, step, pixels) in zip(_sides(calibrated), _sides(region), strict=True):
        if start < first or start + step * pixels > first + pitch * count:
            raise CalibrationError(
                f"The `region` covers {_extent(region)}, but the calibration only {_extent(calibrated)}",
                f"{_fitting(calibrated, region)}, or calibrate again",
            )
        axes.append(Axis((start - first) / pitch, step / pitch, pixels))
    return axes[0], axes[1]


def with_field(binding: dict[str, Any], field: Region, region: Region) -> dict[str, Any]:
    """Add a virtual bench's `field` to a `binding`, unless it is the `region`, as on every bench of old."""
    if field == region:
        return binding
    return binding | {"simulation": binding["simulation"] | {"field": field.model_dump(mode="json")}}


def calibrated_field(binding: Mapping[str, Any], given: Region | None, array_shape: tuple[int, int]) -> Region:
    """Return where the light lay on the virtual bench of a `binding`. Refuse another field `given` by the file."""
    field = placed(Region(**binding["simulation"].get("field", binding["region"])), array_shape)
    if given is not None and placed(given, array_shape) != field:
        raise CalibrationError(
            f"The calibration was made with the `simulation.field` {_as_written(field)}",
            "restore it or leave it out, or calibrate again",
        )
    return field


def _sides(region: Region) -> list[tuple[int, int, int]]:
    """The first mirror, the pitch and the pixels, down and across."""
    assert region.top is not None
    assert region.left is not None
    assert region.pitch is not None
    return list(zip((region.top, region.left), region.pitch, region.size, strict=True))


def _extent(region: Region) -> str:
    rows, columns = (f"{first} to {first + pitch * count - 1}" for first, pitch, count in _sides(region))
    return f"rows {rows} and columns {columns}"


def _fitting(calibrated: Region, region: Region) -> str:
    """Suggest the largest place for so many pixels."""
    (top, down, height), (left, across, width) = _sides(calibrated)
    rows, columns = region.size
    pitch = min(down * height // rows, across * width // columns)
    if not pitch:
        return "use fewer pixels"
    top += (down * height - pitch * rows) // 2
    left += (across * width - pitch * columns) // 2
    return f"use the region {_as_written(Region(size=region.size, pitch=(pitch, pitch), top=top, left=left))}"


def _as_written(region: Region) -> str:
    (top, down, rows), (left, across, columns) = _sides(region)
    pitch = down if down == across else f"{down}x{across}"
    return f"`{{size: {rows}x{columns}, pitch: {pitch}, top: {top}, left: {left}}}`"
