"""Judges the frames of a film by whatever a moving sample cannot change."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from codedlight.calibration.corrections.references import References
from codedlight.calibration.level import running_median
from codedlight.cameras.patterned.drift_monitor import DriftMonitor
from codedlight.cameras.patterned.rig import Rig
from codedlight.errors import UnsteadyError
from codedlight.findings import Finding
from codedlight.readings import CELLS, OFF, ON, ReadingTable, Values, mean_levels

# Shares of the light
_NEGLIGIBLE = 0.01
_LEAST_DRIFT = 0.02
_ALIKE = 0.1  # of their change: cells that agree so well have changed by one factor
_CHANCE = 3 * math.sqrt(2)  # times the noise, for the difference of two readings
_AVERAGED = (1, 4)  # frames: a mean shows a smaller drift, and a single frame bears more motion
_DARK_CAUSES = "the lamp is dead, the beam is blocked, the detector has stopped or the field is empty"


class _PairMonitor(DriftMonitor):
    """The whole light changes as the sample moves, so a pair's sum is compared with those of its neighbours."""

    def usual_sums(self, sums: Values) -> Values:
        return running_median(sums, mode="nearest")


class _CellTracker:
    """Compares the mean cells of the last few `frames` with the earliest that show the same in most of the field."""

    def __init__(self, frames: int) -> None:
        self._latest: deque[Values] = deque(maxlen=frames)
        self._earlier: Values | None = None
        self._streak = 0

    def common_factor(self, cells: Values, noise: float, step: float) -> float:
        """Add a frame. Return the factor by which most cells have clearly and lastingly changed, or else 1."""
        self._latest.append(cells)
        if len(self._latest) != self._latest.maxlen:
            return 1.0
        now = np.mean(self._latest, axis=0)
        earlier = now if self._earlier is None else self._earlier
        chance = _CHANCE * noise / math.sqrt(len(self._latest)) + step / 4
        factor = float(np.median(now / np.maximum(earlier, chance)))
        change = abs(factor - 1) * earlier
        alike = np.abs(now - factor * earlier) <= _ALIKE * change + chance
        self._earlier = earlier if alike.mean() > 0.5 else now
        self._streak = self._streak + 1 if np.mean(alike & (change > 2 * chance)) > 0.5 else 0
        return factor if self._streak > len(self._latest) else 1.0  # motion does that by chance, but not for long


class FilmMonitor:
    """Motion changes the light, but not the dark level, nor all parts of the field by one factor.

    Parameters
    ----------
    dark_s : float
        For how long the film goes on without any light.
    """

    def __init__(self, rig: Rig, pairs: bool, dark_s: float) -> None:
        self._rig = rig
        self._pairs = pairs
        self._dark_s = dark_s
        self._dark_since_s: float | None = None
        self._trackers = [_CellTracker(frames) for frames in _AVERAGED]
        self._recorded: set[str] = set()

    def require_sound(self, raw: Sequence[ReadingTable]) -> None:
        """Raise `UnsteadyError` if the readings of a frame's blocks do not belong to their patterns."""
        rig = self._rig
        carry_over = 0.2 * rig.carry_over
        for block in map(self._rig.corrected_block, raw):
            references = References.of(block.pattern, block.readings)
            light = float(np.abs(references.light).max())
            monitor = _PairMonitor(self._noise(light), rig.step, carry_over)
            levels = mean_levels(block.readings)
            for kind in (OFF,) if self._pairs else (OFF, ON):  # without pairs, all on gives the others their zero
                difference = np.ptp(levels[block.pattern == kind].reshape(2, -1), axis=1).max()
                if difference > monitor.slack + (carry_over + _NEGLIGIBLE) * light:
                    raise UnsteadyError(
                        f"Two readings of the same reference differ by {difference:.3g} counts",
                        "the signal is disturbed or the triggers slipped, so run `codedlight check`"
                        + ("" if self._pairs else ". If the sample changes so fast, set `patterns.pairs: true`"),
                    )
            if self._pairs:
                monitor.faulty_pairs(block, references)

    def accept(self, raw: Sequence[ReadingTable], number: int) -> None:
        """Follow the light through the frame `number`, and record what is doubtful."""
        colours: dict[int, list[ReadingTable]] = {}
        for block in map(self._rig.corrected_block, raw):
            colours.setdefault(block.channel[0], []).append(block)
        lights = {
            colour: min(References.of(block.pattern, block.readings).light.min() for block in blocks)
            for colour, blocks in colours.items()
        }
        if self._is_dark(max(lights.values())):
            self._went_dark(number, float(raw[0].times_s[0]))
            return
        self._dark_since_s = None
        self._compare_cells(np.sum([_cells(blocks[0]) for blocks in colours.values()], axis=0), number)

    def require_light(self, now_s: float) -> None:
        """Raise `UnsteadyError` once it has been dark for too long."""
        if self._dark_since_s is not None and now_s - self._dark_since_s > self._dark_s:
            raise UnsteadyError(
                f"There has been no light for {now_s - self._dark_since_s:.3g} s, so {_DARK_CAUSES}",
                "restore it and resume, or raise `film.dark_s`",
                code="light-changed",
            )

    def _noise(self, light: float) -> float:
        """The sample may have become brighter than the quick test saw it, and so brought more shot noise."""
        response = self._rig.response
        return response.noise * math.sqrt(max(1, light / abs(response.light)))

    def _is_dark(self, light: float) -> bool:
        response = self._rig.response
        chance = _CHANCE * response.noise + self._rig.step
        return light < min(_NEGLIGIBLE * abs(response.light) + chance, abs(response.light) - 2 * chance)

    def _went_dark(self, number: int, time_s: float) -> None:
        if self._dark_since_s is None:
            self._dark_since_s = time_s
        seen = f"Frame {number} is the first without light, so {_DARK_CAUSES}."
        self._record_once(Finding("no-light", "doubtful", seen, "Unless the field was empty, check the lamp."))

    def _compare_cells(self, cells: Values, number: int) -> None:
        noise = self._noise(cells.sum()) * math.sqrt(self._rig.passes)
        for tracker in self._trackers:
            factor = tracker.common_factor(cells, noise, self._rig.step)
            if abs(factor - 1) <= _LEAST_DRIFT:
                continue
            seen = (
                f"By frame {number} most of the field has changed by one factor, {factor - 1:+.0%}. So the lamp or "
                "the gain has drifted, or the whole sample fades or brightens. That is left in the frames."
            )
            remedy = "Let the lamp warm up, or divide it out with `second_channel: reference`."
            self._record_once(Finding("drift", "doubtful", seen, remedy))

    def _record_once(self, finding: Finding) -> None:
        if finding.code not in self._recorded:
            self._recorded.add(finding.code)
            self._rig.record(finding)


def _cells(block: ReadingTable) -> Values:
    """The light from each part of the field."""
    levels = mean_levels(block.readings)
    return np.asarray(levels[np.isin(block.pattern, CELLS)] - levels[block.pattern == OFF].mean())
