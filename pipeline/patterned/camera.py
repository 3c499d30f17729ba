"""What the cameras that read a detector behind binary patterns have in common."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from codedlight.config.load import BenchFile
from codedlight.config.schema import PatternedConfig
from codedlight.patterns import FourierPatterns, HadamardPatterns, NearHadamardPatterns, StoredPatterns
from codedlight.patterns.fourier import dither_cells
from codedlight.pipeline.camera import Camera, Plan
from codedlight.pipeline.hands import Ask
from codedlight.pipeline.hardware.devices import emulator
from codedlight.pipeline.patterned.pattern_choice import Shown, chosen_patterns
from codedlight.pipeline.patterned.rig import Rig, placement_of
from codedlight.pipeline.patterned.schedule import Block, Masks, blocks_of, grouped
from codedlight.pipeline.patterned.stream import Stream
from codedlight.pipeline.patterned.warm_up import wait_for_warm_up
from codedlight.pipeline.storage.calibrations import Calibration
from codedlight.pipeline.storage.journal import Arrays
from codedlight.pipeline.storage.runs import Header

Config = TypeVar("Config", bound=PatternedConfig)


class PatternedCamera(Camera[Config]):
    """Shows a pattern set in blocks, colour by colour."""

    def __init__(self, file: BenchFile, ask: Ask | None, stack: ExitStack) -> None:
        super().__init__(file, ask, stack)
        modulator, detector = self.devices["modulator"], self.devices["detector"]
        self.rig = Rig(modulator, detector, self.config, self.hands, self.clock, self.note)
        self.channels = 1 if self.config.colour == "grey" else 3
        self.patience = self.config.timing

    def reconnect(self) -> None:
        super().reconnect()
        self.rig.attach(self.devices["modulator"], self.devices["detector"])

    @property
    def inverts(self) -> bool:
        """Whether to try showing the complements without uploading them."""
        return False

    @property
    @abstractmethod
    def pattern_shape(self) -> tuple[int, int]:
        """The shape of one pattern of the set."""

    @property
    def dither_pitch(self) -> tuple[int, int]:
        """The rows and columns of mirrors over which a pixel's grey level may be dithered."""
        return self.rig.placement.pitch

    def masks(self, patterns: Shown) -> Masks:
        """How the patterns become frames."""
        return patterns.frames

    def virtual_bench(self, bench: str, flaws: str) -> Any:
        """Build a simulator's bench from the names of its class and of its flaws."""
        simulation, size = self.config.simulation, self.config.region.size
        checked = self.simulated_flaws(flaws)
        scene = emulator("scenes:load_scene")(self.scene_source(), size, 1 if self.config.colour == "grey" else 3)
        placement = placement_of(self.config.region, emulator("bench:ARRAY_SHAPE"))
        return emulator(bench)(scene, checked, simulation.seed, placement, size)

    def binding(self) -> dict[str, Any]:
        return super().binding() | self.rig.binding()

    def plan(self, calibration: Calibration | None) -> Plan:
        patterns = self._patterns()
        signed = isinstance(patterns, HadamardPatterns | NearHadamardPatterns | FourierPatterns)
        meaning = "pairs" if self.config.patterns.pairs else "masks" if signed else "values"
        if meaning == "values" and isinstance(patterns, StoredPatterns):  # its dark pixels weigh 0, not -1
            patterns = StoredPatterns(patterns.frames(slice(None)).astype(np.int8))
        settings = {"meaning": meaning, "passes": self.rig.passes, "full_scale": self.rig.detector.full_scale}
        scene = self.virtual.ground_truth(self.channels) if self.virtual else None
        return Plan(len(self.blocks(patterns)), settings, patterns, scene)

    def capture(self, header: Header, wanted: Sequence[int], taken: Callable[[int], Arrays]) -> Iterator[Arrays]:
        assert isinstance(header.patterns, Shown)
        blocks = self.blocks(header.patterns)
        first = blocks[wanted[0]].channel
        self.quick_test(header, first)
        coming = [blocks[number] for number in wanted]
        wait_for_warm_up(self.rig, first, sum(len(block.pattern) for block in coming))
        colours = [[number for number in range(wanted[0]) if blocks[number].channel == k] for k in range(3)]
        earlier = [taken(numbers[end]) for numbers in colours if numbers for end in (0, -1)]
        yield from Stream(self.rig, earlier, self.inverts).play(coming)

    def quick_test(self, header: Header, channel: int) -> None:
        """Prove the bench before the first block. A coloured sample may be black under one LED, so any may show."""
        self.rig.quick_test(range(3) if self.config.colour == "leds" else [channel])

    def _patterns(self) -> Shown:
        patterns = chosen_patterns(self.config.patterns, self.pattern_shape, self.rig.passes, self.file.folder)
        if isinstance(patterns, FourierPatterns):
            return patterns.dithered(dither_cells(self.dither_pitch))
        return patterns

    def blocks(self, patterns: Shown) -> list[Block]:
        """LEDs take turns block by block, so that an unfinished run has every colour. Filters change only twice."""
        numbers, capacity = grouped(patterns, len(patterns)), self.rig.capacity
        pairs = self.config.patterns.pairs
        flip = isinstance(patterns, HadamardPatterns | NearHadamardPatterns)
        passes = [blocks_of(self.masks(patterns), numbers, capacity, k, pairs, flip) for k in range(self.rig.passes)]
        return list(chain.from_iterable(passes if self.config.colour == "filters" else zip(*passes, strict=True)))
