"""Readings with the operator that explains them: the one door to the solvers of every family."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, cast

from numpy.typing import NDArray

from codedlight.corrections import Step
from codedlight.errors import InputError
from codedlight.findings import Finding, HasFindings
from codedlight.reconstruction import own_solver as own_solvers
from codedlight.reconstruction import solve as linear_solvers
from codedlight.reconstruction.arrays import Array, as_tensor
from codedlight.reconstruction.jots import solve as jot_solvers
from codedlight.reconstruction.jots import validation as jot_validation
from codedlight.reconstruction.jots.counts import Counts, Readings, Series
from codedlight.reconstruction.names import SolverChoice, own_solver
from codedlight.reconstruction.operators import Jots, LinearOperator
from codedlight.reconstruction.operators.jot_counts import counted
from codedlight.reconstruction.result import Result
from codedlight.reconstruction.validation import HeldOutTest

Operator = LinearOperator | Jots


@dataclass(frozen=True, repr=False)
class InverseProblem(HasFindings):
    """``readings = operator.forward(image) + noise``.

    Parameters
    ----------
    readings : array, or the `Counts` of a binary sensor
    operator : an operator from `codedlight.operators`
    noise : float, or one for each channel, optional
        The standard deviation of a reading, if it is known.
    findings : tuple of Finding
        What was corrected in the readings, and what is doubtful. `notes` has their text.
    finish : callable
        Turns the solver's image into the user's.
    is_light : bool
        Whether the image of a run is light, and so nowhere negative.
    pattern_axis : int
        The axis of the readings along which the patterns run.
    corrections : tuple of Step
        The `name` of each correction that was applied, and the `evidence` for it in nats.
    """

    readings: Readings
    operator: Operator
    noise: Array | None = None
    findings: tuple[Finding, ...] = ()
    finish: Callable[[NDArray[Any]], NDArray[Any]] = lambda image: image
    is_light: bool = True
    pattern_axis: int = 0
    corrections: tuple[Step, ...] = ()

    def solve(
        self, solver: SolverChoice = "auto", nonnegative: bool | None = None, together: bool = True, **options: object
    ) -> Result[Any]:
        """Return the solver's own image. `reconstruct` describes `solver`, `nonnegative`, `together` and `options`."""
        if own := own_solver(solver):
            if nonnegative is not None:
                options["nonnegative"] = nonnegative
            return own_solvers.solve(own, self.readings, self.operator, self.noise, **options)
        if isinstance(self.operator, LinearOperator):
            readings = cast(Array, self.readings)
            return linear_solvers.solve(readings, self.operator, solver, self.noise, nonnegative, together, **options)
        if self.noise is not None:
            raise InputError("The noise of a binary sensor follows from its light, so it cannot be given.")
        if nonnegative is not None and not nonnegative:
            raise InputError("A binary sensor counts photons, so its image cannot be signed.")
        return jot_solvers.solve(self.readings, self.operator, solver, together, **options)

    def kept(self) -> Self:
        """Return the problem with its own copy of linear readings, without gradients, for later use."""
        if not isinstance(self.operator, LinearOperator):
            return self
        return replace(self, readings=as_tensor(cast(Array, self.readings), "readings").numpy(force=True).copy())

    def first_image(self) -> Self:
        """Return the problem of the first image of a series, or else this one."""
        if isinstance(self.readings, Series):
            return replace(self, readings=next(self.readings.counts()))
        return self

    def model_findings(self, result: Result) -> tuple[Finding, ...]:
        """Test whether the operator explains the readings. `result` is what `solve` returned."""
        if isinstance(self.operator, LinearOperator):
            return HeldOutTest(cast(Array, self.readings), self.operator, self.noise).findings()
        counts = counted(cast(Counts, self.first_image().readings), self.operator.reading_shape)
        return jot_validation.findings(counts, self.operator, result.image[0] if result.series else result.image)

    def __repr__(self) -> str:
        return f"<InverseProblem of {self.operator!r}>"
