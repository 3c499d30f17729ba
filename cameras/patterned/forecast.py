"""Predicts the cost of showing blocks of patterns, from a sample of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from codedlight.cameras import Forecast
from codedlight.cameras.camera import bytes_of_a_reading
from codedlight.cameras.patterned.blocks import REFERENCES, Block
from codedlight.cameras.patterned.closing_check import PLAYS, frames_shown_again
from codedlight.cameras.patterned.detector_response import FLASHES
from codedlight.cameras.patterned.inverting import inversion_pays
from codedlight.cameras.patterned.rig import Rig
from codedlight.cameras.patterned.stream import Stream
from codedlight.readings import ReadingTable

_SAMPLED_BLOCKS = 24
_REHEARSED_BLOCKS = 4  # besides the first
_QUICK_TEST_FRAMES = 400
_QUICK_TEST_S = 1.0


def forecast_blocks(rig: Rig, blocks: Sequence[Block], block_count: int, inverts: bool) -> Forecast:
    """The run has `block_count` blocks. Any beyond `blocks` are yet to be chosen, and are taken to be like those.

    The duration counts only uploads and dwells. It serves for drivers that have no emulator to rehearse on.
    """
    sampled = _evenly(blocks, _SAMPLED_BLOCKS)
    scale = _frames(blocks) / _frames(sampled) * block_count / len(blocks)
    tested = len(FLASHES) if rig.stepped else _QUICK_TEST_FRAMES

    def cost(shown: Sequence[Block], plays: int) -> Forecast:
        frames = round(scale * plays * _frames(shown))
        file_bytes = frames * bytes_of_a_reading(rig.detector.reading_shape)
        costs = [rig.upload_cost(block.frames()) for block in shown]
        costs += [rig.modulator.inversion_cost(len(block.pattern)) for block in shown] * (plays - 1)
        sent, upload_s = scale * np.sum(costs, axis=0)
        first = shown[0]
        again = frames_shown_again(len(first.pattern) - REFERENCES, frames - plays * block_count * REFERENCES)
        if again:  # the closing check
            share = (again + REFERENCES) / len(first.pattern)
            sent, upload_s = np.add((sent, upload_s), np.multiply(share, rig.upload_cost(first.frames())))
            again = PLAYS * (again + REFERENCES)
        duration_s = float(upload_s + (frames + again + tested) * rig.pace_s + _QUICK_TEST_S)
        return Forecast(block_count, frames, file_bytes, duration_s, round(sent))

    uploaded = cost(sampled, 1)
    if not (inverts and inversion_pays(rig, blocks)):
        return uploaded
    return replace(cost([block.halved() for block in sampled], 2), longest_s=uploaded.duration_s)


class Rehearsal:
    """A few of a run's blocks, which are played to time all `block_count` of them.

    The first block is often played twice, so it stands only for itself. The time of the others is scaled up by their
    uploads and dwells, which can be worked out for many more blocks than can be played.
    """

    def __init__(self, rig: Rig, blocks: Sequence[Block], block_count: int) -> None:
        self._clock = rig.clock
        self._first = blocks[0]
        self._block_count = block_count
        sampled = _evenly(blocks[1:], _SAMPLED_BLOCKS)
        self._others = _evenly(sampled, _REHEARSED_BLOCKS)
        self._scale = (block_count - 1) / max(len(blocks) - 1, 1)
        if len(self._others) < len(sampled):
            cost_s = {block: rig.upload_cost(block.frames())[1] + len(block.pattern) * rig.pace_s for block in sampled}
            self._scale *= sum(cost_s.values()) / sum(cost_s[block] for block in self._others)
            self._scale *= _frames(blocks[1:]) / _frames(sampled)

    def timed(self, stream: Stream) -> tuple[float, ReadingTable]:
        """Return the seconds that all blocks would take through this `stream`, and the first one's readings."""
        started_s = self._clock.now()
        (first,) = stream.play([self._first])
        first_s = self._clock.now() - started_s
        if not self._others:
            return first_s * self._block_count, first
        started_s = self._clock.now()
        for _ in stream.play(self._others):
            pass
        return first_s + self._scale * (self._clock.now() - started_s), first


def _evenly(blocks: Sequence[Block], most: int) -> list[Block]:
    return [blocks[k] for k in np.linspace(0, len(blocks) - 1, min(len(blocks), most), dtype=int)]


def _frames(blocks: Sequence[Block]) -> int:
    return sum(len(block.pattern) for block in blocks)
