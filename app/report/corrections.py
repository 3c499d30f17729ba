"""The image before and after each correction of a run."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from codedlight.corrections import CorrectionName
from codedlight.formats import Run
from codedlight.formats.figures import Panel
from codedlight.formats.images import for_viewing
from codedlight.pipeline.reconstruct import pose, presented
from codedlight.reconstruction.inverse_problem import InverseProblem


class Effect(NamedTuple):
    """What one correction does to the plain inverse. `change` is a share of the corrected image's contrast."""

    name: CorrectionName
    evidence: float
    change: float
    pictures: list[Panel]


def effects(run: Run, problem: InverseProblem) -> Iterator[Effect]:
    """Switch on the corrections of `problem` one after another, in the order in which they were made."""
    names = list(dict.fromkeys(step.name for step in problem.corrections))
    if not names:
        return
    steps = (pose(run, corrections=names[:count]) for count in range(len(names) + 1))
    images = [presented(each.solve("linear"), each, run.header.view).image for each in steps]
    for name, before, after in zip(names, images, images[1:], strict=False):
        gain = abs(np.vdot(before, after)) / (np.vdot(before, before) + 1e-300)  # a change of scale alone is not shown
        difference = after.astype(np.float64) - gain * before
        pictures: list[Panel] = [
            ("Before", for_viewing(before)),
            ("After", for_viewing(after)),
            ("The change", _about_grey(difference)),
        ]
        evidence = max(step.evidence for step in problem.corrections if step.name == name)
        yield Effect(name, evidence, float(np.sqrt(np.mean(difference**2)) / (after.std() + 1e-300)), pictures)


def _about_grey(difference: NDArray[Any]) -> NDArray[Any]:
    grey = np.atleast_3d(difference).mean(2)
    return 0.5 + grey / (2 * np.abs(grey).max() + 1e-300)
