"""A modulator and a detector working together: the one place where patterns become readings."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from codedlight.config.schema import PatternedConfig, Region, Timing
from codedlight.drivers.contracts import Clock, Detector, Modulator, Placement, Readings, centred
from codedlight.errors import CaptureError, ConfigError, TriggerError
from codedlight.pipeline.hands import Hands
from codedlight.pipeline.journal import Arrays
from codedlight.pipeline.pacing import COLOURS, Stepped, Triggered, require_unclipped
from codedlight.pipeline.references import require_steady
from codedlight.pipeline.schedule import Block

T = TypeVar("T")
_TRIES = 3
_STEPPED_BLOCK = 137  # 128 patterns between references, as stepping is slow and a block is what a crash loses


def placement_of(region: Region, array_shape: tuple[int, int]) -> Placement:
    """Fill in what the bench file leaves out."""
    corner = (region.top or 0, region.left or 0)
    room = (array_shape[0] - corner[0], array_shape[1] - corner[1])
    middle = centred(region.size, array_shape, region.pitch or centred(region.size, room).pitch)
    top, left = (
        (middle.top if region.top is None else region.top),
        (middle.left if region.left is None else region.left),
    )
    placement = Placement(top, left, middle.pitch)
    placement.region(region.size, array_shape)
    return placement


def retaken(take: Callable[[], T]) -> T:
    """Take a block again if its triggers do not add up. It is never padded."""
    for _ in range(_TRIES - 1):
        try:
            return take()
        except TriggerError:
            continue
    return take()


class Rig:
    """Plays frames and collects one reading for each.

    Attributes
    ----------
    shape : (height, width)
    passes : int
        How many colours are taken in turn.
    timing : Timing
        With the dwell filled in. A screen's latency comes on top of it.
    stepped : bool
        Whether the computer paces the patterns, because one of the devices has no trigger.
    capacity : int
        The most frames in a block.
    """

    def __init__(
        self, modulator: Modulator, detector: Detector, config: PatternedConfig, hands: Hands, clock: Clock
    ) -> None:
        self.modulator, self.detector, self._hands, self._clock = modulator, detector, hands, clock
        self.shape, self.colour = config.region.size, config.colour
        self.placement = placement_of(config.region, modulator.shape)
        self.passes = 3 if self.colour in ("leds", "filters") else 1
        self.stepped = not (modulator.sends_triggers and detector.takes_triggers)
        self.capacity = _STEPPED_BLOCK if self.stepped else modulator.capacity
        self._pace = (Stepped if self.stepped else Triggered)(modulator, detector, self.placement, clock)
        self.timing = self.timed(config.timing)
        self._epoch = time.time() - clock.now()
        if self.colour == "leds" and not set(COLOURS) <= set(modulator.leds):
            raise ConfigError("This modulator cannot switch red, green and blue light; choose `colour: filters`.")

    def timed(self, timing: Timing) -> Timing:
        """Derive the dwell from the detector, or check the one that is given.

        Under a flickering light, a detector that samples instants takes enough of them to span whole periods.
        """
        if self.modulator.refresh_hz and not self.detector.exposure_s:
            per_period = 1 / (self.modulator.refresh_hz * self.detector.sample_s)
            periods = max(1, math.ceil((timing.samples - 0.5) / per_period))
            timing = timing.model_copy(update={"samples": round(periods * per_period)})
        shortest = max(self.detector.dwell_for(timing.settle_s, timing.samples), self.modulator.min_dwell_s)
        if timing.dwell_s is not None and timing.dwell_s < shortest:
            raise ConfigError(
                f"`timing.dwell_s` is {timing.dwell_s:g}, but these devices need {shortest:g} s to settle and take "
                f"{timing.samples} samples; raise it, or leave it out."
            )
        return timing.model_copy(update={"dwell_s": timing.dwell_s or shortest})

    def binding(self) -> dict[str, Any]:
        region = {"size": self.shape, **asdict(self.placement)}
        return {"region": region, "timing": self.timing.model_dump(), "colour": self.colour}

    def take(self, frames: NDArray[np.bool_], channel: int = 0, timing: Timing | None = None) -> Readings:
        """Show one load of frames and return their readings."""
        timing = self.timed(timing) if timing else self.timing
        self._load(self._pace.prepare(frames), channel, timing)
        return retaken(self._play)

    def quick_test(self, channels: Iterable[int] = (0,)) -> None:
        """Show that the triggers arrive, that nothing clips, and that the detector sees some colour of `channels`."""
        lit = np.arange(16 if self.stepped else 32) % 4 >= 2
        frames = np.broadcast_to(lit[:, None, None], (len(lit), *self.shape))
        levels = np.mean([self.take(frames, k).values.reshape(len(lit), -1).mean(1) for k in channels], axis=0)
        off, on = levels[1::4], levels[3::4]
        light, scatter = np.mean(on - off), np.std(on - off, ddof=1)
        if light < -3 * scatter:
            raise CaptureError(
                "The reading falls when the mirrors turn on. Move the detector to the on side of the DMD, or use an "
                "amplifier that does not invert."
            )
        if light <= 1.5 * scatter:
            raise CaptureError(
                f"All mirrors on reads {on.mean():.4g} and all off {off.mean():.4g}, so the detector does not see the "
                "patterns; check the lamp, the lens cap and the alignment."
            )

    def stream(self, blocks: Sequence[Block], before: Arrays | None = None, repeats: int = 1) -> Iterator[Arrays]:
        """Yield the columns of each block, `repeats` times over, preparing the next block while this one plays.

        `before` is an earlier block, whose light the first one of its colour must match.
        """
        last = {} if before is None else {int(before["channel"][0]): before}
        with ThreadPoolExecutor(1) as worker:
            coming = worker.submit(lambda: self._pace.prepare(blocks[0].frames()))
            for place, block in enumerate(blocks, 1):
                prepared = coming.result()
                if place < len(blocks):
                    coming = worker.submit(lambda following: self._pace.prepare(following.frames()), blocks[place])
                self._load(prepared, block.channel, self.timing)
                for _ in range(repeats):
                    last[block.channel] = self._columns(block, last.get(block.channel))
                    yield last[block.channel]

    def _columns(self, block: Block, before: Arrays | None) -> Arrays:
        def take() -> Arrays:
            started = self._epoch + self._clock.now()
            readings = self._play()
            columns: Arrays = {
                "readings": readings.values,
                "pattern": block.pattern,
                "sign": block.sign,
                "channel": np.full(len(block.pattern), block.channel, np.int16),
                "times_s": started + readings.times_s,
            }
            require_steady(columns, before, self.detector.full_scale)
            return columns

        return retaken(take)

    def _load(self, prepared: object, channel: int, timing: Timing) -> None:
        if self.colour == "filters":
            self._hands.insert(COLOURS[channel])
        self._pace.load(prepared, timing, COLOURS[channel] if self.colour == "leds" else None)

    def _play(self) -> Readings:
        return require_unclipped(self._pace.play(), self.detector)
