"""Makes all the images of a report, and their scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from codedlight.app.facts import image_unit
from codedlight.app.report.comparison import Comparison, compare
from codedlight.app.report.corrections import Effect, effects
from codedlight.app.report.measurements import Measurements, measure
from codedlight.app.report.reference import registered
from codedlight.calibration.registration import Registration
from codedlight.cameras.registry import camera_kind
from codedlight.corrections import ALL, Corrections
from codedlight.formats import Run
from codedlight.formats.parts import one_frame
from codedlight.pipeline.reconstruct import pose
from codedlight.progress import Progress, quietly
from codedlight.reconstruction.inverse_problem import InverseProblem
from codedlight.reconstruction.names import SolverChoice, distinct_solvers
from codedlight.reconstruction.result import Result

_SHARES = (0.5, 0.25)  # of the run's own ratio, in the grid
_MOST_VALUES = 1 << 20  # of an image, or jots of a sensor, on which the slower solvers are compared unasked


@dataclass(frozen=True)
class Analysis:
    """What a report has found out about the image of a run.

    Attributes
    ----------
    main : Result
        The image, or the first of a series.
    series : int
        The number of images of a series, or else 0.
    switched_off : list of str
        The corrections that the user did not allow.
    registration : Registration, optional
        The best fit of the reference, however poor.
    unit : str
        Of the image's values.
    """

    main: Result
    series: int
    comparison: Comparison
    corrections: list[Effect]
    switched_off: list[str]
    registration: Registration | None
    reference_name: str
    unit: str
    measurements: Measurements

    @property
    def match(self) -> Registration | None:
        """The reference on the image, if it shows the same scene."""
        found = self.registration
        return found if found and found.matches else None


def analyse(
    run: Run,
    result: Result,
    allowed: Corrections,
    reference: tuple[str, NDArray[Any]] | None = None,
    solvers: Sequence[SolverChoice] | None = None,
    ratios: Sequence[float] | None = None,
    progress: Progress = quietly,
    brief: bool = False,
    error_bars: bool = True,
) -> Analysis:
    """`result` is the image of `run` with the `allowed` corrections. A `reference` is a name and a picture."""
    run = one_frame(run, 0)
    whole = pose(run, corrections=allowed).first_image()
    solvers = distinct_solvers(solvers or usual_solvers(run, whole, brief))
    main = result.frame(0) if result.series else result
    solution = main.origin.solution if main.origin else None
    if main.origin and solution:  # so it was posed in one part, which is `whole`
        main = replace(main, origin=replace(main.origin, problems=lambda: [whole]))
    shares = _SHARES[:1] if brief else _SHARES
    name, picture = reference or ("Simulated scene", None)
    return Analysis(
        main=main,
        series=len(result.image) if result.series else 0,
        comparison=compare(run, whole, allowed, solvers, ratios, shares, progress, solution),
        corrections=list(effects(run, whole)),
        switched_off=sorted(ALL - allowed),
        registration=registered(main.image, picture, run.header),
        reference_name=name,
        unit=image_unit(run.header),
        measurements=Measurements() if brief else measure(main, solve_again=error_bars and not _is_slow(run, whole)),
    )


def usual_solvers(run: Run, problem: InverseProblem, brief: bool) -> tuple[SolverChoice, ...]:
    family = camera_kind(run.header.camera).solvers
    if _is_slow(run, problem):
        return family.brief[:1]
    return family.brief if brief else family.compared


def _is_slow(run: Run, problem: InverseProblem) -> bool:
    """Whether the image is too large to solve many times, or is laid out so that a prior cannot help it."""
    values = max(math.prod(problem.operator.shape), math.prod(problem.operator.reading_shape))
    return values > _MOST_VALUES or bool(run.header.layout)
