"""Captures a pattern set in blocks, colour by colour."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.corrections.references import finer_step
from codedlight.cameras import Forecast, Plan
from codedlight.cameras.patterned.adapting import ready_to_show
from codedlight.cameras.patterned.blocks import Block, Masks, patterns_in_a_block, random_half
from codedlight.cameras.patterned.closing_check import check_unmoved
from codedlight.cameras.patterned.film_monitor import FilmMonitor
from codedlight.cameras.patterned.film_reel import Reel, planned
from codedlight.cameras.patterned.filming import Filming, forecast_film
from codedlight.cameras.patterned.forecast import Rehearsal, forecast_blocks
from codedlight.cameras.patterned.inverting import inversion_pays
from codedlight.cameras.patterned.move_monitor import stored_move
from codedlight.cameras.patterned.pacing import COLOURS
from codedlight.cameras.patterned.rig_camera import ConfigT, RigCamera
from codedlight.cameras.patterned.settings import PatternedMetadata, UntilSettings
from codedlight.cameras.patterned.stream import Stream
from codedlight.cameras.patterned.until import (
    EarlyEnd,
    ImageError,
    Stopwatch,
    held_out_patterns,
    patterns_between_decisions,
    shortened,
)
from codedlight.cameras.patterned.warm_up import wait_for_warm_up
from codedlight.cameras.prompter import Ask
from codedlight.config.schema import BenchFile, FilmSettings
from codedlight.drivers.contracts import epoch_of
from codedlight.errors import ConfigError, InputError
from codedlight.formats import Calibration, Header, Metadata
from codedlight.formats.header import Film
from codedlight.patterns import AdaptivePatterns, BlockLimits, PatternSet, Selection, hadamard_patterns
from codedlight.patterns.grey import ScreenPatterns
from codedlight.patterns.own import digest
from codedlight.patterns.strategy import FixedOrder
from codedlight.readings import Meaning, ReadingTable

if TYPE_CHECKING:
    from codedlight.reconstruction.inverse_problem import InverseProblem


class PatternedCamera(RigCamera[ConfigT]):
    """Plans, forecasts and captures a still or a film on its rig."""

    rehearses = True

    def __init__(self, file: BenchFile[ConfigT], ask: Ask | None, stack: ExitStack) -> None:
        super().__init__(file, ask, stack)
        self._early_end: EarlyEnd | None = None
        self._shown: PatternSet | None = None

    @property
    def inverts(self) -> bool:
        """Whether to try showing the complements without uploading them."""
        return False

    @abstractmethod
    def patterns(self) -> PatternSet:
        """Return the set that the bench file asks for, as the mirrors show it."""

    def pose(self, header: Header, table: ReadingTable) -> "InverseProblem":
        """Return the problem of some of the readings of a capture. Only `patterns.until.error` needs it."""
        raise ConfigError("This camera makes no image during a capture", "leave out `patterns.until.error`")

    def masks(self, patterns: PatternSet) -> Masks:
        """How the patterns become frames."""
        return patterns.frames

    def plan(self, calibration: Calibration | None) -> Plan:
        patterns = self.patterns()
        if isinstance(patterns, AdaptivePatterns) and self.config.colour == "filters":
            patterns = patterns.for_each_colour(self.rig.passes)
        self._require_predictable(patterns)
        frame = np.asarray(patterns.frames(np.arange(1)))
        if not isinstance(patterns, ScreenPatterns) and (frame.dtype != np.bool_ or frame.ndim != 3):
            raise InputError(
                f"The set `{patterns.kind}` gives frames of {frame.dtype} {frame.shape}",
                "make them booleans, with the shape (patterns, rows, columns)",
            )
        detector = self.rig.detector
        meaning: Meaning = "masks" if patterns.signed else "values"
        if self.config.patterns.pairs:
            meaning = "pairs"
        metadata = PatternedMetadata(meaning=meaning, passes=self.rig.passes, **self.rig.readout.described())
        if detector.full_scale:
            metadata = metadata.model_copy(update={"full_scale": float(detector.full_scale)})
        if self.file.patterns is not None:
            metadata = metadata.model_copy(update={"patterns_digest": digest(self.file.patterns)})
        if self.film:
            film, patterns = self._planned_film(self.film, patterns)
            return Plan(self.film.frames, metadata, detector.channels, patterns, film=film)
        if self._until != UntilSettings():  # stored, as a resume may measure another pace
            room = patterns_between_decisions(self.rig, self._until, len(patterns), self.config.patterns.pairs)
            metadata = metadata.model_copy(update={"block_patterns": room})
        scene = None
        if self.virtual and detector.channels.kind != "spectral":  # the virtual bench knows only three colours
            scene = self.virtual.ground_truth(self.scene_channels)
        return Plan(patterns.strategy(self._limits(metadata)).block_count, metadata, detector.channels, patterns, scene)

    @property
    def _until(self) -> UntilSettings:
        return self.config.patterns.until or UntilSettings()

    def _require_predictable(self, patterns: PatternSet) -> None:
        if self._until.error and not patterns.starts_coarse:
            raise ConfigError(
                f"The first `{patterns.kind}` patterns say nothing of the rest of the field, so `patterns.until.error` "
                "cannot judge them",
                "choose another `patterns.order`, or `patterns.until.seconds`",
            )
        if self._until.error and self.config.colour == "filters":
            raise ConfigError(
                "`colour: filters` finishes one colour before the next is seen, so `patterns.until.error` cannot judge "
                "the image",
                "use `patterns.until.seconds`",
            )

    def _planned_film(self, settings: FilmSettings, patterns: PatternSet) -> tuple[Film, PatternSet]:
        """Return the film whose frames have as many patterns as these, and the set that they are chosen from."""
        if self._until != UntilSettings():
            raise ConfigError("Every frame of a film has as many patterns as the first", "leave out `patterns.until`")
        if isinstance(patterns, AdaptivePatterns) or not isinstance(patterns.strategy(self._limits()), FixedOrder):
            raise InputError(
                "A film's patterns are fixed before it starts, and these depend on the readings",
                "choose another `patterns.order`, or record separate runs into a folder",
            )
        asked = self.config.patterns
        whole = patterns
        if asked.order in ("zigzag", "scrambled") and asked.file is None and self.file.patterns is None:
            whole = hadamard_patterns((*patterns.shape, self.rig.passes), None, asked.order, asked.seed)
        block = Block(self.masks(patterns), patterns.display_order(), 0, asked.pairs)
        film = planned(self.rig, settings, block, varies=len(whole) > len(patterns))
        if self.virtual:
            film = film.model_copy(update={"clock_zero_s": epoch_of(self.clock)})
        return film, whole if film.cycle > 1 else patterns

    def require_same_patterns(self, header: Header) -> None:
        given = self.file.patterns
        if given is not None and digest(given) != PatternedMetadata.of(header).patterns_digest:
            raise InputError(
                "The run was not started with these patterns", "resume it without `patterns=`, or start a new run"
            )

    def forecast(self, plan: Plan) -> Forecast:
        if plan.film:
            return forecast_film(self.rig, self._reel(plan.film, plan.patterns), plan.blocks, plan.film.interval_s)
        return forecast_blocks(self.rig, self._first_blocks(plan), plan.blocks, self.inverts)

    def shortened(self, forecast: Forecast) -> Forecast:
        return shortened(forecast, self._until, self.rig.passes)

    def _first_blocks(self, run: Plan | Header) -> list[Block]:
        assert run.patterns is not None
        return self._blocks(run.patterns, run.patterns.strategy(self._limits(run.metadata)).next_blocks({}))

    def rehearse(self, header: Header) -> tuple[float, float | None]:
        started_s = self.clock.now()
        if header.film:
            filming = self._ready_to_film(self.completed(header), header.film, {})
            return self.clock.now() - started_s + filming.rehearse(header.blocks), None
        blocks = self._first_blocks(header)
        self._get_ready(self.completed(header), blocks[0], header.blocks)
        around_s = self.clock.now() - started_s
        inverts = self.inverts and inversion_pays(self.rig, blocks)
        stream = Stream(self.rig, (), inverts)
        rehearsal = Rehearsal(self.rig, blocks, header.blocks)
        blocks_s, first = rehearsal.timed(stream)
        started_s = self.clock.now()
        self._check_unmoved(header, stream, first, header.blocks)
        around_s += self.clock.now() - started_s
        self.overhead_s = around_s
        if not inverts:
            return around_s + blocks_s, None
        uploaded_s, _ = rehearsal.timed(Stream(self.rig))
        return around_s + blocks_s, around_s + uploaded_s

    def capture(
        self, header: Header, wanted: Sequence[int], taken: Mapping[int, ReadingTable]
    ) -> Iterator[ReadingTable]:
        assert header.patterns is not None
        if header.film:
            self._early_end = None
            yield from self._ready_to_film(header, header.film, taken).frames(wanted[0], header.blocks)
            return
        metadata = PatternedMetadata.of(header)
        limits = self._limits(metadata)
        strategy = header.patterns.strategy(limits)
        self._shown = header.patterns
        self._stopwatch = Stopwatch(self.clock, metadata.spent_s or 0.0)
        self._early_end = end = EarlyEnd(self._until, header, limits, self._stopwatch)
        end.review(taken)
        stream = None
        while free := header.blocks - len(taken):
            ended = end.reached
            coming = end.owed() if ended else strategy.next_blocks(taken)
            self._shown, coming = ready_to_show(self._shown, coming, taken, metadata)
            blocks = self._blocks(self._shown, coming)
            if not blocks:
                break
            if len(blocks) > free:
                raise _strategy_error(f"chose {len(blocks)} blocks, and its `block_count` leaves room for {free}")
            if stream is None:
                self._get_ready(header, blocks[0], len(wanted))
                stream = Stream(self.rig, (taken[number] for number in range(wanted[0])), self.inverts)
                end.begin(None if ended else self._image_error(header))
                end.review(taken)  # a resume may have enough already
                if end.reached and not ended:
                    continue
            with closing(stream.play(blocks)) as tables:
                for table in tables:
                    yield table
                    end.review(taken)
                    if end.reached and not ended:
                        break
        if self.rig.passes > 1 and len({table.channel[0] for table in taken.values()}) < self.rig.passes:
            raise _strategy_error(f"did not show all of the {self.rig.passes} colours of `limits.passes`")
        if stream is not None:
            self._check_unmoved(self.as_captured(header), stream, self._first_in_view(taken), len(taken))

    def as_captured(self, header: Header) -> Header:
        header = super().as_captured(header)
        if self._early_end is None:
            return header
        if header.patterns is not self._shown:
            header = replace(header, patterns=self._shown)
        return self._early_end.noted_in(header)

    def _image_error(self, header: Header) -> ImageError | None:
        """Read some random patterns, and return the test of an image against them. The run does not keep them."""
        assert header.patterns is not None
        asked = self.config.patterns
        limits = self._limits()
        if self._until.error is None or header.blocks == limits.passes:
            return None
        patterns = held_out_patterns(header.patterns, limits.patterns, asked.seed)
        if patterns is None:
            return None
        from codedlight.reconstruction.prediction import prediction_error  # imports torch

        blocks = self._blocks(patterns, FixedOrder(patterns.display_order(), limits).next_blocks({}))
        played = enumerate(Stream(self.rig).play(blocks))
        table = ReadingTable.joined([replace(each, block=np.full(len(each), k, np.int32)) for k, each in played])
        metadata = header.metadata.model_copy(update={"meaning": "pairs" if asked.pairs else "masks"})
        held_out = self.pose(replace(header, patterns=patterns, metadata=metadata), table)
        return lambda taken: prediction_error(self.pose(self.as_captured(header), taken), held_out)

    def _reel(self, film: Film, patterns: PatternSet | None) -> Reel:
        assert patterns is not None
        return Reel(self.rig, film, patterns, self.masks(patterns), self.config.patterns.pairs)

    def _ready_to_film(self, header: Header, film: Film, taken: Mapping[int, ReadingTable]) -> Filming:
        """The light of a moving sample is never steady, so a film waits for the lamp only if it is told to."""
        earlier = [taken[number] for number in sorted({0, len(taken) - 1})] if taken else []
        if earlier and film.clock_zero_s:  # a new virtual bench starts its clock again
            self.clock.sleep(earlier[-1].times_s.max() - film.clock_zero_s - self.clock.now())
        self._adopt(header.calibration)
        self.quick_test(header, 0)
        wait_for_warm_up(self.rig, 0)
        dark_s = (self.film or FilmSettings(frames=header.blocks)).dark_s
        monitor = FilmMonitor(self.rig, self.config.patterns.pairs, dark_s)
        clock_zero_s = film.clock_zero_s or epoch_of(self.clock)
        filming = Filming(self.rig, self._reel(film, header.patterns), monitor, clock_zero_s, film.interval_s)
        for frame in earlier:
            filming.follow(frame)
        return filming

    def true_frames(self, header: Header, taken: Mapping[int, ReadingTable]) -> NDArray[np.float32] | None:
        """Each is the scene at the middle of its frame."""
        zero_s = header.film and header.film.clock_zero_s
        if not (self.virtual and zero_s) or header.channels.kind == "spectral":
            return None
        times_s = (float(np.median(frame.times_s[frame.pattern >= 0])) - zero_s for frame in taken.values())
        return np.array([self.virtual.ground_truth(self.scene_channels, time_s) for time_s in times_s], np.float32)

    def _get_ready(self, header: Header, first: Block, blocks: int) -> None:
        self._adopt(header.calibration)
        self.quick_test(header, first.channel)
        frames = blocks * len(first.pattern)
        if self._until.seconds:
            frames = min(frames, round(self._until.seconds / self.rig.pace_s))
        with self._stopwatch.paused():
            wait_for_warm_up(self.rig, first.channel, frames)

    def _check_unmoved(self, header: Header, stream: Stream, first: ReadingTable, blocks: int) -> None:
        assert header.patterns is not None
        check_unmoved(self.rig, self.masks(header.patterns), first, blocks, stream.moves.looks(first.channel[0]))

    def _first_in_view(self, taken: Mapping[int, ReadingTable]) -> ReadingTable:
        """Return the first block that can be shown again without a change of filter."""
        if self.config.colour != "filters":
            return taken[min(taken)]
        return next(table for table in taken.values() if COLOURS[table.channel[0]] == self._filter)

    def measured_metadata(self, header: Header) -> Metadata:
        stored = PatternedMetadata.of(header)
        measured: dict[str, object] = {}
        if step := finer_step(stored.step, self.rig.detector.measured_step):
            measured["step"] = step
        if header.film and stored.second_channel == "reference" and not stored.lamp_levels:
            measured["lamp_levels"] = self.rig.readout.learnt_lamp_levels()
        if header.film and not (stored.upright or self.rig.response.inverted):
            measured["upright"] = True
        return stored.model_copy(update=measured) if measured else header.metadata

    def first_displaced(self, header: Header, taken: Mapping[int, ReadingTable]) -> int | None:
        move = stored_move(header, taken.values())
        return move.first_displaced if move else None

    def quick_test(self, header: Header, channel: int) -> None:
        """Prove the bench before the first block. A coloured sample may be black under one LED, so any may show."""
        self.rig.quick_test(self.rig.at_hand(channel))

    def _limits(self, metadata: Metadata | None = None) -> BlockLimits:
        """Blocks are as large as the rig allows, unless the `metadata` of a run makes them smaller."""
        planned = getattr(metadata, "block_patterns", None)
        room = planned or patterns_in_a_block(self.rig.capacity, self.config.patterns.pairs)
        return BlockLimits(room, self.rig.passes, self.config.colour == "filters", self._until != UntilSettings())

    def _blocks(self, patterns: PatternSet, selections: Sequence[Selection]) -> list[Block]:
        pairs = self.config.patterns.pairs
        room = patterns_in_a_block(self.rig.capacity, pairs)
        blocks = [Block(self.masks(patterns), np.asarray(numbers), channel, pairs) for numbers, channel in selections]
        for block in blocks:
            fits = 1 <= block.numbers.size <= room and 0 <= block.channel < self.rig.passes
            if not fits or block.numbers.min() < 0 or block.numbers.max() >= len(patterns):
                raise _strategy_error(
                    f"must choose 1 to {room} of its {len(patterns)} patterns, in a colour that is taken"
                )
        if pairs or not patterns.flips_unpaired:
            return blocks
        flips = np.zeros((self.rig.passes, len(patterns)), np.bool_)
        order = patterns.display_order()
        flips[:, order] = [random_half(order, channel) for channel in range(self.rig.passes)]
        return [replace(block, flips=flips[block.channel, block.numbers]) for block in blocks]


def _strategy_error(fault: str) -> InputError:
    return InputError(f"The pattern set's strategy {fault}", "correct its `next_blocks`")
