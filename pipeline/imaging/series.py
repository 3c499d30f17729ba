"""Joins the images of several runs, or of an import's repetitions, into one time series."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from codedlight.errors import InputError
from codedlight.pipeline.imaging.reconstruct import RunResult, joined_notes, reconstruct
from codedlight.pipeline.storage.parts import repetitions
from codedlight.pipeline.storage.run_folders import runs_in
from codedlight.pipeline.storage.runs import Run

MAX_VALUES = 500 * 10**6


def reconstruct_series(runs: Run | str | Path | Sequence[Run | str | Path], **options: Any) -> RunResult:
    """Reconstruct each run, or each repetition inside it, as one frame. The options are those of `reconstruct`.

    A folder stands for the runs in it. The first axis of the result's `image` is time.
    """
    given = [runs] if isinstance(runs, Run | str | Path) else runs
    opened = [run for each in given for run in ([each] if isinstance(each, Run) else map(Run.open, runs_in([each])))]
    if not opened:
        raise InputError("A series needs at least one run.")
    series = Series()
    for run in opened:
        for part in repetitions(run):
            series.add(replace(reconstruct(part, **options), times_s=_start(part)), run.path)
    return series.result()


def _start(run: Run) -> Any:
    return next(run.stream("times_s"))[:1] if "times_s" in run.names else None


class Series:
    """Collects frames that belong together."""

    def __init__(self) -> None:
        self._results: list[RunResult] = []
        self._values = 0

    def add(self, result: RunResult, source: Path) -> None:
        """Append an image, or a series of them, unless it differs in kind from the first."""
        first = self._results[0] if self._results else result
        found, wanted = (each.image.shape[each.series :] for each in (result, first))
        if found != wanted:
            raise InputError(f"{source} gives images of shape {found}, and the series has {wanted}; leave it out.")
        if not np.array_equal(np.asarray(result.wavelengths_nm), np.asarray(first.wavelengths_nm)):
            raise InputError(f"{source} has other wavelengths than the series; leave it out.")
        if self._values + result.image.size > MAX_VALUES:
            raise InputError(f"With {source} the series passes the limit of {MAX_VALUES} values; join fewer runs.")
        self._values += result.image.size
        self._results.append(result)

    def result(self) -> RunResult:
        """Stack the frames. Their previews are dropped, as each has a brightness scale of its own."""
        results = self._results

        def stacked(name: str) -> Any:
            parts = [getattr(each, name) for each in results]
            if any(part is None for part in parts):
                return None
            whole = [each.series or name == "times_s" for each in results]
            return np.concatenate([part if done else part[None] for part, done in zip(parts, whole, strict=True)])

        image, times_s = stacked("image"), stacked("times_s")
        return replace(
            results[0],
            image=image,
            saturated=stacked("saturated"),
            preview=results[0].preview if len(results) == 1 and results[0].series else None,
            times_s=times_s if times_s is not None and len(times_s) == len(image) else None,
            noise=float(np.mean([each.noise for each in results])),
            seconds=sum(each.seconds for each in results),
            notes=joined_notes(results),
            series=True,
        )
