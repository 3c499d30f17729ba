"""The DLPC900's image format: 24 binary patterns as one 24-bit picture, in enhanced run-length code.

The picture is never expanded to mirrors. It is held as a grid of *cells*: the frame's pixels, plus a dark margin on
each side. Every run begins and ends on a cell's edge, so the work grows with the frame and not with the array.
"""

import math
import struct

import numpy as np
from numpy.typing import NDArray

from codedlight.drivers.contracts import Placement

PLANES = 24
_RAW, _ENHANCED_RLE = 0, 2
_END_OF_IMAGE = b"\x00\x01\x00"


def encode_image(frames: NDArray[np.bool_], placement: Placement, shape: tuple[int, int], left: int = 0) -> bytes:
    """Header and body of the image whose bit plane ``k`` is ``frames[k]``.

    Parameters
    ----------
    frames : ndarray of bool, shape (n <= 24, height, width)
    placement
        Where the frames lie on the whole array.
    shape, left
        The rows and columns that this controller drives, and the first of those columns.
    """
    cells = np.zeros((frames.shape[1] + 2, frames.shape[2] + 2), np.uint32)
    for first in range(0, len(frames), 8):
        planes = frames[first : first + 8].astype(np.uint8)
        byte = np.einsum("k,kij->ij", (1 << np.arange(len(planes))).astype(np.uint8), planes)
        cells[1:-1, 1:-1] |= byte.astype(np.uint32) << first
    heights = _cell_sizes(placement.top, placement.pitch[0], frames.shape[1], shape[0])
    widths = _cell_sizes(placement.left - left, placement.pitch[1], frames.shape[2], shape[1])
    cells = cells[heights > 0][:, widths > 0]
    heights, widths = heights[heights > 0], widths[widths > 0]

    body, compression = _run_length_code(cells, heights, widths), _ENHANCED_RLE
    row_bytes = 16 * math.ceil(3 * shape[1] / 16)
    if len(body) > shape[0] * row_bytes:
        rows = np.zeros((len(cells), row_bytes), np.uint8)
        rows[:, : 3 * shape[1]] = _pixel_bytes(cells.repeat(widths, axis=1)).reshape(len(cells), -1)
        body, compression = rows.repeat(heights, axis=0).tobytes(), _RAW
    header = struct.pack(
        "<4sHHI8s4xBBB2xB18x", b"Spld", shape[1], shape[0], len(body), b"\xff" * 8, 1, compression, 1, 1
    )
    return header + body


def _cell_sizes(first: int, pitch: int, pixels: int, mirrors: int) -> NDArray[np.intp]:
    """Mirrors in the margin, in each pixel and in the other margin, counting only those in ``range(mirrors)``."""
    edges = np.clip(first + pitch * np.arange(pixels + 1), 0, mirrors)
    return np.diff(edges, prepend=0, append=mirrors).astype(np.intp)


def _pixel_bytes(values: NDArray[np.uint32]) -> NDArray[np.uint8]:
    return values.astype(">u4", order="C")[..., None].view(np.uint8)[..., 1:]


def _choose_runs(cells: NDArray[np.uint32]) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.bool_]]:
    """Cover each row with runs by TI's rule: copy from above if that reaches as far as repeating would.

    Returns each run's first cell and the cell after its last, as flat indices, and whether it copies.
    """
    row_starts = np.arange(0, cells.size, cells.shape[1])
    unlike_above, unlike_next = np.ones((2, *cells.shape), bool)
    unlike_above[1:] = cells[1:] != cells[:-1]
    unlike_next[:, :-1] = cells[:, :-1] != cells[:, 1:]
    copy_end = np.minimum(_next_true(unlike_above), row_starts[:, None] + cells.shape[1]).ravel()
    repeat_end = _next_true(unlike_next).ravel() + 1
    end = np.maximum(copy_end, repeat_end)

    # All rows advance together, one run a step, and each drops out as it reaches the start of the next row.
    unseen = np.ones(cells.size + 1, bool)
    unseen[-1] = False
    front = row_starts
    while front.size:
        unseen[front] = False
        front = end[front]
        front = front[unseen[front]]
    starts = np.flatnonzero(~unseen[:-1])
    return starts, end[starts], copy_end[starts] >= repeat_end[starts]


def _next_true(mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    """For each element, the flat index of the first true one from it onwards, or else the size."""
    places = np.append(np.flatnonzero(mask), mask.size)
    return places.repeat(np.diff(places, prepend=-1))[:-1].reshape(mask.shape)


def _run_length_code(cells: NDArray[np.uint32], heights: NDArray[np.intp], widths: NDArray[np.intp]) -> bytes:
    starts, ends, copies = _choose_runs(cells)
    width = int(widths.sum())
    edges = np.concatenate([[0], np.cumsum(np.tile(widths, len(cells)))])
    counts = edges[ends] - edges[starts]
    row_starts = np.searchsorted(starts, np.arange(len(cells) + 1) * cells.shape[1])

    # Neighbouring repeats of one mirror merge into a literal, whose count stands before its first pixel only.
    single = (counts == 1) & ~copies
    follows = np.zeros(len(starts) + 1, bool)
    follows[1:-1] = single[1:] & single[:-1]
    follows[row_starts] = False
    opens = follows[1:] & ~follows[:-1]
    counts[opens] = np.flatnonzero(follows[:-1] & ~follows[1:]) - np.flatnonzero(opens) + 1

    # Each run fills the slots [00, 01, count low, count high, three pixel bytes] and keeps those that its kind needs.
    slots = np.zeros((len(starts), 7), np.uint8)
    keep = np.empty(slots.shape, bool)
    long = counts > 127
    slots[:, 1] = 1
    slots[:, 2] = counts & 0x7F | long << 7
    slots[:, 3] = counts >> 7
    slots[:, 4:] = _pixel_bytes(cells.ravel()[starts])
    keep[:, 0] = copies | opens
    keep[:, 1] = copies
    keep[:, 2] = ~follows[:-1]
    keep[:, 3] = long
    keep[:, 4:] = ~copies[:, None]

    # A row of cells is coded once; its further rows of mirrors each copy the whole row above.
    code = slots[keep].tobytes()
    row_ends = np.cumsum(np.add.reduceat(keep.ravel(), 7 * row_starts[:-1], dtype=np.int32)).tolist()
    copy_row = bytes([0, 1, width] if width < 128 else [0, 1, width & 0x7F | 0x80, width >> 7])
    rows = zip([0, *row_ends[:-1]], row_ends, heights.tolist(), strict=True)
    return b"".join(code[begin:end] + copy_row * (height - 1) for begin, end, height in rows) + _END_OF_IMAGE
