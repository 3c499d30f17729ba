"""Chooses the next stage of an adaptive set from the blocks that a capture has taken."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from codedlight.cameras.patterned.settings import PatternedMetadata
from codedlight.patterns import AdaptivePatterns, PatternSet, Selection
from codedlight.readings import ReadingTable

_ROUND_OFF = 1e-7  # of the strongest reading, as the least noise


def ready_to_show(
    patterns: PatternSet, coming: Sequence[Selection], taken: Mapping[int, ReadingTable], metadata: PatternedMetadata
) -> tuple[PatternSet, Sequence[Selection]]:
    """Return the set, with the first of the `coming` blocks chosen, and those of them that can now be shown."""
    if not (coming and isinstance(patterns, AdaptivePatterns)):
        return patterns, coming
    if not _is_chosen(patterns, coming[0]):
        patterns = _adapted(patterns, coming[0].channel, taken, metadata)
    return patterns, list(takewhile(lambda block: _is_chosen(patterns, block), coming))


def _is_chosen(patterns: AdaptivePatterns, block: Selection) -> bool:
    return bool(block.numbers.max() < patterns.chosen[block.channel % len(patterns.chosen)])


def _adapted(
    patterns: AdaptivePatterns, channel: int, taken: Mapping[int, ReadingTable], metadata: PatternedMetadata
) -> AdaptivePatterns:
    from codedlight.calibration.corrections.coefficients import coefficients  # slow to import

    readout = metadata.readout
    table = readout.plain_run(ReadingTable.joined(taken.values()), metadata.meaning == "pairs")[0]
    passes = metadata.passes
    if len(patterns.chosen) > 1:  # this colour chooses for itself
        table = table[table.channel == channel]
        table = replace(table, channel=np.zeros_like(table.channel))
        passes = 1
    found = coefficients(
        table,
        patterns,
        passes,
        metadata.meaning,
        full_scale=metadata.full_scale,
        counting=readout.plain_counting,
        step=metadata.step,
    )
    assert found.noise is not None  # every block has references
    noise = found.noise_gain * max(float(np.sqrt(np.mean(found.noise**2))), found.rounding)
    noise = max(noise, _ROUND_OFF * float(np.abs(found.values).max())) or 1.0
    return patterns.adapted(found.values.reshape(len(patterns), -1), noise, channel)
