"""Tests whether the sample has moved: after every try of a block, and in the blocks that a run holds."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from codedlight.calibration import movement
from codedlight.calibration.corrections.references import blocks_by_colour, resolution
from codedlight.calibration.detector import Memory
from codedlight.calibration.movement import Looks, Move, Resolution
from codedlight.cameras.patterned.settings import PatternedMetadata
from codedlight.errors import MovedError
from codedlight.findings import Finding
from codedlight.formats import Header
from codedlight.readings import PROBES, ReadingTable


class MoveMonitor:
    """Keeps the probes of every block and every try of a capture, as one series for each colour.

    A try that is taken again stays in the series, so a retry adds evidence. It is dropped only if the next try
    contradicts it, as after a spike in a probe.

    Parameters
    ----------
    noise : float
        Of a reading, as the quick test saw it.
    passes : int
        How many colours are taken in turn.
    """

    def __init__(self, noise: float, limits: Resolution, passes: int) -> None:
        self._noise = noise
        self._limits = limits
        self._passes = passes
        self._accepted: dict[int, list[Looks]] = {colour: [] for colour in range(passes)}
        self._blocks = 0
        self._tries: list[tuple[ReadingTable, Looks]] = []  # of the block in hand

    @property
    def confirmed(self) -> bool:
        """Whether the latest try agrees with the one before."""
        return len(self._tries) > 1

    def looks(self, colour: int) -> Looks:
        """Return the series of a colour that has a block."""
        return Looks.joined(self._accepted[colour])

    def require_in_place(self, table: ReadingTable) -> None:
        """Add a try of the next block. Raise `MovedError` if the series then shows a move."""
        accepted = self._accepted[table.channel[0]]
        if accepted:
            accepted[:] = [Looks.joined(accepted)]  # so that a long run does not join all its blocks for each test
        self._tries.append((table, Looks.of(table, self._blocks)))
        tries = Looks.joined(looks for _, looks in self._tries)
        series = Looks.joined([*accepted, tries])
        noise = movement.noise_of(series, self._noise)
        if self.confirmed and movement.find_move(tries, noise, self._limits):
            del self._tries[:-1]
            series = Looks.joined([*accepted, self._tries[0][1]])
        move = movement.find_move(series, noise, self._limits, movement.spent(len(series)) / self._passes)
        if move:
            raise _error(move, self._blocks)

    def accept(self, table: ReadingTable) -> None:
        """Add a block that is stored, with the other tries that agree with it."""
        tried = any(table is each for each, _ in self._tries)
        new = [looks for _, looks in self._tries] if tried else [Looks.of(table, self._blocks)]
        self._accepted[table.channel[0]] += new
        self._tries.clear()
        self._blocks += 1


def limits_of(setup: Mapping[str, Any], step: float, reading_shape: tuple[int, ...]) -> Resolution:
    """`setup` is the binding of a rig, as a run stores it."""
    return Resolution(step, setup["timing"]["samples"], math.prod(reading_shape), max(setup["region"]["size"]))


def stored_move(header: Header, blocks: Iterable[ReadingTable]) -> Move | None:
    """Test the raw blocks of a capture, which are in order within each colour, and return the earliest move.

    This test is made once, so it finds smaller moves than the many tests during a capture can.
    """
    assert header.setup is not None
    arrays = header.calibration.arrays if header.calibration else {}
    memory = Memory.stored_in(arrays)
    metadata = PatternedMetadata.of(header)
    step = resolution(metadata.full_scale, metadata.step)
    colours: dict[int, list[Looks]] = {}
    for block in blocks:
        if memory and memory.carry_over.any():
            block = replace(block, readings=memory.undone(block.readings))
        colours.setdefault(int(block.channel[0]), []).append(Looks.of(block, int(block.block[0])))
        limits = limits_of(header.setup, step, block.readings.shape[1:])
    moves = []
    for parts in colours.values():
        looks = Looks.joined(parts)
        known = None
        if metadata.counting:  # its dark references have hardly any noise, and so tell nothing of that of the probes
            known = float(metadata.counting.noise(np.abs(looks.light).mean())) / math.sqrt(limits.pixels)
        noise = movement.noise_of(looks, known)
        moves.append(movement.find_move(looks, noise, limits, movement.FALSE_ALARMS / len(colours)))
    return min(filter(None, moves), key=lambda move: move.first_displaced, default=None)


def move_findings(header: Header, table: ReadingTable) -> tuple[Finding, ...]:
    """Say so if the raw `table` of a run holds blocks that show the sample in different places."""
    if header.setup is None or not (table.pattern == PROBES[0]).any():
        return ()
    if any(finding.code == MovedError.code for finding in header.findings):  # the capture has said so
        return ()
    spans = [span for colour in blocks_by_colour(table).values() for span in colour]
    move = stored_move(header, (table[span] for span in spans))
    if move is None:
        return ()
    displaced = sum(table.block[span.start] >= move.first_displaced for span in spans)
    return (spoiled(f"{_shifted(move)}. Up to {displaced} of the {len(spans)} blocks show it in its new place."),)


def spoiled(seen: str) -> Finding:
    """The finding of a run that holds blocks of a sample in two places."""
    return Finding(MovedError.code, "doubtful", seen, "The image may be doubled; fasten the sample, and take it again.")


def _shifted(move: Move) -> str:
    return f"{100 * move.share:.2g}% of the light has shifted across the field, so the sample has moved"


def _error(move: Move, stored: int) -> MovedError:
    displaced = stored - move.first_displaced
    if not move.first_displaced:
        error = MovedError(f"{_shifted(move)} during the first block", "fasten it, and start again")
    elif displaced > 0:
        seen = f"{_shifted(move)}. The last {displaced} of {stored} blocks are set aside, to be taken again"
        error = MovedError(seen, "put it back and resume, or start a new run")
    else:
        error = MovedError(_shifted(move), "put it back and resume, or start a new run")
    error.first_displaced = move.first_displaced
    return error
