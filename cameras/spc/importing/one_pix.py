"""Imports a raw folder of ONE-PIX, the open hyperspectral single-pixel camera, in its old or its new layout."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.cameras import ImportedRun
from codedlight.cameras.patterned.settings import PatternedMetadata
from codedlight.cameras.spc.importing.one_pix_methods import METHODS, Frames
from codedlight.cameras.spc.importing.recording import one_colour
from codedlight.cameras.spc.importing.spectra import spectral_axis, stopped_early
from codedlight.config.import_options import ImportOptions
from codedlight.errors import InputError
from codedlight.findings import Finding
from codedlight.formats import Header
from codedlight.formats.tables.arrays import read_table
from codedlight.formats.tables.text import lines_of

_FILES = {
    "spectra": re.compile(r"spectra_(.*)\.npy", re.IGNORECASE),
    "wavelengths": re.compile(r"wavelengths_(.*)\.npy", re.IGNORECASE),
    "patterns_order": re.compile(r"patterns?_order_(.*)\.npy", re.IGNORECASE),
    "acquisition_parameters": re.compile(r"(?:raw_)?acquisition_parameters_(.*)\.txt", re.IGNORECASE),
}
_METHOD = re.compile(r"\s*(?:imaging|acquisition)[ _]method\s*:\s*(\S+)", re.IGNORECASE)
_FRAME = re.compile(r"\s*([a-z]+)\s*\(\s*(\d{1,4})\s*,\s*(\d{1,4})\s*\)\s*", re.IGNORECASE)


def is_acquisition(path: Path) -> bool:
    """Say whether `path` is a folder of ONE-PIX, or one of its files."""
    return len(_files_of(path)) > 1


def _files_of(path: Path) -> dict[str, list[Path]]:
    """Return the files of each role. Beside a file, only those with its time stamp count."""
    folder = path if path.is_dir() else path.parent
    stamps = [match[1] for name in _FILES.values() if (match := name.fullmatch(path.name))]
    if not path.is_dir() and not (stamps and path.is_file()):
        return {}
    found: dict[str, list[Path]] = {}
    for file in sorted(folder.iterdir()):
        for role, name in _FILES.items():
            match = name.fullmatch(file.name)
            if match and (path.is_dir() or match[1] in stamps):
                found.setdefault(role, []).append(file)
    return found


def read_acquisition(path: Path, options: ImportOptions) -> ImportedRun:
    """Read the spectra, with the patterns that their names and the parameter file describe."""
    for name in options.given_besides({"format"}):
        raise InputError("A ONE-PIX acquisition describes itself", f"leave out `{name}=`")
    files = _files_of(path)
    for role in ("spectra", "patterns_order", "acquisition_parameters"):
        if role not in files:
            raise InputError(f"{path} has no file {role}_*", "give the whole raw folder that ONE-PIX saved")
    if max(map(len, files.values())) > 1:
        raise InputError(f"{path} holds several ONE-PIX acquisitions", "give the file spectra_*.npy of one")
    file = {role: paths[0] for role, paths in files.items()}

    method = _method(file["acquisition_parameters"])
    halves, places = _frame_names(file["patterns_order"], method)
    spectra = read_table(file["spectra"]).finite()
    if spectra.ndim != 2 or len(spectra) != len(halves):
        raise InputError(
            f"{file['spectra']} has the shape {spectra.shape}, and {file['patterns_order'].name} names {len(halves)} "
            "patterns",
            "check that both files are of one acquisition",
        )
    taken = int(np.flatnonzero(spectra.any(1)).max(initial=-1)) + 1  # an acquisition that was stopped leaves zeros
    findings: list[Finding] = []
    if taken < len(spectra) - 1:
        findings.append(stopped_early(taken // 2 * 2))
        spectra = spectra[: taken // 2 * 2]
    if len(spectra) < 4:
        raise InputError(f"{file['spectra']} holds fewer than four spectra", "take the acquisition again")

    frames = Frames(spectra, halves[: len(spectra)], places[: len(spectra)], int(places.max()) + 1)
    shown = METHODS[method].read(frames)
    used, numbers = np.unique(shown.numbers, return_inverse=True)
    readings = shown.readings[:, 0] if spectra.shape[1] == 1 else shown.readings
    wavelengths = read_table(file["wavelengths"]).finite().ravel() if "wavelengths" in file else np.empty(0)
    channels = spectral_axis(wavelengths, spectra.shape[1], findings)
    header = Header(
        camera="spc",
        metadata=PatternedMetadata(meaning=shown.meaning, passes=1),
        patterns=shown.patterns.take(used),
        channels=channels,
        findings=(*findings, *shown.findings),
    )
    return ImportedRun(header, [one_colour(readings, numbers, shown.signs, len(readings))], list(file.values()))


def _method(path: Path) -> str:
    named = next((match[1] for match in map(_METHOD.match, lines_of(path)) if match), None)
    if named is None:
        raise InputError(f"{path} has no line `Imaging method: ...`", "restore it from the acquisition")
    known = {name.lower(): name for name in METHODS} | {"hadamard": "HadamardSplit"}  # its name in the old layout
    if named.lower() in ("addressing", "adressing"):
        raise InputError(
            f"{path} is of the method {named}, which gives a spectrum for each region and no image",
            "read spectra_*.npy with NumPy",
        )
    if named.lower() not in known:
        raise InputError(
            f"{path} is of the method {named}, and only {', '.join(METHODS)} are known",
            "import spectra_*.npy with `matrix=` and its patterns",
        )
    return known[named.lower()]


def _frame_names(path: Path, method: str) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Read names such as ``negr(2,0)``. Return the place of each word among the method's, and the two numbers."""
    try:
        names: list[Any] = np.load(path, allow_pickle=False).astype(str).ravel().tolist()
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path} cannot be read as a list of names ({error})", "copy it again") from error
    words = METHODS[method].words
    parts = np.zeros((len(names), 3), np.int64)
    for k, name in enumerate(names):
        match = _FRAME.fullmatch(name)
        if not match or match[1].lower() not in words:
            raise InputError(
                f"{path}: {name!r} is no pattern of {method}", "check that the files are of one acquisition"
            )
        parts[k] = words.index(match[1].lower()), int(match[2]), int(match[3])
    if len(parts) % 2 or (parts[::2] ^ [1, 0, 0] != parts[1::2]).any():
        raise InputError(f"{path} does not list the two frames of each pattern side by side", "copy it again")
    return parts[:, 0], parts[:, 1:]
