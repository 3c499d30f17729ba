"""The pictures of the page, as parts of its board."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from codedlight.app.live.board import finding_for_page
from codedlight.app.live.signals import sharpness
from codedlight.app.spelling import for_commands
from codedlight.cameras import LiveUpdate
from codedlight.config.schema import View
from codedlight.findings import Finding
from codedlight.formats import Run
from codedlight.formats.figures import png_address
from codedlight.formats.images import viewable, viewed
from codedlight.formats.parts import one_frame
from codedlight.pipeline.reconstruct import reconstruct
from codedlight.reconstruction.inverse_problem import InverseProblem
from codedlight.reconstruction.names import SolverName
from codedlight.reconstruction.result import Result


def picture(image: NDArray[Any], caption: str, findings: Iterable[Finding] = ()) -> dict[str, Any]:
    """Show an image in 0..1."""
    notes = [finding_for_page(finding) for finding in findings]
    return {"picture": {"source": png_address(image), "caption": for_commands(caption), "findings": notes}}


def no_picture(reason: str) -> dict[str, Any]:
    return {"picture": {"source": None, "caption": for_commands(reason), "findings": []}}


def last_image(result: Result) -> NDArray[Any]:
    """Return a result in 0..1, and of a series its last image."""
    return viewable(result)[-1] if result.series else viewable(result)


def run_picture(run: Run, solver: SolverName, state: str, with_findings: bool = False) -> dict[str, Any]:
    """Reconstruct a run, and show it with its `state` in the caption."""
    result = reconstruct(one_frame(run, -1), solver=solver)
    caption = f"{run.path.name}: {state}, {result.solver}"
    return picture(last_image(result), caption, result.findings if with_findings else ())


@dataclass
class Preview:
    """The frames of one size and one solver. Only these can be compared, so each `Preview` has its own `best`."""

    solver: SolverName
    options: Mapping[str, int]
    view: View
    best: float = 0.0

    def of_update(self, update: LiveUpdate) -> dict[str, Any]:
        """Show a raw picture or a preview, whichever the camera gave, flipped and turned alike."""
        if update.pose is not None:
            return self.of(update.pose())
        if update.picture is None:
            return no_picture(update.caption)
        return picture(viewed(update.picture, self.view.unbalanced), update.caption)

    def of(self, problem: InverseProblem) -> dict[str, Any]:
        """Reconstruct a frame, and show it with its sharpness."""
        result = problem.solve(self.solver, nonnegative=None, together=True, **self.options)
        result = replace(result, image=problem.finish(result.image))
        if result.preview is None:
            shown = viewable(viewed(result.image, self.view))
        else:
            shown = viewed(viewable(result), self.view.unbalanced)
        height, width = shown.shape[:2]
        caption = f"Preview, {height} \N{MULTIPLICATION SIGN} {width}, {result.solver}"
        figure = sharpness(result.image)
        self.best = max(self.best, figure)
        return picture(shown, caption) | {"focus": {"sharpness": figure, "best": self.best}}
