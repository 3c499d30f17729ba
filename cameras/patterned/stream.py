"""Plays blocks one after another, judges each by its references and pairs, and takes it again if it is faulty."""

from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.corrections import inversion
from codedlight.calibration.corrections.references import References
from codedlight.cameras.patterned.blocks import Block
from codedlight.cameras.patterned.drift_monitor import DriftMonitor
from codedlight.cameras.patterned.inverting import inversion_pays
from codedlight.cameras.patterned.move_monitor import MoveMonitor, limits_of
from codedlight.cameras.patterned.readout import table_of
from codedlight.cameras.patterned.rig import Rig
from codedlight.drivers.contracts import epoch_of
from codedlight.errors import CaptureError, ClippingError, DeviceError, MovedError, TriggerError, UnsteadyError
from codedlight.findings import Finding
from codedlight.readings import ReadingTable, mean_levels

_REMARKABLE = 0.02  # of the light: an unpaired reading this far from the usual is signal or a spike
_FAILED_INVERSIONS = 3  # in a row, after which complements are uploaded for good
_SLOW = 0.01  # the carry-over past which a pass does not start afresh
_FAULTS = (TriggerError, ClippingError, UnsteadyError)
_DISTURBANCE = "There was a dropout, a spike or a step in the light"


class _Prepared(NamedTuple):
    """A block, what is uploaded for it, and the modulator's form of that."""

    block: Block
    shown: Block
    encoded: object


class _Attempt(NamedTuple):
    number: int
    doubts: int
    raw: ReadingTable
    corrected: ReadingTable


class Stream:
    """Turns blocks into tables of raw readings.

    Parameters
    ----------
    earlier
        The blocks that an earlier attempt took, oldest first. The bench must still be as they show it.
    invert : bool
        Let the modulator invert blocks of pairs where that is faster, while the readings confirm that nothing is lost.
    """

    def __init__(self, rig: Rig, earlier: Iterable[ReadingTable] = (), invert: bool = False) -> None:
        self._rig = rig
        self._epoch = epoch_of(rig.clock)
        self._inversions_left = int(invert and rig.can_invert and rig.carry_over < _SLOW)  # that may still fail
        response = rig.response
        dithered = response.noise * np.sqrt(rig.timing.samples) > 0.6 * rig.step  # so that the ADC's steps average out
        step = rig.step / 4 if dithered else rig.step
        lights = [abs(response.light) if channel == response.channel else 0 for channel in range(rig.passes)]
        self._monitors = [DriftMonitor(response.noise, step, 0.2 * rig.carry_over, light) for light in lights]
        limits = limits_of(rig.binding(), rig.step, rig.detector.reading_shape)
        self.moves = MoveMonitor(response.noise, limits, rig.passes)
        self._retaken: list[str] = []  # why, for the block in hand
        for table in earlier:
            self._accept(self._rig.corrected_block(table))

    def play(self, blocks: Sequence[Block], repeats: int = 1) -> Generator[ReadingTable, None, None]:
        """Yield the readings of each block, `repeats` times over, preparing the next block while this one plays."""
        pays = self._inversions_left > 0 and inversion_pays(self._rig, blocks)
        with ThreadPoolExecutor(1) as worker:
            coming = worker.submit(self._prepare, blocks[0], pays)
            for place in range(1, len(blocks) + 1):
                prepared = coming.result()
                if place < len(blocks):
                    coming = worker.submit(self._prepare, blocks[place], pays and self._inversions_left > 0)
                if prepared.shown is not prepared.block:
                    table = self._inverted(prepared) if self._inversions_left > 0 else None
                    if table is not None:
                        self._inversions_left = _FAILED_INVERSIONS
                        yield table
                        continue
                    self._inversions_left -= 1
                    prepared = self._prepare(prepared.block, invert=False)
                self._rig.load(prepared.encoded, prepared.block.channel)
                for _ in range(repeats):
                    yield self._uploaded(prepared)

    def _prepare(self, block: Block, invert: bool) -> _Prepared:
        shown = block.halved() if invert and block.pairs else block
        return _Prepared(block, shown, self._rig.prepare(shown.frames()))

    def _uploaded(self, prepared: _Prepared) -> ReadingTable:
        """Return the first sound attempt, or else the least faulty one that can be used."""
        block = prepared.block
        monitor = self._monitors[block.channel]
        usable: list[_Attempt] = []
        failures: list[CaptureError] = []
        for number in range(self._rig.timing.retries + 1):
            moved = False
            if number > 1:  # replaying did not help, so the upload may be at fault
                self._rig.load(prepared.encoded, block.channel)
            try:
                raw = self._once(block)
                corrected = self._rig.corrected_block(raw)
                doubts = monitor.doubts(corrected, block.pairs)
                if not block.pairs and not self._rig.stepped:
                    self._require_repeatable(block, raw, corrected)
                self.moves.require_in_place(corrected)
            except _FAULTS as failure:
                failures.append(failure)
                moved = isinstance(failure, MovedError) and self.moves.confirmed
                continue
            usable.append(_Attempt(number, doubts, raw, corrected))
            if not doubts:
                break
        if moved or not usable:
            raise failures[-1]
        best = min(usable, key=lambda attempt: (attempt.doubts, -attempt.number))
        if best.number and (failures or not best.doubts):
            named = failures and not isinstance(failures[0], MovedError)  # the later tries showed no move
            self._retaken.append(failures[0].seen if named else _DISTURBANCE)
        self._accept(best.corrected)
        return best.raw

    def _inverted(self, prepared: _Prepared) -> ReadingTable | None:
        """Return both passes, or None if the complements had better be uploaded."""
        monitor = self._monitors[prepared.block.channel]
        disturbed = False
        self._rig.load(prepared.encoded, prepared.block.channel)
        for _ in range(min(2, self._rig.timing.retries + 1)):
            try:
                straight = self._once(prepared.shown)
                monitor.doubts(self._rig.corrected_block(straight), pairs=False)
                flipped = self._flipped(prepared.shown)
            except _FAULTS as failure:
                self._retaken.append(failure.seen)
                continue
            if flipped is None:
                return None
            raw = ReadingTable.joined([straight, flipped])
            corrected = self._rig.corrected_block(raw)
            try:
                doubts = monitor.doubts(inversion.folded(corrected), pairs=True)
            except UnsteadyError:
                doubts = 1
            if not doubts and not inversion.objection(corrected, monitor.slack):
                try:
                    self.moves.require_in_place(corrected)
                except MovedError:  # the tries with uploaded complements add to the evidence
                    return None
                if disturbed:
                    self._retaken.append(_DISTURBANCE)
                self._accept(corrected)
                return raw
            disturbed = doubts > 0
        return None

    def _flipped(self, block: Block) -> ReadingTable | None:
        try:
            self._rig.modulator.invert(True)
        except DeviceError:  # the firmware may refuse; a lost device shows again at the next upload
            return None
        try:
            table = self._once(block)
        except ClippingError:  # the border's light comes on top
            return None
        finally:
            self._rig.modulator.invert(False)
        return replace(table, sign=-table.sign, inverted=1 - table.inverted)

    def _once(self, block: Block) -> ReadingTable:
        return played(self._rig, block.pattern, block.sign, block.channel, self._epoch)

    def _require_repeatable(self, block: Block, raw: ReadingTable, table: ReadingTable) -> None:
        """Without pairs only a repeat tells a large coefficient from a spike, or shows a slip in unstamped readings.

        A balanced pair needs no repeat for the first, as a large coefficient leaves the sum of its arms as it is.
        """
        rig = self._rig
        shown = table.pattern >= 0
        levels = mean_levels(table.readings)[shown]
        light = References.of(table.pattern, table.readings).light.max()
        stamped = rig.detector.stamps_readings
        both_arms = rig.readout.whole_light(raw, block.channel)
        steady = levels if both_arms is None else both_arms[shown]
        if stamped and np.abs(steady - np.median(steady)).max() <= _REMARKABLE * light:
            return
        changes = mean_levels(self._rig.corrected_block(self._once(block)).readings)[shown] - levels
        change = np.abs(changes - np.median(changes)).max()
        slipped = not stamped and len(changes) > 8 and np.diff(changes).std() > 3 * rig.response.noise + 2 * rig.step
        if slipped or change > _REMARKABLE / 2 * light + 12 * rig.response.noise + 2 * rig.step:
            raise UnsteadyError(
                f"A pattern read {change:.3g} counts more or less when it was shown again",
                "the light or the signal is disturbed, so run `codedlight check`",
            )

    def _accept(self, table: ReadingTable) -> None:
        """A fault counts as corrected only once its block is sound."""
        self._monitors[table.channel[0]].accept(inversion.folded(table))
        self.moves.accept(table)
        for cause in self._retaken:
            self._rig.record(Finding("retaken", "corrected", f"{cause.removesuffix('.')}. The block was taken again."))
        self._retaken.clear()


def played(rig: Rig, pattern: NDArray[np.int32], sign: NDArray[np.int8], channel: int, epoch: float) -> ReadingTable:
    """Play what is loaded. The pattern indices are shifted by the detector's lag, and the readings are unchanged."""
    rig.modulator.get_ready()  # so that its time is not counted as the block's
    started_s = epoch + rig.clock.now()
    readings = rig.play()
    return table_of(
        readings,
        pattern=np.roll(pattern, rig.response.lag),
        sign=np.roll(sign, rig.response.lag),
        channel=np.full(len(readings.values), channel, np.int16),
        inverted=np.zeros(len(readings.values), np.int8),
        times_s=started_s + readings.times_s,
    )
