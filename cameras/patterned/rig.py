"""A modulator and a detector working together: the one place where patterns become readings."""

import math
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.corrections.correction import lag_finding
from codedlight.calibration.corrections.references import resolution
from codedlight.calibration.counting import ENOUGH_PHOTONS
from codedlight.calibration.detector import Memory
from codedlight.cameras.devices import placement_of, with_usual_samples
from codedlight.cameras.patterned.blocks import REFERENCES
from codedlight.cameras.patterned.detector_response import FLASHES, DetectorResponse, response_of, staircase
from codedlight.cameras.patterned.pacing import (
    COLOURS,
    Pacing,
    Stepped,
    Triggered,
    joined_readings,
    reading_s,
    require_unclipped,
    retried,
)
from codedlight.cameras.patterned.readout import TEST_CYCLE, TEST_CYCLE_LIT, Readout, first_channel, table_of
from codedlight.cameras.patterned.settings import PatternedConfig
from codedlight.cameras.patterned.streamed import Streamed, fits_a_frame, streamed_capacity, streamed_timing, streams
from codedlight.config.schema import Timing
from codedlight.drivers.contracts import Clock, Detector, Modulator, Readings
from codedlight.errors import CaptureError, ClippingError, ConfigError, TriggerError
from codedlight.findings import Finding
from codedlight.progress import Progress, quietly
from codedlight.readings import ReadingTable, mean_levels

_STEPPED_BLOCK = 128 + REFERENCES  # stepping is slow, and a block is what a crash loses
_FLASH_PLAYS = 5
_MOST_ROUNDS = 8  # of those plays, for a counter in faint light
_TEST_CYCLES = 8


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
    streamed : bool
        Whether the patterns travel as the planes of video frames.
    capacity : int
        The most frames in a block.
    readout : Readout
        Makes plain readings of a counter's, or of those with a second channel.
    response : DetectorResponse
        What the latest quick test found.
    memory : Memory, optional
        What the detector keeps of earlier patterns, once that has been measured.
    record : callable
        Is given each finding.
    progress : callable
        Is given the frames done and the frames in all of a sequence, wherever that can safely be interrupted.
    """

    def __init__(
        self,
        modulator: Modulator,
        detector: Detector,
        config: PatternedConfig,
        clock: Clock,
        insert_filter: Callable[[str], object],
        record: Callable[[Finding], object],
    ) -> None:
        self.clock = clock
        self.record = record
        self.readout = Readout(config.second_channel)
        self.progress: Progress = quietly
        self.shape = config.region.size
        self.colour = config.colour
        self.placement = placement_of(config.region, modulator.shape)
        self.passes = 3 if self.colour in ("leds", "filters") else 1
        self.streamed = streams(modulator, detector)
        self.stepped = not (self.streamed or (modulator.sends_triggers and detector.takes_triggers))
        self.capacity = _STEPPED_BLOCK if self.stepped else modulator.capacity
        if self.streamed:
            self.capacity = streamed_capacity(modulator, self.shape)
        config.require_fitting(detector)
        self.modulator = modulator
        self.detector = detector
        self.timing = self.timed(config.timing)
        self.readout.counting = config.counting(detector, self.timing.samples)
        self.attach(modulator, detector)
        self.response = DetectorResponse()
        self.memory: Memory | None = None
        self._insert_filter = insert_filter
        self._pairs = config.patterns.pairs
        self._rest_s = 0.0  # after an upload
        self._floored = False  # whether darkness has read zero
        wavelengths = self.detector.channels.wavelengths_nm
        if wavelengths is not None and len(wavelengths) != math.prod(detector.reading_shape):
            raise ConfigError(
                f"The detector has {len(wavelengths)} wavelengths for readings of {detector.reading_shape}",
                "correct its `channels`",
            )
        if self.colour == "leds" and not set(COLOURS) <= set(modulator.leds):
            raise ConfigError("This modulator cannot switch red, green and blue light", "choose `colour: filters`")

    def attach(self, modulator: Modulator, detector: Detector) -> None:
        """Use these devices, which are the same ones opened again."""
        self.modulator = modulator
        self.detector = first_channel(detector) if self.readout.second_channel else detector
        detector.flicker_hz = modulator.refresh_hz
        self._step_probed = detector.measured_step is None
        pacing: Callable[..., Pacing] = Stepped if self.stepped else Triggered
        if self.streamed:
            pacing = partial(Streamed, usual=self.timing, record=self.record)
        self._pace = pacing(
            modulator,
            self.detector,
            self.placement,
            self.shape,
            self.clock,
            lambda *at: self.progress(*at),
            self.readout.counting,
        )

    @property
    def step(self) -> float:
        return resolution(self.detector.full_scale, self.detector.measured_step)

    @property
    def pace_s(self) -> float:
        """The time from one pattern to the next."""
        if isinstance(self._pace, Streamed):
            return self._pace.pace_s
        return reading_s(self.detector, self.timing) + self.modulator.latency_s

    @property
    def middle_channel(self) -> int:
        """Green where colours take turns, else the only channel."""
        return self.passes // 2

    @property
    def carry_over(self) -> float:
        """The largest share of a step in the light that is left in the next reading, or zero if not measured."""
        return float(self.memory.carry_over.max()) if self.memory else 0.0

    def led(self, channel: int) -> str | None:
        """Return the light for this `channel`, where LEDs give the colours."""
        return COLOURS[channel] if self.colour == "leds" else None

    def at_hand(self, channel: int) -> Iterable[int]:
        """Return the colours that can be shown with no change of filter, once `channel` is."""
        return range(self.passes) if self.colour == "leds" else [channel]

    @property
    def can_invert(self) -> bool:
        return self.modulator.inverts and not (self.stepped or self.readout.second_channel)

    def timed(self, timing: Timing) -> Timing:
        """Derive the dwell from the detector, or check the one that is given.

        Under a flickering light, a detector that samples instants takes enough of them to span whole periods.
        """
        if self.streamed:
            return streamed_timing(self.modulator, self.detector, timing)
        timing = with_usual_samples(timing, self.detector, flickers=self.modulator.refresh_hz > 0)
        if self.modulator.refresh_hz and not (self.detector.exposure_s or self.detector.self_paced):
            per_period = 1 / (self.modulator.refresh_hz * self.detector.sample_s)
            periods = max(1, math.ceil((timing.samples - 0.5) / per_period))
            timing = timing.model_copy(update={"samples": round(periods * per_period)})
        shortest = max(self.detector.dwell_for(timing.settle_s, timing.samples), self.modulator.min_dwell_s)
        if timing.dwell_s is not None and timing.dwell_s < shortest:
            raise ConfigError(
                f"`timing.dwell_s` is {timing.dwell_s:g}, but these devices need {shortest:g} s to settle and take "
                f"{timing.samples} samples",
                "raise it, or leave it out",
            )
        return timing.model_copy(update={"dwell_s": timing.dwell_s or shortest})

    def keeps_up(self, timing: Timing) -> bool:
        """Whether a pattern can be shown for as long as this `timing` needs."""
        return not self.streamed or fits_a_frame(self.modulator, self.detector, timing)

    def binding(self) -> dict[str, Any]:
        region = {"size": self.shape, **asdict(self.placement)}
        binding = {"region": region, "timing": self.timing.of_a_reading(), "colour": self.colour}
        return binding | self.readout.described()

    def uniform(self, lit: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Return frames that are all on or all off."""
        return np.broadcast_to(lit[:, None, None], (len(lit), *self.shape))

    def take(self, frames: NDArray[np.bool_], channel: int = 0, timing: Timing | None = None) -> Readings:
        """Show frames and return their readings, allowing for the lag and the polarity that the quick test found."""
        timing = self.timed(timing) if timing else self.timing
        lag = self.response.lag
        room = len(frames) if self.stepped else self.capacity - lag
        parts = []
        for first in range(0, len(frames), room):
            part = frames[first : first + room]
            self.load(self.prepare(np.pad(part, ((0, lag), (0, 0), (0, 0))) if lag else part), channel, timing)
            raw = self.play_until_sound()
            values = self.readout.plain(table_of(raw), channel)
            parts.append(Readings(values[lag:], raw.clipped[lag:], raw.floored[lag:], raw.times_s[lag:]))
        taken = joined_readings(parts)
        return replace(taken, values=self.upright(taken.values))

    def upright(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Turn raw readings over if more light reads less."""
        return self.detector.full_scale - values if self.response.inverted else values

    def corrected(self, raw: ReadingTable, channel: int) -> NDArray[np.float64]:
        """Return the plain readings of a `raw` sequence, with the detector's polarity and its memory undone."""
        values = self.upright(self.readout.plain(raw, channel))
        return self.memory.undone(values) if self.memory and self.memory.carry_over.any() else values

    def corrected_block(self, raw: ReadingTable) -> ReadingTable:
        """Return a `raw` block of one colour with its `corrected` readings."""
        return replace(raw, readings=self.corrected(raw, raw.channel[0]))

    def flash(self, channels: Iterable[int] = (0,)) -> DetectorResponse:
        """Find the detector's response, in the brightest of these colours, and allow for them from now on."""
        found = []
        self._rest_s = 0.0
        for channel in channels:
            second = self._measure_second_channel(channel) if self.readout.second_channel else None
            if not self._step_probed:
                self.take(staircase(self.shape), channel)
            self.load(self.prepare(self.uniform(FLASHES)), channel)
            found.append(replace(self._response(channel), second_channel=second))
        self._step_probed = True
        self.response = max(found, key=lambda response: (response.seen, abs(response.light)))
        self._rest_s = 3 * self.response.disturbed * (self.timing.dwell_s or 0.0)
        return self.response

    def _response(self, channel: int) -> DetectorResponse:
        """Play the loaded flashes. A counter has them again until it has enough photons to show the light."""
        counting = self.readout.plain_counting
        channels = math.prod(self.detector.reading_shape)
        levels = np.empty((0, len(FLASHES)))
        for _ in range(_MOST_ROUNDS):
            plays = [self.play_until_sound() for _ in range(1 if self.stepped else _FLASH_PLAYS)]
            self._floored = self._floored or bool(plays[0].floored.any())
            levels = np.vstack([levels, *(mean_levels(self.readout.plain(table_of(play), channel)) for play in plays)])
            if counting is None:
                return response_of(levels, self.step, channel)
            if levels.sum() * channels >= ENOUGH_PHOTONS * counting.photon:
                break
        assert counting is not None
        shot_noise = float(counting.noise(levels[:, FLASHES].mean())) / math.sqrt(channels)
        return response_of(levels, self.step, channel, shot_noise)

    def _measure_second_channel(self, channel: int) -> Finding:
        cycles = 2 if self.stepped else min(_TEST_CYCLES, self.capacity // len(TEST_CYCLE))
        self.load(self.prepare(self.uniform(np.tile(TEST_CYCLE_LIT, cycles))), channel)
        return self.readout.learn(table_of(self.play_until_sound(), pattern=np.tile(TEST_CYCLE, cycles)), channel)

    def quick_test(self, channels: Iterable[int] = (0,)) -> None:
        """Show that the triggers arrive, that nothing clips, and that the detector sees some colour of `channels`."""
        for finding in self.detector.survey():
            if not finding.sound:
                self.record(finding)
        response = self.flash(channels)
        response.require_usable(self.readout.counting is not None)
        # A counter, and a line sensor's dark pixels, may rightly read 0.
        if self._floored and not (self.detector.channels.is_profile or self.readout.counting):
            self._require_dark_in_range()
        if response.second_channel and not response.second_channel.sound:
            self.record(response.second_channel)
        if response.lag:
            self.record(lag_finding(response.lag))
        if response.disturbed:
            seen = "An upload disturbs the readings that follow it, so each block waited for that transient."
            self.record(Finding("transient", "corrected", seen))

    def _require_dark_in_range(self) -> None:
        """Darkness reads zero. If it lies below zero, two halves of the field add up to less than on and off do."""
        half = np.indices(self.shape).sum(0) % 2 == 0
        frames = np.repeat([half, ~half, np.ones_like(half), np.zeros_like(half)], 6, axis=0)
        levels = mean_levels(self.take(frames, self.response.channel).values).reshape(4, 6)[:, 3:].mean(1)
        harmless = 0.1 if self._pairs else 2e-3  # of the light; a pair's sum rebuilds the few readings that clip
        hidden = levels[2:].sum() - levels[:2].sum()
        if hidden > 4 * self.response.noise + self.step + harmless * levels[2]:
            raise CaptureError(
                f"Darkness lies about {hidden:.3g} counts below the detector's zero, so dim patterns clip",
                "give the amplifier a small positive offset",
                code="clipping",
            )

    def prepare(self, frames: NDArray[np.bool_]) -> object:
        """Touches no device, so a worker thread may call it."""
        return self._pace.prepare(frames)

    def upload_cost(self, frames: NDArray[np.bool_]) -> tuple[int, float]:
        """The bytes and the seconds that it takes to get these frames to the modulator. Touches no device."""
        frames = frames.astype(np.bool_, copy=False)  # grey levels cost a screen no more
        loads = np.split(frames[: 8 * (len(frames) // 8) : len(frames) // 8], 8) if self.stepped else [frames]
        costs = [self.modulator.upload_cost(self.modulator.prepare(load, self._pace.placed(load))) for load in loads]
        sent, seconds = np.sum(costs, axis=0) * len(frames) / sum(map(len, loads))
        return round(sent), float(seconds)

    def load(self, prepared: object, channel: int, timing: Timing | None = None) -> None:
        if self.colour == "filters":
            self._insert_filter(COLOURS[channel])
        self._pace.load(prepared, timing or self.timing, self.led(channel))
        self.clock.sleep(self._rest_s)

    def play(self) -> Readings:
        """Play what is loaded, once, and return the raw readings."""
        self.modulator.get_ready()
        return require_unclipped(self._pace.play(), self.detector, self.response.inverted)

    def play_until_sound(self) -> Readings:
        """Play again if the triggers do not add up or a reading clips. Readings are never padded."""
        return retried(self.play, self.timing.retries, TriggerError, ClippingError)
