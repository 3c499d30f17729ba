"""Makes the pattern set that a bench file asks for."""

from pathlib import Path

import numpy as np

from codedlight.config.schema import PatternSettings
from codedlight.errors import ConfigError
from codedlight.patterns import (
    FourierPatterns,
    HadamardPatterns,
    NearHadamardPatterns,
    RasterPatterns,
    StoredPatterns,
    hadamard_patterns,
    pattern_count,
)

Shown = HadamardPatterns | NearHadamardPatterns | FourierPatterns | RasterPatterns | StoredPatterns
"""The sets that a modulator can show."""
OTHER_BASES: dict[str, type[FourierPatterns | RasterPatterns]] = {"fourier": FourierPatterns, "raster": RasterPatterns}


def chosen_patterns(asked: PatternSettings, shape: tuple[int, int], passes: int, folder: Path) -> Shown:
    """Return patterns of `shape`, for `passes` colours. The name of a file of masks starts from `folder`."""
    if asked.file is None and asked.order in OTHER_BASES:
        return OTHER_BASES[asked.order].make(shape, asked.ratio)
    if asked.file is None:
        return hadamard_patterns((*shape, passes), asked.ratio, asked.order, asked.seed)
    path = folder / asked.file
    try:
        masks = np.asarray(np.load(path, allow_pickle=False))
    except (OSError, ValueError, EOFError) as error:
        raise ConfigError(f"`patterns.file`: {path} cannot be read as a .npy array ({error}).") from error
    if masks.shape[1:] not in (shape, (np.prod(shape),)):
        raise ConfigError(f"{path} has shape {masks.shape}; `region.size` needs masks of {shape}.")
    stored = StoredPatterns.from_masks(masks.reshape(-1, *shape))
    return stored.take(slice(asked.ratio and pattern_count(asked.ratio, stored.pixels, len(stored))))
