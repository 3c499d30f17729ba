"""Plays a film's loads again and again, and turns their readings into frames."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from codedlight.cameras import Forecast
from codedlight.cameras.camera import bytes_of_a_reading
from codedlight.cameras.patterned.film_monitor import FilmMonitor
from codedlight.cameras.patterned.film_reel import Load, Reel
from codedlight.cameras.patterned.rig import Rig
from codedlight.cameras.patterned.stream import played
from codedlight.errors import CaptureError, ClippingError, TriggerError, UnsteadyError
from codedlight.findings import Finding
from codedlight.readings import ReadingTable

Frame = list[ReadingTable]
"""The raw readings of each of its blocks."""
_FRAME_NUMBER_BYTES = 4


class Filming:
    """A moment cannot be taken again. So faulty frames are left out, and the film goes on after a gap in its times.

    Parameters
    ----------
    clock_zero_s : float
        The time of day at which the rig's clock read zero.
    interval_s : float
        The least time from the start of one frame to that of the next.
    """

    def __init__(self, rig: Rig, reel: Reel, monitor: FilmMonitor, clock_zero_s: float, interval_s: float) -> None:
        self._rig = rig
        self._reel = reel
        self._monitor = monitor
        self._clock_zero_s = clock_zero_s
        self._interval_s = interval_s
        self._due_s = -math.inf
        self._loaded: Load | None = None
        self._gap: CaptureError | None = None  # why frames were lost since the last sound one

    def follow(self, earlier: ReadingTable) -> None:
        """Go on after a frame that is stored."""
        blocks = [earlier[earlier.block == block] for block in np.unique(earlier.block)]
        self._monitor.accept(blocks, int(earlier.repetition[0]))
        self._due_s = earlier.times_s[0] - self._clock_zero_s + self._interval_s

    def frames(self, first: int, stop: int) -> Iterator[ReadingTable]:
        """Yield the frames with these numbers."""
        number = first
        for take in itertools.cycle(self._reel.takes(first, stop - first)):
            for frame in self._sound_frames(take):
                if isinstance(frame, CaptureError):
                    self._gap = self._gap or frame
                    continue
                self._record_gap(number)
                self._monitor.accept(frame, number)
                yield _joined(frame, number)
                number += 1
                if number == stop:
                    return
                self._monitor.require_light(float(frame[0].times_s[0]))

    def rehearse(self, frames: int) -> float:
        """Return the seconds that so many frames would take, from two plays."""
        clock = self._rig.clock
        takes = self._reel.takes(0, frames)
        started_s = clock.now()
        plays = frames / len(self._play(takes[0]))
        first_s = clock.now() - started_s
        if len(takes) > 1:  # each is uploaded in its turn
            self._loaded = None
        else:
            plays = math.ceil(plays)
        self._play(takes[0])
        return first_s + (plays - 1) * (clock.now() - started_s - first_s)

    def _sound_frames(self, take: Sequence[Load]) -> list[Frame | CaptureError]:
        """Play until some frame is sound. The fault of any other frame stands in its place."""
        for attempt in range(self._rig.timing.retries + 1):
            if attempt:
                self._due_s = -math.inf
            if attempt > 1:  # replaying did not help, so the upload may be at fault
                self._loaded = None
            try:
                frames = [self._judged(frame) for frame in self._play(take)]
            except (TriggerError, ClippingError) as error:
                frames = [error]
            failures = [each for each in frames if isinstance(each, CaptureError)]
            if len(failures) < len(frames):
                if 2 * len(failures) >= len(frames):
                    self._loaded = None
                return frames
            self._gap = self._gap or failures[0]
        raise failures[0]

    def _judged(self, frame: Frame) -> Frame | CaptureError:
        try:
            self._monitor.require_sound(frame)
        except UnsteadyError as error:
            return error
        return frame

    def _play(self, take: Sequence[Load]) -> list[Frame]:
        rig = self._rig
        blocks: list[ReadingTable] = []
        for load in take:
            if load is not self._loaded:
                with rig.modulator.whole_memory():
                    rig.load(rig.prepare(load.frames()), load.channel)
                self._loaded = load
            if load is take[0]:
                rig.clock.sleep(max(0.0, self._due_s - rig.clock.now()))
                self._due_s = rig.clock.now() + self._interval_s
            blocks += load.split(played(rig, load.pattern, load.sign, load.channel, self._clock_zero_s))
        each = len(self._reel.frames[0])
        return [blocks[first : first + each] for first in range(0, len(blocks), each)]

    def _record_gap(self, number: int) -> None:
        if self._gap:
            seen = f"{self._gap.seen.removesuffix('.')}. So the film has a gap in its times before frame {number}."
            self._rig.record(Finding("film-gap", "corrected", seen))
        self._gap = None


def _joined(frame: Frame, number: int) -> ReadingTable:
    lengths = [len(block) for block in frame]
    blocks = np.repeat(number * len(frame) + np.arange(len(frame), dtype=np.int32), lengths)
    return replace(ReadingTable.joined(frame), block=blocks, repetition=np.full(len(blocks), number, np.int32))


def forecast_film(rig: Rig, reel: Reel, frames: int, interval_s: float) -> Forecast:
    """The duration counts only uploads, dwells and intervals."""
    takes = reel.takes(0, frames)
    take = takes[0]
    in_a_take = sum(len(load.blocks) for load in take) // len(reel.frames[0])
    readings = sum(len(load.pattern) for load in take) * frames // in_a_take
    uploads = 1 if len(takes) == len(take) == 1 else frames / in_a_take
    with rig.modulator.whole_memory():
        sent, upload_s = uploads * np.sum([rig.upload_cost(load.frames()) for load in take], axis=0)
    duration_s = max(float(upload_s) + readings * rig.pace_s, (frames - 1) * interval_s)
    file_bytes = readings * (bytes_of_a_reading(rig.detector.reading_shape) + _FRAME_NUMBER_BYTES)
    return Forecast(frames * len(reel.frames[0]), readings, file_bytes, duration_s, round(sent))
