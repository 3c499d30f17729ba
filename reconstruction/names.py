"""Where each solver lives. This loads no torch, so a name can be checked before a capture."""

from codedlight.errors import InputError

SOLVERS = {
    "linear": "linear:solve",
    "tv": "tv:solve",
    "learned": "learned:solve",
    "best": "learned:solve_best",
    "pixelcnn": "pixelcnn.inference:solve",
    "plug-and-play": "plug_and_play:solve",
}
JOT_SOLVERS = {
    "ml": "jots.ml:solve",
    "ista": "jots.sparse:ista",
    "fista": "jots.sparse:fista",
    "mlnet": "jots.mlnet:solve",
    "learned": "jots.learned:solve",
}


def require_solver(name: str, jots: bool = False) -> tuple[str, str]:
    """Return the solver that `name` stands for, and its ``module:function``."""
    solvers, name = JOT_SOLVERS if jots else SOLVERS, "learned" if name == "auto" else name
    if name not in solvers:
        raise InputError(f"There is no solver {name!r} for this camera; choose from auto, {', '.join(solvers)}.")
    return name, f"codedlight.reconstruction.{solvers[name]}"
