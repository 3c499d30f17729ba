"""Weighs inverting a block of pairs against uploading its complements."""

from collections.abc import Sequence

import numpy as np

from codedlight.cameras.patterned.blocks import Block
from codedlight.cameras.patterned.rig import Rig

_SAMPLED_BLOCKS = 4
_LEAST_GAIN = 0.01  # of the time; starting the second pass takes up to about that, and is not counted


def inversion_pays(rig: Rig, blocks: Sequence[Block]) -> bool:
    """Whether the rig can invert these blocks, and is faster that way. Touches no device.

    Inverting halves the images of an upload. But the references are shown twice, and the command itself takes time.
    """
    if not (rig.can_invert and blocks[0].pairs):
        return False
    count = min(len(blocks), _SAMPLED_BLOCKS)
    middles = ((np.arange(count) + 0.5) * len(blocks) / count).astype(int)
    uploaded_s, inverted_s = np.sum([_durations_s(rig, blocks[middle]) for middle in middles], axis=0)
    return bool(inverted_s < (1 - _LEAST_GAIN) * uploaded_s)


def _durations_s(rig: Rig, block: Block) -> tuple[float, float]:
    """With the complements uploaded, and with the block inverted."""
    whole = block.frames()
    half = block.halved().frames()
    uploaded_s = rig.upload_cost(whole)[1] + len(whole) * rig.pace_s
    inverted_s = rig.upload_cost(half)[1] + rig.modulator.inversion_cost(len(half))[1] + 2 * len(half) * rig.pace_s
    return uploaded_s, inverted_s
