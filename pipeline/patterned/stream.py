"""Plays blocks one after another, judges each by its references and pairs, and takes it again if it is faulty."""

import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from codedlight.errors import CaptureError, DeviceError, TriggerError
from codedlight.pipeline.acquisition.calibration_steps import joined
from codedlight.pipeline.patterned import inversion
from codedlight.pipeline.patterned.pacing import Clipped
from codedlight.pipeline.patterned.references import References, Unsteady, Watch, trace
from codedlight.pipeline.patterned.rig import Rig
from codedlight.pipeline.patterned.schedule import Block
from codedlight.pipeline.storage.journal import Arrays

_REMARKABLE = 0.02  # of the light: an unpaired reading this far from the usual is signal or a spike
_MOST_CREDIT = 3
_SLOW = 0.01  # the carry-over past which a pass does not start afresh


@dataclass
class _Prepared:
    """A block, what is uploaded for it, and the modulator's form of that."""

    block: Block
    shown: Block
    encoded: object


class Stream:
    """Turns blocks into columns of raw readings.

    Parameters
    ----------
    earlier
        The columns of blocks that an earlier attempt took, oldest first. The bench must still be as they show it.
    invert : bool
        Let the modulator invert a block of pairs, for as long as the readings confirm that nothing is lost by it.
    """

    def __init__(self, rig: Rig, earlier: Iterable[Arrays] = (), invert: bool = False) -> None:
        self._rig, self._epoch = rig, time.time() - rig.clock.now()
        carry_over = float(rig.memory.carry_over.max()) if rig.memory else 0.0
        # How many more blocks may fail to invert before it is given up. Each that succeeds earns some credit.
        self._credit = int(invert and rig.can_invert and carry_over < _SLOW)
        habits = rig.habits
        dithered = habits.noise * np.sqrt(rig.timing.samples) > 0.6 * rig.step  # so that the ADC's steps average out
        step, lights = rig.step / (4 if dithered else 1), {habits.channel: abs(habits.light)}
        self._watches = [Watch(habits.noise, step, 0.2 * carry_over, lights.get(k, 0)) for k in range(rig.passes)]
        for columns in earlier:
            self._watches[columns["channel"][0]].accept(inversion.folded(self._corrected(columns)))

    def play(self, blocks: Sequence[Block], repeats: int = 1) -> Iterator[Arrays]:
        """Yield the columns of each block, `repeats` times over, preparing the next block while this one plays."""
        with ThreadPoolExecutor(1) as worker:
            coming = worker.submit(self._prepare, blocks[0], self._credit > 0)
            for place in range(1, len(blocks) + 1):
                prepared = coming.result()
                if place < len(blocks):
                    coming = worker.submit(self._prepare, blocks[place], self._credit > 0)
                if prepared.shown is not prepared.block:
                    if self._credit > 0 and (columns := self._inverted(prepared)):
                        self._credit = _MOST_CREDIT
                        yield columns
                        continue
                    self._credit, prepared = self._credit - 1, self._prepare(prepared.block, False)
                self._rig.load(prepared.encoded, prepared.block.channel)
                for _ in range(repeats):
                    yield self._uploaded(prepared)

    def _prepare(self, block: Block, invert: bool) -> _Prepared:
        shown = block.halved() if invert and block.pairs else block
        return _Prepared(block, shown, self._rig.prepare(shown.frames()))

    def _uploaded(self, prepared: _Prepared) -> Arrays:
        """Return the first sound try, or else the least faulty one that can be used."""
        block, rig = prepared.block, self._rig
        watch, usable, failures = self._watches[block.channel], [], list[CaptureError]()
        for attempt in range(rig.timing.retries + 1):
            if attempt > 1:  # replaying did not help, so the upload may be at fault
                rig.load(prepared.encoded, block.channel)
            try:
                columns = self._once(block)
                corrected = self._corrected(columns)
                doubts = watch.doubts(corrected, block.pairs)
                if not block.pairs and not rig.stepped:
                    self._require_repeatable(block, corrected)
            except (TriggerError, Clipped, Unsteady) as failure:
                failures.append(failure)
                continue
            usable.append((doubts, attempt, columns, corrected))
            if not doubts:
                break
        if not usable:
            raise failures[-1]
        doubts, attempt, columns, corrected = min(usable, key=lambda each: (each[0], -each[1]))
        if attempt and (failures or not doubts):
            self._note_retake(failures[0] if failures else None)
        watch.accept(corrected)
        return columns

    def _inverted(self, prepared: _Prepared) -> Arrays | None:
        """Return both passes, or None if the complements had better be uploaded."""
        rig, watch, disturbed = self._rig, self._watches[prepared.block.channel], False
        rig.load(prepared.encoded, prepared.block.channel)
        for _ in range(min(2, rig.timing.retries + 1)):
            try:
                straight = self._once(prepared.shown)
                watch.doubts(self._corrected(straight), pairs=False)
                if not (flipped := self._flipped(prepared.shown)):
                    return None
            except (TriggerError, Clipped, Unsteady) as failure:
                self._note_retake(failure)
                continue
            columns = joined([straight, flipped])
            corrected = self._corrected(columns)
            try:
                doubts = watch.doubts(ordinary := inversion.folded(corrected), pairs=True)
            except Unsteady:
                doubts = 1
            if not doubts and not inversion.objection(corrected, watch.slack):
                if disturbed:
                    self._note_retake(None)
                watch.accept(ordinary)
                return columns
            disturbed = doubts > 0
        return None

    def _flipped(self, block: Block) -> Arrays | None:
        try:
            self._rig.modulator.invert(True)
        except DeviceError:  # the firmware may refuse; a lost device shows again at the next upload
            return None
        try:
            columns = self._once(block)
        except Clipped:  # the border's light comes on top
            return None
        finally:
            self._rig.modulator.invert(False)
        return columns | {"sign": -columns["sign"], "inverted": 1 - columns["inverted"]}

    def _once(self, block: Block) -> Arrays:
        """Late readings stay as they came, and the patterns' numbers move to meet them."""
        started, lag, count = self._epoch + self._rig.clock.now(), self._rig.habits.lag, len(block.pattern)
        readings = self._rig.play()
        return {
            "readings": readings.values,
            "pattern": np.roll(block.pattern, lag),
            "sign": np.roll(block.sign, lag),
            "channel": np.full(count, block.channel, np.int16),
            "inverted": np.zeros(count, np.int8),
            "times_s": started + readings.times_s,
        }

    def _corrected(self, columns: Arrays) -> Arrays:
        readings, memory = self._rig.upright(columns["readings"]), self._rig.memory
        return columns | {"readings": memory.undone(readings) if memory and memory.carry_over.any() else readings}

    def _require_repeatable(self, block: Block, columns: Arrays) -> None:
        """Without pairs only a repeat tells a large coefficient from a spike, or shows a slip in unstamped readings."""
        shown, references = columns["pattern"] >= 0, References.of(columns["pattern"], columns["readings"])
        levels, light = trace(columns["readings"])[shown], float(references.light.max())
        stamped = self._rig.detector.stamps_readings
        if stamped and np.abs(levels - np.median(levels)).max() <= _REMARKABLE * light:
            return
        changes = trace(self._corrected(self._once(block))["readings"])[shown] - levels
        change = np.abs(changes - np.median(changes)).max()
        slipped = (
            not stamped
            and len(changes) > 8
            and np.diff(changes).std() > 3 * self._rig.habits.noise + 2 * self._rig.step
        )
        if slipped or change > _REMARKABLE / 2 * light + 12 * self._rig.habits.noise + 2 * self._rig.step:
            raise Unsteady(
                f"A pattern read {change:.3g} counts more or less when it was shown again, so the light or the signal "
                "is disturbed; run `codedlight check`."
            )

    def _note_retake(self, failure: CaptureError | None) -> None:
        cause = (
            str(failure).partition(";")[0].partition(", so")[0]
            if failure
            else "a dropout, a spike or a step in the light"
        )
        self._rig.note(f"A block was taken again ({cause[0].lower()}{cause[1:]}).")
