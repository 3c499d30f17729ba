"""The measurements that calibrate a single-pixel camera on a white target."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration import detector, flat_field
from codedlight.calibration.corrections.coefficients import coefficients
from codedlight.calibration.counting import ENOUGH_PHOTONS
from codedlight.calibration.held_out import ERRORS
from codedlight.calibration.white_reference import WhiteReference, unlit_band_findings
from codedlight.cameras import Steps
from codedlight.cameras.patterned import settling
from codedlight.cameras.patterned.blocks import Block, Masks, patterns_in_a_block
from codedlight.cameras.patterned.rig import Rig
from codedlight.cameras.patterned.stream import Stream
from codedlight.cameras.patterned.warm_up import wait_for_warm_up
from codedlight.cameras.prompter import Prompter
from codedlight.cameras.spc.settings import CalibrationSettings
from codedlight.errors import CalibrationError
from codedlight.findings import Finding
from codedlight.formats import Calibration, Journal
from codedlight.patterns import NearHadamardPatterns, PatternSet, StoredPatterns
from codedlight.patterns.near_hadamard import codes
from codedlight.progress import Progress
from codedlight.readings import Arrays, ReadingTable, Values, joined

_LEVELS = 5
_READINGS_PER_LEVEL = 48
_HELD_OUT = 64
_MOST_REPEATS = 128


def calibrate(
    rig: Rig, prompter: Prompter, settings: CalibrationSettings, journal: Journal, progress: Progress
) -> Calibration:
    """Measure settling once, then offset, noise and the response across the field for each colour."""
    steps = Steps(journal, progress, 1 + 3 * rig.passes)
    prompter.place("white")
    rig.quick_test()
    wait_for_warm_up(rig, 0)
    if settings.cap and "cap" not in journal:
        prompter.place("cap")
        journal.commit("cap", {"readings": rig.take(rig.uniform(np.zeros(32, np.bool_))).values})
        prompter.place("white")
    measured = journal.step("memory", lambda: settling.bounded_memory(rig, settling.CORRECTABLE)._asdict())
    memory = detector.Memory(**measured)
    rig.memory = memory
    settling_s = detector.settling_time(**steps.take("settling", partial(settling.sweep, rig)))

    colours = []
    for channel in range(rig.passes):
        if channel:
            rig.quick_test([channel])
        levels = steps.take(f"levels-{channel}", partial(measure_levels, rig, channel))["readings"]
        spectral = rig.detector.channels.kind == "spectral"
        white = WhiteReference.of(levels, rig.timing.samples, rig.step) if spectral else None
        pooled: Callable[[Values], Values] = white.pooled if white else np.asarray
        model = noise_of(rig, pooled(levels))
        field = _FlatField(
            rig, journal, channel, _repeats(rig, settings.repeats), detector.Memory(*map(pooled, memory)), model, pooled
        )
        response = field.response()
        steps.advance()
        colours.append({**model._asdict(), "response": response, **field.held_out(response)})
        steps.advance()

    arrays = joined(colours, axis=-1)
    quality = {name: float(np.sqrt(np.mean(arrays.pop(name) ** 2))) for name in ERRORS}
    arrays |= {**memory._asdict(), "gain": arrays["response"].sum((0, 1))}
    allowed = max(0.5 * quality["uncalibrated_error"], 3 * quality["noise_floor"], 0.01 * arrays["gain"].mean())
    if quality["held_out_error"] > allowed:
        journal.clear()
        raise CalibrationError(
            f"The calibration misses its held-out patterns by {quality['held_out_error']:.3g} counts, where the noise "
            f"is {quality['noise_floor']:.2g}. The detector saturates or is not linear",
            "dim the light, and run `codedlight check`",
        )
    findings = (*settling_findings(rig, memory, settling_s), *flat_field.unlit_findings(arrays["response"]))
    if white:
        arrays |= white.for_each_band(arrays["response"])
        findings += tuple(unlit_band_findings(arrays, rig.detector.channels.wavelengths_nm))
    if (wavelengths_nm := rig.detector.channels.wavelengths_nm) is not None:
        arrays["wavelengths_nm"] = np.array(wavelengths_nm)
    if settings.cap:
        arrays["electronic_offset"] = np.atleast_1d(journal.read("cap")["readings"].mean(0))
    quality |= {name: float(arrays[name].mean()) for name in ("offset", "gain", "carry_over")}
    quality["settling_s"] = settling_s
    return Calibration("spc", arrays, quality, findings=findings)


def _repeats(rig: Rig, least: int) -> int:
    """In faint light a counter reads each pair more often, or the flat field would be mostly noise."""
    counting = rig.readout.plain_counting
    if counting is None:
        return least
    return max(least, min(math.ceil(ENOUGH_PHOTONS * counting.photon / abs(rig.response.light)), _MOST_REPEATS))


def noise_of(rig: Rig, levels: Values) -> detector.NoiseModel:
    """Fit what `measure_levels` has read."""
    return detector.noise_model(levels, rig.timing.samples, rig.step, counting=rig.readout.plain_counting)


def settling_findings(rig: Rig, memory: detector.Memory, settling_s: float) -> Iterator[Finding]:
    if memory.carry_over.max() > 0.01:
        seen = f"{memory.carry_over.max():.0%} of each reading is left from the pattern before, which is corrected."
        remedy = f"`timing.settle_s: {settling_s:.2g}` in place of {rig.timing.settle_s:g} would give less noise."
        yield Finding("settling", "corrected", seen, remedy)


def measure_levels(rig: Rig, channel: int) -> Arrays:
    """Many readings at each of a few light levels, from all off to all on."""
    order = np.linspace(0, 1, rig.shape[0] * rig.shape[1], endpoint=False).reshape(rig.shape)
    frames = np.repeat(order < np.linspace(0, 1, _LEVELS)[:, None, None], _READINGS_PER_LEVEL, axis=0)
    readings = rig.take(frames, channel).values
    return {"readings": readings.reshape(_LEVELS, _READINGS_PER_LEVEL, -1)[:, 8:]}


@dataclass
class _FlatField:
    """Measures the response of one colour through pairs of patterns. `pooled` joins a spectrum's bands in groups."""

    rig: Rig
    journal: Journal
    channel: int
    repeats: int
    memory: detector.Memory
    model: detector.NoiseModel
    pooled: Callable[[Values], Values]

    def response(self) -> NDArray[np.float64]:
        """Measure Walsh patterns on ever finer cells, until the finest detail is lost in the noise."""
        grids = flat_field.grids(self.rig.shape)
        finest = grids[-1]
        every_row = np.arange(finest[0] * finest[1])
        cells = NearHadamardPatterns(codes(finest[0]), codes(finest[1]), every_row[None])
        down, across = cells.sequencies()
        heights = np.bincount(flat_field.cell_of_pixel(self.rig.shape[0], finest[0]))
        widths = np.bincount(flat_field.cell_of_pixel(self.rig.shape[1], finest[1]))

        def masks(numbers: NDArray[np.integer], channel: int) -> NDArray[np.bool_]:
            return cells.frames(numbers).repeat(widths, 2).repeat(heights, 1)

        taken: list[ReadingTable] = []
        measured = np.zeros(len(cells), np.bool_)
        for grid in grids:
            wanted = (down < grid[0]) & (across < grid[1])
            taken += self._measure(f"flat-{grid[0]}x{grid[1]}", masks, np.flatnonzero(wanted & ~measured))
            measured = wanted
            values, noise = self._coefficients(taken, cells)
            estimate = flat_field.estimate(values[wanted].reshape(*grid, -1), noise, self.rig.shape)
            if estimate.resolved:
                break
        return estimate.response

    def held_out(self, response: NDArray[np.float64]) -> Arrays:
        """Predict the readings of rectangles that the estimate has not seen."""
        frames = flat_field.rectangles(self.rig.shape, _HELD_OUT)
        taken = self._measure("held-out", lambda numbers, channel: frames[numbers], np.arange(_HELD_OUT))
        values, noise = self._coefficients(taken, StoredPatterns.from_masks(frames))
        return flat_field.held_out_errors(response, frames, values, noise)

    def _measure(self, name: str, masks: Masks, numbers: NDArray[np.integer]) -> list[ReadingTable]:
        per_block = patterns_in_a_block(self.rig.capacity, pairs=True)
        taken = []
        for place, first in enumerate(range(0, len(numbers), per_block)):
            block = Block(masks, numbers[first : first + per_block], self.channel, pairs=True)
            columns = self.journal.step(f"{name}-{self.channel}-{place}", partial(self._play, block))
            taken.append(replace(ReadingTable(**columns), readings=self.pooled(columns["readings"])))
        return taken

    def _play(self, block: Block) -> Arrays:
        return _renumbered(Stream(self.rig).play([block], self.repeats)).columns

    def _coefficients(self, taken: list[ReadingTable], patterns: PatternSet) -> tuple[Values, Values]:
        table = _renumbered(taken)
        table.channel[:] = 0
        readout = self.rig.readout
        table, _, _ = readout.plain_run(table, pairs=True)
        full_scale = self.rig.detector.full_scale
        found = coefficients(
            table, patterns, 1, "pairs", self.memory, full_scale, counting=readout.plain_counting, step=self.rig.step
        )
        noise = self.model.mean_noise(found.level.ravel(), self.repeats) * found.noise_gain
        return found.values.reshape(len(patterns), -1), noise


def _renumbered(tables: Iterable[ReadingTable]) -> ReadingTable:
    """Join tables of one block or of several, numbering the blocks afresh."""
    numbered = []
    first = 0
    for table in tables:
        own = table.block if len(table.block) else np.zeros(len(table), np.intp)
        numbered.append(replace(table, block=first + own))
        first += own[-1] + 1
    return ReadingTable.joined(numbered)
