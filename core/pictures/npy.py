"""Opens .npy files without reading their values."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy


def map_npy(path: Path) -> np.memmap[Any, Any]:
    """Map the array for reading, or raise `ValueError`. Windows would report a short file as a lack of memory."""
    with path.open("rb") as file:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
        expected = file.tell() + math.prod(shape) * dtype.itemsize
    size = path.stat().st_size
    if size < expected and not dtype.hasobject:
        raise ValueError(f"it has {size:,} of its {expected:,} bytes")
    return npy.open_memmap(path, "r")
