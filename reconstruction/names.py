"""The solvers' names. This loads no torch, so a name can be checked before a capture."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from codedlight.errors import InputError
from codedlight.registry import Registry

SolverName = Literal[
    "auto", "linear", "tv", "learned", "best", "pixelcnn", "plug-and-play", "ml", "ista", "fista", "mlnet"
]
SolverChoice = str | Callable[..., Any]
"""The name of one of ours or of an added solver, or a user's own function or torch module."""

ADDED_SOLVERS = Registry[Callable[..., Any]]("solver", "codedlight.solvers", callable, "a function or a torch module")


@dataclass(frozen=True)
class OwnSolver:
    """A user's function or torch module, and the name under which results show it."""

    name: str
    function: Callable[..., Any]

    def __call__(self, *arguments: object) -> Any:
        return self.function(*arguments)


def own_solver(choice: SolverChoice) -> OwnSolver | None:
    """Return the user's solver that `choice` stands for, if it does."""
    if isinstance(choice, OwnSolver):
        return choice
    if isinstance(choice, type):
        raise InputError(f"The solver {choice.__name__} is a class", "give an instance of it")
    if callable(choice):
        name = getattr(getattr(choice, "func", choice), "__name__", type(choice).__name__).strip("<>")
        return OwnSolver(f"own {name}" if name in get_args(SolverName) else name, choice)
    added = None if choice in get_args(SolverName) else ADDED_SOLVERS.get(choice)
    return None if added is None else OwnSolver(choice, added)


def distinct_solvers(choices: Iterable[SolverChoice] | Mapping[str, SolverChoice]) -> list[SolverChoice]:
    """Drop repeats, and give each of the user's solvers a name of its own: its key in a mapping, or a number."""
    named = choices.items() if isinstance(choices, Mapping) else [("", each) for each in dict.fromkeys(choices)]
    found: dict[str, SolverChoice] = {}
    for key, choice in named:
        own = own_solver(choice)
        if own is None:
            found["learned" if choice == "auto" else str(choice)] = choice
        else:
            name = key or own.name
            name = f"{name} {len(found) + 1}" if name in found else name
            found[name] = OwnSolver(name, own.function)
    return list(found.values())


@dataclass(frozen=True)
class SolverFamily:
    """The solvers for one sort of operator.

    Attributes
    ----------
    compared, brief : tuple of str
        Those that a report compares, and those of a short report. For a large image it uses only the first of `brief`.
    previews : mapping
        Those that are quick enough for the live page, the quickest first. Their options trade quality for speed.
    """

    names: tuple[SolverName, ...]
    compared: tuple[SolverName, ...]
    brief: tuple[SolverName, ...]
    previews: Mapping[SolverName, Mapping[str, Any]]

    def require(self, choice: SolverChoice) -> None:
        """Refuse a solver that is neither of this family nor the user's own."""
        if own_solver(choice) is None:
            self.resolve(str(choice))

    def resolve(self, name: SolverChoice) -> SolverName:
        """Return the solver that `name` stands for."""
        if name == "auto":
            return "learned"
        if name not in self.names:
            known = ", ".join(["auto", *self.names, *ADDED_SOLVERS.names()])
            raise InputError(f"There is no solver {name!r} for this camera", f"choose from {known}, or give a function")
        return name


LINEAR = SolverFamily(
    names=("linear", "tv", "learned", "best", "pixelcnn", "plug-and-play"),
    compared=("linear", "tv", "learned"),
    brief=("linear", "learned"),
    previews={"linear": {}, "tv": {"steps": 30}, "learned": {"stages": 6}},
)
JOTS = SolverFamily(
    names=("ml", "ista", "fista", "mlnet", "learned"),
    compared=("ml", "mlnet", "learned"),
    brief=("mlnet", "learned"),
    previews={"ml": {"iterations": 3}, "learned": {}},
)
