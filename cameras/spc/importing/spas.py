"""Imports an acquisition of SPAS, the software of the openspyrit hyperspectral single-pixel camera."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.cameras import ImportedRun
from codedlight.cameras.patterned.settings import PatternedMetadata
from codedlight.cameras.spc.importing.recording import in_recorded_order, one_colour
from codedlight.cameras.spc.importing.spectra import spectral_axis, stopped_early
from codedlight.config.import_options import ImportOptions
from codedlight.errors import InputError
from codedlight.findings import Finding
from codedlight.formats import Header
from codedlight.formats.header import PixelLayout
from codedlight.formats.tables.arrays import MAX_TEXT_BYTES, read_table
from codedlight.patterns import HadamardPatterns, PatternSet, RasterPatterns, checked_shape, walsh

_SPECTRA = "_spectraldata.npz"
_METADATA = "_metadata.json"


def is_acquisition(path: Path) -> bool:
    """Say whether `path` is a folder of SPAS, or one of its two files."""
    name = path.name.removesuffix(_SPECTRA).removesuffix(_METADATA)
    return any(path.glob(f"*{_SPECTRA}")) or (name != path.name and path.with_name(name + _METADATA).is_file())


def files_of(path: Path) -> tuple[Path, Path]:
    """Return the spectra and the metadata of the acquisition at `path`."""
    found = sorted(path.glob(f"[!.]*{_SPECTRA}")) if path.is_dir() else [path]
    if len(found) != 1 or not found[0].name.endswith((_SPECTRA, _METADATA)):
        raise InputError(f"{path} is not one SPAS acquisition", f"give its folder, or its file NAME{_SPECTRA}")
    name = found[0].name.removesuffix(_SPECTRA).removesuffix(_METADATA)
    return found[0].with_name(name + _SPECTRA), found[0].with_name(name + _METADATA)


class _Metadata:
    """The objects of a metadata file that describe the acquisition."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.is_file() or path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{path} is missing or over {MAX_TEXT_BYTES // 10**6} MB", "copy the whole SPAS folder")
        try:
            objects = {each["class_description"]: each for each in json.loads(path.read_bytes())}
            self.keys: dict[str, Any] = objects.get("Metadata", {}) | objects["Acquisition parameters"]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is not the metadata of SPAS ({error!r})", "copy it again") from error

    def fault(self, key: str, problem: str) -> InputError:
        return InputError(f"{self.path}: `{key}` {problem}")

    def numbers(self, key: str) -> NDArray[np.float64]:
        """Read a number or a list, which SPAS stores as text. It is empty if it is missing or was abridged."""
        text = "" if self.keys.get(key) in (None, "None") else str(self.keys[key])
        words = [] if "..." in text else re.findall(r"[^\s,\[\]()]+", re.sub(r"np\.\w+", "", text))
        try:
            return np.asarray_chkfinite(words, np.float64) if words else np.empty(0)
        except ValueError as error:
            raise self.fault(key, f"is no list of finite numbers ({error}); correct it.") from error

    def whole(self, key: str, count: int | None = None) -> NDArray[np.int64]:
        """Read whole numbers, which must be there."""
        values = self.numbers(key)
        if not len(values) or count not in (None, len(values)):
            raise self.fault(key, "is missing, incomplete or abridged with `...`; restore it from the acquisition.")
        if (values % 1).any() or np.abs(values).max() >= 2**31:
            raise self.fault(key, "must hold whole numbers; correct it.")
        return values.astype(np.int64)


def read_acquisition(path: Path, options: ImportOptions) -> ImportedRun:
    """Read Walsh pairs or a raster scan, with its wavelengths and repetitions."""
    given = options.given_besides({"format"})
    if given:
        raise InputError("A SPAS acquisition describes itself", f"leave out `{given[0]}=`")
    spectra, metadata = files_of(path)
    about = _Metadata(metadata)
    height, width = checked_shape(tuple(about.whole(f"pattern_dimension_{axis}", 1)[0] for axis in "yx"))
    named = f"{about.keys.get('pattern_prefix')} {about.keys.get('pattern_source')}".lower()
    basis = re.search(r"raster|walsh|hadamard", named)
    if basis is None:
        raise about.fault("pattern_prefix", "names neither Walsh nor Raster patterns; import the .npz with `matrix=`.")
    each = 1 if basis[0] == "raster" else 2  # masks for each pattern
    masks = about.whole("patterns")
    masks = masks[masks != -1]  # those are for the camera arm, and have no spectrum
    if not len(masks) or masks.min() < 0 or masks.max() >= each * height * width + each - 1:
        raise about.fault("patterns", f"does not fit {height} x {width} pixels; check `pattern_dimension_x` and `_y`.")

    findings: list[Finding] = []
    spectra_taken = _readings(spectra, about, len(masks), each, findings)
    readings = spectra_taken[:, 0] if spectra_taken.shape[1] == 1 else spectra_taken
    shown = np.resize(masks, len(readings))
    patterns: PatternSet
    if each == 1:
        places, numbers = np.unique(shown, return_inverse=True)
        patterns = RasterPatterns((height, width), places)
    else:
        used, numbers = in_recorded_order(_coefficient_numbers(about, shown, (height, width)))
        rows = walsh.by_sequency(height)[used // width] * width + walsh.by_sequency(width)[used % width]
        patterns = HadamardPatterns((height, width), rows[None])
    table = one_colour(readings, numbers, np.where(shown % each, -1, 1), len(masks))
    timestamps = about.numbers("timestamps")
    if len(timestamps) == len(table):
        table = replace(table, timestamps=timestamps)

    channels = spectral_axis(about.numbers("wavelengths"), spectra_taken.shape[1], findings)
    if about.keys.get("saturation_detected") in (True, "True"):
        seen = "SPAS found the spectrometer saturated, so the brightest channels may be wrong."
        findings.append(Finding("clipping", "doubtful", seen, "Take it again with a shorter integration time."))
    header = Header(
        camera="spc",
        metadata=PatternedMetadata(meaning="values" if each == 1 else "pairs", passes=1),
        patterns=patterns,
        channels=channels,
        layout=_layout(about, height * width) if re.search(r"\d", str(about.keys.get("mask_index"))) else None,
        findings=tuple(findings),
        sample=str(about.keys.get("object") or ""),
    )
    return ImportedRun(header, [table], (spectra, metadata))


def _readings(path: Path, about: _Metadata, masks: int, each: int, findings: list[Finding]) -> NDArray[Any]:
    """Return the spectra that were taken. An acquisition that was stopped leaves rows of zeros."""
    readings = read_table(path, "spectral_data").finite()
    taken = about.numbers("acquired_spectra")
    count = int(taken[0]) if len(taken) == 1 and taken[0] > 0 else len(readings)
    stopped = count < len(readings) and not readings[count:].any()
    explained = len(readings) % masks == 0 or stopped or taken.tolist() == [len(readings)]
    if readings.ndim != 2 or not explained or masks % each:
        raise InputError(
            f"{path} has the shape {readings.shape}, which is no whole number of passes through the {masks} patterns "
            f"of {about.path.name}",
            "check that both files are of one acquisition",
        )
    if not stopped:
        count = len(readings)
    count -= count % each
    if not count:
        raise InputError(f"{path} stops before its first pair, so there is nothing to import.")
    if stopped or count % masks:
        findings.append(stopped_early(count))
    return readings[:count]


def _coefficient_numbers(about: _Metadata, shown: NDArray[np.int64], shape: tuple[int, int]) -> NDArray[np.int64]:
    if any(side != walsh.padded(side) for side in shape):
        raise about.fault("pattern_dimension_x", "and `_y` must be powers of two for Walsh patterns; correct them.")
    if (shown[::2] // 2 != shown[1::2] // 2).any() or (shown[::2] == shown[1::2]).any():
        raise about.fault(
            "patterns",
            "does not list pairs 2q, 2q + 1. SPAS's older MATLAB mode counts from 1 and has another basis; "
            "import its .npz with `matrix=` and `pairs=True`.",
        )
    return shown // 2


def _layout(about: _Metadata, pixels: int) -> PixelLayout:
    """Where the values of a result belong, for patterns that fill a region of any outline."""
    shape = [int(np.diff(about.whole(f"{axis}_mask_coord", 2))[0]) for axis in "yx"]
    places = about.whole("mask_index")
    if min(shape) < 1 or len(places) > pixels or places.min() < 0 or places.max() >= shape[0] * shape[1]:
        raise about.fault("mask_index", "does not fit `x_mask_coord`, `y_mask_coord` and the patterns; correct it.")
    return PixelLayout(shape=checked_shape(tuple(shape)), places=places.tolist())
