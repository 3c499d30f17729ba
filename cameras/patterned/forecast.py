"""Predicts the cost of showing blocks of patterns, from a sample of them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from codedlight.cameras import Forecast
from codedlight.cameras.patterned.blocks import REFERENCES, Block
from codedlight.cameras.patterned.closing_check import PLAYS, frames_shown_again
from codedlight.cameras.patterned.detector_response import FLASHES
from codedlight.cameras.patterned.inverting import inversion_pays
from codedlight.cameras.patterned.rig import Rig

_SAMPLED_BLOCKS = 24
_BYTES_BESIDE_A_READING = 20  # its pattern, sign, channel, pass, time and block
_QUICK_TEST_FRAMES = 400
_QUICK_TEST_S = 1.0


def forecast_blocks(rig: Rig, blocks: Sequence[Block], block_count: int, inverts: bool) -> Forecast:
    """The run has `block_count` blocks. Any beyond `blocks` are yet to be chosen, and are taken to be like those."""
    sampled = [blocks[k] for k in np.linspace(0, len(blocks) - 1, min(len(blocks), _SAMPLED_BLOCKS), dtype=int)]
    scale = _frames(blocks) / _frames(sampled) * block_count / len(blocks)
    tested = len(FLASHES) if rig.stepped else _QUICK_TEST_FRAMES

    def cost(shown: Sequence[Block], plays: int) -> Forecast:
        frames = round(scale * plays * _frames(shown))
        file_bytes = frames * (8 * math.prod(rig.detector.reading_shape) + _BYTES_BESIDE_A_READING)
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


def _frames(blocks: Sequence[Block]) -> int:
    return sum(len(block.pattern) for block in blocks)
