"""Complements without a second upload: a block is played, then played again with every mirror flipped.

The mirrors around the region flip too, and the lamp drifts between the passes. Both add the same to every reading
of the second pass, and the all-on and all-off references of the two passes measure it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.corrections.references import References
from codedlight.calibration.likelihood import scatter, spread
from codedlight.readings import LEAD_IN, OFF, ON, ReadingTable, Values, mean_levels

_BRIGHTEST_BORDER = 0.5  # of the region's light
_LARGEST_DRIFT = 5e-3  # of the region's light


class _Passes(NamedTuple):
    """Where the two passes of a block lie, and their references."""

    straight: slice
    flipped: slice
    first: References
    second: References

    @property
    def border(self) -> Values:
        """The extra light in the second pass, at its start and at its end."""
        return (self.second.on + self.second.off - self.first.on - self.first.off) / 2


def _passes(table: ReadingTable, start: int, stop: int) -> _Passes:
    """`start` to `stop` is the second pass."""
    straight = slice(2 * start - stop, start)
    flipped = slice(start, stop)
    first, second = (References.of(table.pattern[each], table.readings[each]) for each in (straight, flipped))
    return _Passes(straight, flipped, first, second)


def objection(table: ReadingTable, slack: float) -> str | None:
    """Say why the two passes of this block are worse than uploaded pairs would be, if they are.

    `slack` is the most by which noise can make two readings of one frame differ.
    """
    pattern = np.split(table.pattern, 2)[0]
    straight, flipped = np.split(mean_levels(table.readings), 2)
    passes = _passes(table, len(pattern), 2 * len(pattern))
    places = np.flatnonzero(pattern != LEAD_IN)
    sums = (straight + flipped)[places]
    light = float(passes.first.light.mean())
    border = mean_levels(passes.border).mean()
    noise = scatter(sums)
    if light < 30 * passes.first.noise or light <= 0:
        return "the light is too weak to tell"
    if passes.second.light.mean() > -0.5 * light:
        return "the mirrors do not flip"
    if border > _BRIGHTEST_BORDER * light:
        return "the border is too bright"
    if np.abs(passes.first.light + passes.second.light).max() > _LARGEST_DRIFT * light + 5 * noise:
        return "the light drifts or the detector is not linear"
    errors = sums - np.polyval(np.polyfit(places, sums, 1), places)
    if errors.std() > (1.1 + 4 / np.sqrt(len(errors))) * noise + 1e-9 * light:
        return "the light is not steady"
    if np.ptp(errors[pattern[places] < 0]) > 2 * slack:
        return "the sample moved between the passes"
    uniform = (pattern[places] == ON) | (pattern[places] == OFF)
    if abs(errors[uniform].mean()) > 4.5 * noise / np.sqrt(uniform.sum()) + 1e-9 * light:
        return "the detector is not linear"
    # A frame that was lost in the upload is dark and its inverse is lit, so the sums cannot show the loss.
    if (np.abs(straight - flipped + border)[pattern > 0] > 0.98 * light).any():
        return "some patterns cannot be told from blank frames"
    return None


def folded(table: ReadingTable) -> ReadingTable:
    """Rewrite every block that was inverted as if its complements had been uploaded, without the border's light."""
    if not table.inverted.any():
        return table
    edges = np.flatnonzero(np.diff(table.inverted, prepend=0, append=0)).reshape(-1, 2)
    blocks = [_passes(table, start, stop) for start, stop in edges.tolist()]
    readings = table.readings.astype(np.float64)
    place = np.arange(len(table), dtype=np.float64)
    for channel in np.unique(table.channel[edges[:, 0]]):
        own = [block for block in blocks if table.channel[block.straight.start] == channel]
        for block, border in zip(own, _pooled(own, readings, table.pattern), strict=True):
            readings[block.flipped] -= block.first.along(border, len(readings[block.flipped]))
            place[block.flipped] = place[block.straight] + 0.5
    order = np.argsort(place)
    order = order[(table.inverted[order] == 0) | (table.pattern[order] >= 0)]
    return replace(table, readings=readings, inverted=np.zeros_like(table.inverted))[order]


def _pooled(blocks: list[_Passes], readings: Values, pattern: NDArray[np.integer]) -> Values:
    """Shrink each block's border towards a fixed share of the light, as far as noise explains the differences."""
    borders = np.array([block.border for block in blocks])
    lights = np.array([block.first.light for block in blocks]).reshape(len(blocks), 2, *(1,) * (borders.ndim - 2))
    usual = lights * borders.sum((0, 1)) / (lights.sum() or 1)  # a dead lamp leaves no light to share by
    sums = [(readings[each.straight] + readings[each.flipped])[pattern[each.straight] != LEAD_IN] for each in blocks]
    variance = spread(np.concatenate([np.diff(each, axis=0) for each in sums])) ** 2 / 8
    found = ((borders - usual) ** 2).sum((0, 1)) / (2 * len(blocks) - 1)
    return usual + (borders - usual) * np.maximum(1 - variance / np.maximum(found, 1e-300), 0)
