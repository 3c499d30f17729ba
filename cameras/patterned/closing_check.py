"""Shows some of a run's first patterns again after its last block, to find a move that the probes missed."""

import numpy as np

from codedlight.calibration import movement
from codedlight.cameras.patterned.blocks import Block, Masks
from codedlight.cameras.patterned.move_monitor import limits_of, spoiled
from codedlight.cameras.patterned.readout import table_of
from codedlight.cameras.patterned.rig import Rig
from codedlight.errors import CaptureError
from codedlight.readings import ReadingTable, mean_levels

PLAYS = 2
_MOST_FRAMES = 192
_FEWEST_FRAMES = 24
LARGEST_SHARE = 1 / 8  # of the run's frames, in all plays together


def frames_shown_again(first_pass: int, run: int) -> int:
    """Return how many frames the check shows, given those of the first block's first pass and of the whole run."""
    count = min(first_pass, _MOST_FRAMES, int(LARGEST_SHARE * run / PLAYS))
    return count if count >= _FEWEST_FRAMES else 0


def check_unmoved(rig: Rig, masks: Masks, first: ReadingTable, blocks: int, looks: movement.Looks) -> None:
    """Record a finding if patterns of the `first` of so many `blocks` now read differently.

    `looks` are those of that block's colour.
    """
    rows = np.flatnonzero((first.pattern >= 0) & (first.inverted == 0))
    count = frames_shown_again(len(rows), blocks * int(np.sum(first.pattern >= 0)))
    if not count:
        return
    rows = rows[-count:]  # the later ones are the finer
    block = Block(masks, first.pattern[rows], int(first.channel[0]), pairs=False, flips=first.sign[rows] < 0)
    try:
        rig.load(rig.prepare(block.frames()), block.channel)
        plays = [rig.corrected(table_of(rig.play_until_sound()), block.channel) for _ in range(PLAYS)]
    except CaptureError:  # a fault that comes after the last block does the run no harm
        return
    shown = np.roll(block.pattern, rig.response.lag) >= 0
    then = mean_levels(rig.corrected(first, block.channel))[rows]
    now = np.array([mean_levels(play)[shown] for play in plays])
    if movement.reads_differently(then, now, looks, limits_of(rig.binding(), rig.step, rig.detector.reading_shape)):
        rig.record(spoiled("The first patterns read differently at the end of the run, so the sample has moved."))
