"""Joins images into one time series."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from codedlight.errors import InputError
from codedlight.findings import merged_findings
from codedlight.reconstruction.result import Result

MAX_VALUES = 500 * 10**6


def as_series(results: Sequence[Result], image: Any) -> Result:
    return replace(
        results[0],
        image=image,
        noise=float(np.mean([each.noise for each in results])),
        seconds=sum(each.seconds for each in results),
        findings=merged_findings(each.findings for each in results),
        series=True,
        origin=None,
    )


class Frames:
    """Collects the results that make one series."""

    def __init__(self) -> None:
        self._results: list[Result] = []
        self._values = 0

    def add(self, result: Result, source: Path) -> None:
        """Append an image, or a series of them, unless it differs in kind from the first."""
        first = self._results[0] if self._results else result
        found, wanted = (each.image.shape[1:] if each.series else each.image.shape for each in (result, first))
        if found != wanted:
            raise InputError(f"{source} gives images of shape {found}, and the series has {wanted}", "leave it out")
        if not np.array_equal(np.asarray(result.wavelengths_nm), np.asarray(first.wavelengths_nm)):
            raise InputError(f"{source} has other wavelengths than the series", "leave it out")
        if result.pixel_size_um != first.pixel_size_um:
            raise InputError(f"{source} has another pixel size than the series", "leave it out")
        if self._values + result.image.size > MAX_VALUES:
            raise InputError(f"With {source} the series passes the limit of {MAX_VALUES} values", "join fewer runs")
        self._values += result.image.size
        self._results.append(replace(result, origin=None))

    def result(self) -> Result:
        """Stack the frames. Their previews are dropped, as each has a brightness scale of its own."""
        results = self._results
        image = np.concatenate([each.image if each.series else each.image[None] for each in results])
        masks = [
            each.saturated if each.series else each.saturated[None] for each in results if each.saturated is not None
        ]
        times_s = np.concatenate([[], *(each.times_s for each in results if each.times_s is not None)])
        return replace(
            as_series(results, image),
            saturated=np.concatenate(masks) if len(masks) == len(results) else None,
            preview=results[0].preview if len(results) == 1 and results[0].series else None,
            times_s=times_s if len(times_s) == len(image) else None,
        )
