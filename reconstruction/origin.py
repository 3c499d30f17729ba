"""What a result remembers of how it was made, so that it can be solved again on demand."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.reconstruction.inverse_problem import InverseProblem
from codedlight.reconstruction.repeats import Solve
from codedlight.reconstruction.result import Result
from codedlight.reconstruction.uncertainty import standard_deviation


@dataclass(frozen=True, repr=False)
class Origin:
    """`problems` poses the readings anew, so that a result of a run holds none. A large spectrum has several.

    `solution` is what `solve` made of the problem, if there is only one and that is known.
    """

    problems: Callable[[], Iterable[InverseProblem]]
    solve: Solve
    solution: Result[Any] | None = None

    @cached_property
    def uncertainty(self) -> NDArray[Any]:
        """The standard deviation of each value of the user's image."""
        maps = []
        for problem in self.problems():
            solution = self.solution or self.solve(problem)
            spread = standard_deviation(problem, self.solve, solution.values)
            maps.append(np.abs(problem.finish(spread)))  # which crops, turns and scales, and adds nothing
        return maps[0] if len(maps) == 1 else np.dstack(maps)
