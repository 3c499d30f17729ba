"""Finds the patterns of a block that was just played. It can be played again, so no edge is mended."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.errors import InputError, TriggerError
from codedlight.traces.edges import crossings
from codedlight.traces.triggers import spacing_slack

_LOST = "check the trigger cable and its voltage, and that each pulse lasts four samples or more"
_NOISY = "the trigger line picks up noise, so shorten or shield it and check its ground"


def block_starts(trigger: NDArray[Any], expected: int, length: int) -> NDArray[np.int64]:
    """Return the first sample after each rising edge. Raise a `TriggerError` with its place if one is out of step.

    Parameters
    ----------
    trigger : ndarray, shape (count,)
        Low before the block, and then one pulse for each pattern.
    expected : int
        The number of patterns.
    length : int
        The samples that each pattern must last.
    """
    try:
        edges = crossings(trigger.astype(np.float64))
    except InputError as error:
        raise TriggerError("The trigger does not switch between two clear levels", _NOISY) from error
    starts = edges[trigger[edges] > trigger[edges - 1]]
    counted = f"{len(starts)} triggers for {expected} patterns"
    gaps = np.diff(starts)
    if len(gaps):
        period = float(np.median(gaps))
        uneven = np.flatnonzero(np.abs(gaps - period) > spacing_slack(gaps, period, share=0.0))
        if len(uneven):
            at = uneven[0]
            late = gaps[at] > period
            raise TriggerError(
                f"{counted}, and an edge was {'lost' if late else 'added'} after pattern {at} of the block: the next "
                f"came {gaps[at]} samples later, not {period:g}",
                _LOST if late else _NOISY,
            )
    if len(starts) < expected:
        raise TriggerError(f"{counted}, so edges were lost at the start or the end of the block", _LOST)
    if len(starts) > expected:
        raise TriggerError(f"{counted}, so edges were added at the start or the end of the block", _NOISY)
    shortest = np.diff(starts, append=len(trigger)).min()
    if shortest < length:
        raise TriggerError(f"A pattern lasted {shortest} samples, and a reading needs {length}", "raise `dwell_s`")
    return starts
