"""Sums the frames of a binary sensor along the scene's motion, as in quanta burst photography (Ma et al. 2020).

The frames are summed in a few blocks, the even ones apart from the odd ones. The even frames give the motion. It is
used only where it makes the blocks of the odd frames more alike, so a still scene is summed as it was recorded.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from codedlight.reconstruction.blur import blurred
from codedlight.reconstruction.film.motion import fitted_flow, sampling_grid, warped
from codedlight.reconstruction.operators import Jots
from codedlight.reconstruction.operators.jot_counts import Counts

_MOST_BLOCKS = 32
_FEWEST_BLOCKS = 4
_MOST_VALUES = 1 << 25  # in all the blocks
_FEWEST_FRAMES = 4  # in a block
_ONES_IN_A_CELL = 40  # of a block's even frames, for which its noise is about a sixth
_FEWEST_CELLS = 8  # on a side
_JUDGED = (3.0, 3.0)  # sigma in cells
_CLEAR = 0.8  # the scatter of aligned blocks, against that of the blocks as recorded
_UNEXPLAINED = 0.15  # the same beyond the noise. A shift also mimics some of a change in the lighting, but not all
_STANDARD_ERRORS = 6


class BlockSums:
    """One pass over so many `frames`, which come in `pieces`. `ones_in` sums some of them to this `shape`.

    The blocks are kept only if it `follows_motion`.

    Attributes
    ----------
    plain : Counts
        The frames as they were recorded.
    """

    def __init__(
        self,
        pieces: Iterable[NDArray[Any]],
        frames: int,
        ones_in: Callable[[NDArray[Any]], NDArray[np.int64]],
        shape: tuple[int, int],
        follows_motion: bool = True,
    ) -> None:
        count = min(_MOST_BLOCKS, frames // _FEWEST_FRAMES, _MOST_VALUES // (2 * math.prod(shape)))
        self._sums: Tensor | None = None
        if count < _FEWEST_BLOCKS or not follows_motion:
            self.plain = Counts(sum(map(ones_in, pieces)), frames)
            return
        edges = np.linspace(0, frames, count + 1).round().astype(int)
        sums = np.zeros((2, count, *shape), np.int32)
        shown = np.zeros((2, count, 1, 1), np.float32)
        first = 0
        for piece in pieces:
            for block, part in enumerate(np.split(piece, (edges[1:-1] - first).clip(0))):
                before = int(shown[:, block].sum())
                for half in range(min(2, len(part))):
                    sums[(before + half) % 2, block] += ones_in(part[half::2])
                    shown[(before + half) % 2, block] += len(part[half::2])
            first += len(piece)
        self.plain = Counts(sums.sum((0, 1), np.int64), frames)
        self._sums = torch.from_numpy(sums)
        self._shown = torch.from_numpy(shown)

    def aligned(self, operator: Jots) -> Counts:
        """Return the counts of the scene as it stood halfway through the frames. Only usable jots are followed."""
        if self._sums is None:
            return self.plain
        period = _period(operator)
        flow = _motion(self._sums, self._shown, operator, period)
        if flow is None:
            return self.plain
        ones = _along(self._sums.sum(0), flow, operator, period)
        return Counts(ones.numpy(), self.plain.frames, aligned=True)


def _motion(sums: Tensor, shown: Tensor, operator: Jots, period: int) -> Tensor | None:
    """Return each block's flow from the middle one, in jots on a coarse grid, or None if nothing moves."""
    fired = float(sums.sum(dtype=torch.int64) / shown.sum()) / operator.usable.numel()
    rarer = max(min(fired, 1 - fired) * float(shown.min()), 1e-9)
    side = period * math.ceil(math.sqrt(_ONES_IN_A_CELL / rarer) / period)
    if min(operator.reading_shape) < side * _FEWEST_CELLS:
        return None
    usable = operator.usable.float()[None, None]
    even, odd = (
        avg_pool2d((half / frames)[:, None] * usable, side) / avg_pool2d(usable, side).clamp_min(1e-6)
        for half, frames in zip(sums, shown, strict=True)
    )
    even, odd = (each / each.mean((2, 3), keepdim=True).clamp_min(1e-9) for each in (even, odd))  # flicker is no motion
    changes = (even - even.mean(0)) * (odd - odd.mean(0))
    if blurred(changes.mean(0, keepdim=True), _JUDGED).max() < _STANDARD_ERRORS * _chance(changes):
        return None
    flow = _flow_from_the_middle(even)
    still, aligned = (_scatter(odd, each) for each in (0 * flow, flow))
    noise = _scatter(odd - even, 0 * flow) / 2
    moves = (aligned < _CLEAR * still) & (aligned - noise < _UNEXPLAINED * (still - noise))
    if not moves.any():
        return None
    near = (blurred(moves.float(), _JUDGED) > 0.1) & (aligned < still)
    return flow * near * side


def _chance(changes: Tensor) -> Tensor:
    """The standard error of the mean of these products, over the blocks and a window, where they are largest."""
    cells = 4 * math.pi * math.prod(_JUDGED)
    return (blurred(changes.square().mean(0, keepdim=True), _JUDGED).max() / (len(changes) * cells)).sqrt()


def _flow_from_the_middle(blocks: Tensor) -> Tensor:
    """Follow the motion outwards block by block, then match every block to the mean of them all."""
    middle = len(blocks) // 2
    flow = blocks.new_zeros(len(blocks), 2, *blocks.shape[2:])
    steps = fitted_flow(blocks[:-1], blocks[1:])
    steps = blurred(steps.flatten(1)[None, None], (2.0, 0.0)).view_as(steps)
    for block in range(middle, len(blocks) - 1):
        flow[block + 1] = flow[block] + warped(steps[[block]], sampling_grid(flow[[block]]), "bilinear")[0]
    for block in range(middle, 0, -1):
        flow[block - 1] = flow[block] - warped(steps[[block - 1]], sampling_grid(flow[[block]]), "bilinear")[0]
    for _ in range(3):
        mean = warped(blocks, sampling_grid(flow), "bilinear").mean(0, keepdim=True)
        flow = fitted_flow(mean.expand_as(blocks), blocks, flow)
    return flow


def _scatter(blocks: Tensor, flow: Tensor) -> Tensor:
    """The local variance among the aligned blocks. They are blurred first, so that interpolation adds no smoothness."""
    aligned = warped(blurred(blocks, (0.8, 0.8)), sampling_grid(flow))
    return blurred(aligned.var(0, keepdim=True), _JUDGED)


def _period(operator: Jots) -> int:
    """The least shift, in jots, after which nearly every jot meets one of its own threshold."""
    thresholds = operator.thresholds
    for shift in range(1, min(thresholds.shape) // _FEWEST_CELLS + 1):
        down, across = thresholds[shift:] == thresholds[:-shift], thresholds[:, shift:] == thresholds[:, :-shift]
        if min(down.float().mean(), across.float().mean()) > 0.95:
            return shift
    return min(thresholds.shape)


def _along(blocks: Tensor, flow: Tensor, operator: Jots, period: int) -> Tensor:
    """Give each jot the counts of the jot that saw its part of the scene. Whole counts keep their statistics."""
    rows, columns = operator.reading_shape
    thresholds = operator.thresholds.flatten()
    own = torch.arange(rows * columns)
    total = torch.zeros(rows * columns, dtype=torch.int64)
    for block, coarse in zip(blocks, flow.split(1), strict=True):
        across, down = period * (interpolate(coarse, (rows, columns), mode="bilinear")[0] / period).round().long()
        row = (torch.arange(rows)[:, None] + down).clamp(0, rows - 1)
        column = (torch.arange(columns) + across).clamp(0, columns - 1)
        source = (row * columns + column).flatten()
        is_alike = operator.usable.flatten()[source] & (thresholds[source] == thresholds)
        total += block.flatten()[source.where(is_alike, own)]
    return total.view(rows, columns)
