"""The measurements that calibrate a single-pixel camera on a white target."""

from collections.abc import Iterable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration import detector, flat_field
from codedlight.calibration.held_out import ERRORS
from codedlight.config.spc import CalibrationSettings
from codedlight.errors import CalibrationError
from codedlight.patterns import NearHadamardPatterns
from codedlight.patterns.near_hadamard import codes
from codedlight.pipeline.acquisition.calibration_steps import Steps, joined
from codedlight.pipeline.camera import Progress
from codedlight.pipeline.hands import Hands
from codedlight.pipeline.patterned.coefficients import coefficients
from codedlight.pipeline.patterned.rig import Rig
from codedlight.pipeline.patterned.schedule import Block, Masks, blocks_of
from codedlight.pipeline.patterned.stream import Stream
from codedlight.pipeline.patterned.warm_up import wait_for_warm_up
from codedlight.pipeline.spc import settling
from codedlight.pipeline.storage.calibrations import Calibration
from codedlight.pipeline.storage.journal import Arrays, Journal

_LEVELS, _READINGS_PER_LEVEL = 5, 48
_HELD_OUT = 64


def calibrate(
    rig: Rig, hands: Hands, settings: CalibrationSettings, journal: Journal, progress: Progress
) -> Calibration:
    """Measure settling once, then offset, noise and the response across the field for each colour."""
    steps = Steps(journal, progress, 1 + 3 * rig.passes)
    hands.place("white")
    rig.quick_test()
    wait_for_warm_up(rig, 0)
    if settings.cap and "cap" not in journal:
        hands.place("cap")
        journal.commit("cap", {"readings": rig.take(rig.uniform(np.zeros(32, np.bool_))).values})
        hands.place("white")
    rig.memory = memory = detector.Memory(**journal.step("memory", partial(settling.memory, rig, settling.CORRECTABLE)))
    settling_s = detector.settling_time(**steps.take("settling", partial(settling.sweep, rig)))

    colours = []
    for channel in range(rig.passes):
        if channel:
            rig.quick_test([channel])
        levels = steps.take(f"levels-{channel}", partial(_levels, rig, channel))["readings"]
        model = detector.noise_model(levels.reshape(*levels.shape[:2], -1), rig.timing.samples)
        field = _Field(rig, journal, channel, settings.repeats, memory, model)
        response = field.response()
        steps.advance()
        colours.append({**model._asdict(), "response": response, **field.held_out(response)})
        steps.advance()

    arrays = joined(colours, axis=-1)
    quality = {name: float(np.sqrt(np.mean(arrays.pop(name) ** 2))) for name in ERRORS}
    if quality["held_out_error"] > max(
        0.5 * quality["uncalibrated_error"], 3 * quality["noise_floor"], 0.01 * arrays["response"].sum((0, 1)).mean()
    ):
        journal.clear()
        raise CalibrationError(
            f"The calibration misses its held-out patterns by {quality['held_out_error']:.3g} counts, where the noise "
            f"is {quality['noise_floor']:.2g}. The detector saturates or is not linear; dim the light, and run "
            "`codedlight check`."
        )
    arrays |= {**memory._asdict(), "gain": arrays["response"].sum((0, 1))}
    if settings.cap:
        arrays["electronic_offset"] = np.atleast_1d(journal.read("cap")["readings"].mean(0))
    quality |= {name: float(arrays[name].mean()) for name in ("offset", "gain", "carry_over")}
    return Calibration("spc", arrays, quality | {"settling_s": settling_s}, notes=_notes(rig, arrays, settling_s))


def _notes(rig: Rig, arrays: Arrays, settling_s: float) -> tuple[str, ...]:
    notes = []
    if arrays["carry_over"].max() > 0.01:
        notes.append(
            f"{arrays['carry_over'].max():.0%} of each reading is left from the pattern before. That is corrected, but "
            f"`timing.settle_s: {settling_s:.2g}` in place of {rig.timing.settle_s:g} would give less noise."
        )
    return (*notes, *flat_field.unlit_notes(arrays["response"]))


def _levels(rig: Rig, channel: int) -> Arrays:
    """Many readings at each of a few light levels, from all off to all on."""
    order = np.linspace(0, 1, rig.shape[0] * rig.shape[1], endpoint=False).reshape(rig.shape)
    frames = np.repeat(order < np.linspace(0, 1, _LEVELS)[:, None, None], _READINGS_PER_LEVEL, axis=0)
    readings = rig.take(frames, channel).values
    return {"readings": readings.reshape(_LEVELS, _READINGS_PER_LEVEL, -1)[:, 8:]}


class _Field:
    """Measures the response of one colour through pairs of patterns."""

    def __init__(
        self,
        rig: Rig,
        journal: Journal,
        channel: int,
        repeats: int,
        memory: detector.Memory,
        model: detector.NoiseModel,
    ) -> None:
        self._rig, self._journal, self._channel, self._repeats = rig, journal, channel, repeats
        self._memory, self._model = memory, model

    def response(self) -> NDArray[np.float64]:
        """Measure Walsh patterns on ever finer cells, until the finest detail is lost in the noise."""
        grids = flat_field.grids(self._rig.shape)
        finest = grids[-1]
        every_row = np.arange(finest[0] * finest[1])
        cells = NearHadamardPatterns(codes(finest[0]), codes(finest[1]), every_row[None])
        down, across = cells.sequencies()
        heights, widths = map(np.bincount, map(flat_field.cell_of_pixel, self._rig.shape, finest))

        def masks(numbers: NDArray[np.integer], channel: int) -> NDArray[np.bool_]:
            return cells.frames(numbers).repeat(widths, 2).repeat(heights, 1)

        taken: list[Arrays] = []
        measured = np.zeros(len(cells), np.bool_)
        for grid in grids:
            wanted = (down < grid[0]) & (across < grid[1])
            taken += self._measure(f"flat-{grid[0]}x{grid[1]}", masks, np.flatnonzero(wanted & ~measured))
            measured = wanted
            values, noise = self._coefficients(taken, len(cells))
            estimate = flat_field.estimate(values[wanted].reshape(*grid, -1), noise, self._rig.shape)
            if estimate.resolved:
                break
        return estimate.response

    def held_out(self, response: NDArray[np.float64]) -> Arrays:
        """Predict the readings of rectangles that the estimate has not seen."""
        frames = flat_field.rectangles(self._rig.shape, _HELD_OUT)
        taken = self._measure("held-out", lambda numbers, channel: frames[numbers], np.arange(_HELD_OUT))
        return flat_field.held_out_errors(response, frames, *self._coefficients(taken, _HELD_OUT))

    def _measure(self, name: str, masks: Masks, numbers: NDArray[np.integer]) -> list[Arrays]:
        blocks = blocks_of(masks, numbers, self._rig.capacity, self._channel)
        return [
            self._journal.step(f"{name}-{self._channel}-{place}", partial(self._play, [block]))
            for place, block in enumerate(blocks)
        ]

    def _play(self, blocks: list[Block]) -> Arrays:
        return _renumbered(Stream(self._rig).play(blocks, self._repeats))

    def _coefficients(self, taken: list[Arrays], count: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        columns = _renumbered(taken)
        columns["channel"][:] = 0
        found = coefficients(columns, count, 1, "pairs", self._memory, self._rig.detector.full_scale)
        noise = self._model.mean_noise(found.level.ravel(), self._repeats) * found.noise_gain
        return found.values.reshape(count, -1), noise


def _renumbered(parts: Iterable[Arrays]) -> Arrays:
    """Join blocks, numbering them afresh."""
    blocks, first = [], 0
    for part in parts:
        blocks.append(part | {"block": first + part.get("block", np.zeros(len(part["pattern"]), np.intp))})
        first = blocks[-1]["block"][-1] + 1
    return joined(blocks)
