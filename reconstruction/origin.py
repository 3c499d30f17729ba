"""What a result remembers of how it was made, so that it can be solved again on demand."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from codedlight.reconstruction.inverse_problem import InverseProblem
from codedlight.reconstruction.operators import LinearOperator
from codedlight.reconstruction.repeats import Solve
from codedlight.reconstruction.result import Result
from codedlight.reconstruction.uncertainty import standard_deviation

_HOLD_TRIALS = ("learned", "best")


@dataclass(frozen=True, repr=False)
class Origin:
    """`problems` poses the readings anew, so that a result of a run holds none. A large spectrum has several.

    `solution` is what `solve` made of the problem, if there is only one and that is known.
    """

    problems: Callable[[], Iterable[InverseProblem]]
    solve: Solve
    solution: Result[Any] | None = None

    def having_made(self, solution: Result[Any]) -> Self:
        """Keep a copy of the `solution`, as the user may write to its image. A series is too large for that."""
        if solution.series:
            return self
        return replace(self, solution=replace(solution, image=solution.values.copy()))

    @cached_property
    def solve_again(self) -> Solve:
        """The solver for other readings of this scene.

        A part of the readings often looks unfamiliar, and would go on trial. If the image itself did not, that would
        take several times as long, and test a method that did not make it.
        """
        if self.solution is None or self.solution.solver not in _HOLD_TRIALS:
            return self.solve
        problem = next(iter(self.problems()))
        if not isinstance(problem.operator, LinearOperator) or problem.operator.channels > 3:
            return self.solve
        without_trial = partial(self.solve, trial=False)
        is_same = np.array_equal(without_trial(problem).values, self.solution.values)
        return without_trial if is_same else self.solve

    @cached_property
    def uncertainty(self) -> NDArray[Any]:
        """The standard deviation of each value of the user's image."""
        maps = []
        for problem in self.problems():
            solution = self.solution or self.solve(problem)
            spread = standard_deviation(problem, self.solve_again, solution.values)
            maps.append(np.abs(problem.finish(spread)))  # which crops, turns and scales, and adds nothing
        return maps[0] if len(maps) == 1 else np.dstack(maps)
