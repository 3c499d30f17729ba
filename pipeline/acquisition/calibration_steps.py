"""The steps of a calibration: each is taken unless the journal has it, and counts towards the progress."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from codedlight.pipeline.camera import Progress
from codedlight.pipeline.storage.journal import Arrays, Journal


class Steps:
    """Reports the start at once, and then each of `total` steps as it ends."""

    def __init__(self, journal: Journal, progress: Progress, total: int) -> None:
        self._journal, self._progress, self._done, self._total = journal, progress, 0, total
        progress(0, total)

    def take(self, name: str, measure: Callable[[], Mapping[str, Any]]) -> Arrays:
        arrays = self._journal.step(name, measure)
        self.advance()
        return arrays

    def advance(self) -> None:
        """Count a step that is not one entry of the journal."""
        self._done += 1
        self._progress(self._done, self._total)


def joined(parts: Sequence[Arrays], axis: int = 0) -> Arrays:
    """Join the arrays of the same name."""
    return {name: np.concatenate([part[name] for part in parts], axis) for name in parts[0]}
