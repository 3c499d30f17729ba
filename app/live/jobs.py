"""A capture or a calibration that the page has started, and how far it has come."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Literal

from codedlight.app.facts import describe_quality
from codedlight.app.live.board import Board, finding_for_page
from codedlight.app.live.calibrations import STEM
from codedlight.app.live.orders import Interrupted, Order
from codedlight.app.live.pace import Pace
from codedlight.app.live.pictures import no_picture, run_picture
from codedlight.app.live.signals import meter_for_page
from codedlight.app.live.viewer import Viewer
from codedlight.cameras import LiveView
from codedlight.errors import InputError
from codedlight.formats import Calibration, Journal, Run
from codedlight.formats.runs import TakenBlocks
from codedlight.pipeline.bench import Bench
from codedlight.reconstruction.names import SolverName

JobState = Literal["running", "stopped", "failed", "finished"]


@dataclass(frozen=True)
class Workplace:
    """What every job of a session works with."""

    bench: Bench
    folder: Path
    board: Board
    viewer: Viewer
    pace: Pace


class Job:
    """Writes one file: the one that the order resumes, or else ``stem-001.h5`` or the next that is free.

    Its progress is the board's `part`.
    """

    part: str
    stem: str

    def __init__(self, place: Workplace, order: Order) -> None:
        self._place = place
        self._resumes = order.resume is not None
        self.path = place.folder / order.resume if order.resume else self._free_path()
        self.state: JobState = "running"
        self._done = 0
        self._total = 0

    def _free_path(self) -> Path:
        paths = (self._place.folder / f"{self.stem}-{number:03d}.h5" for number in count(1))
        return next(path for path in paths if not (path.exists() or Journal(path).names()))

    @property
    def resumable(self) -> bool:
        return self.state in ("stopped", "failed") and bool(Journal(self.path).names())

    @contextmanager
    def _running(self) -> Iterator[None]:
        """Show how the work inside ends."""
        self._post()
        try:
            yield
            self.state = "finished"
        except BaseException as error:
            self.state = "stopped" if isinstance(error, Interrupted | KeyboardInterrupt) else "failed"
            raise
        finally:
            self._post()

    def _advance(self, done: int, total: int) -> None:
        self._done = done
        self._total = total
        self._post()

    def _post(self) -> None:
        file = {"name": self.path.name, "path": str(self.path.absolute())}
        progress = {"state": self.state, "done": self._done, "total": self._total, "resumable": self.resumable}
        self._place.board.post(**{self.part: file | progress}, sequence=None)


class CaptureJob(Job):
    """Takes a run. Its image is made on the viewer's thread, from the blocks that are on disk."""

    part = "capture"
    stem = "run"

    def __init__(self, place: Workplace, order: Order, view: LiveView[Any]) -> None:
        super().__init__(place, order)
        self._solver: SolverName = order.solver
        self._view = view

    def run(self, sample: str, calibration: Calibration | None) -> None:
        """A run that is resumed keeps its own sample and calibration."""
        bench = self._place.bench
        bench.camera.config = bench.camera.config.model_copy(update={"sample": sample})
        calibration = None if self._resumes else calibration
        self._place.board.post(**no_picture(f"{self.path.name}: the image comes with the first block"))
        try:
            with self._running():
                bench.capture(self.path, calibration, self._resumes, progress=self._after_block)
        finally:
            self._show_outcome()

    def _after_block(self, done: int, total: int) -> None:
        """Windows cannot replace or remove an open file. So the header is read here, and the viewer ends idle."""
        self._advance(done, total)
        if done == total:
            self._place.viewer.drain()
            self._place.board.post(**self._latest_meter())
            return
        if done:
            self._place.viewer.offer(partial(self._meter_and_picture, Run.open(self.path)))
        self._place.pace.end_step()

    def _meter_and_picture(self, run: Run) -> dict[str, Any]:
        """Only the viewer posts them, so that neither arrives after the bench has turned to something else."""
        return self._latest_meter() | self._partial_picture(run)

    def _partial_picture(self, run: Run) -> dict[str, Any]:
        try:
            return run_picture(run, self._solver, _blocks_of(run))
        except InputError:
            return no_picture(f"{run.path.name}: {_blocks_of(run)}, too few for an image")

    def _latest_meter(self) -> dict[str, Any]:
        taken = TakenBlocks(Journal(self.path))
        return {"meter": meter_for_page(self._view.meter_of(taken[max(taken)]))}

    def _show_outcome(self) -> None:
        board = self._place.board
        viewer = self._place.viewer
        viewer.discard()
        if self.state == "finished":
            board.post(picture=board.since()["picture"] | {"caption": f"{self.path.name}: making the image"})
            viewer.offer(lambda: _finished_picture(Run.open(self.path)))
        elif self.resumable:
            show = self._meter_and_picture if self.state == "stopped" else self._partial_picture  # no level by a fault
            viewer.offer(lambda: show(Run.open(self.path)))
        else:
            board.post(**no_picture(f"No image: the capture {self.state} before its first block"))


def _finished_picture(run: Run) -> dict[str, Any]:
    ending = run.header.ending
    return run_picture(run, "auto", f"finished (it {ending})" if ending else "finished", with_findings=True)


def _blocks_of(run: Run) -> str:
    return f"{run.blocks_taken} of {run.header.blocks} blocks"


class CalibrationJob(Job):
    """Calibrates, and shows the quality in place of a picture."""

    part = "calibration"
    stem = STEM

    def show_as_stopped(self) -> None:
        """Offer to resume what an earlier session began."""
        self.state = "stopped"
        self._post()

    def run(self) -> Calibration:
        """Somebody may have changed the target for a preview, so it is always asked for."""
        board = self._place.board
        prompter = self._place.bench.camera.prompter
        prompter.target = None
        board.post(**no_picture(f"{self.path.name}: calibrating"))
        try:
            with self._running():
                calibration = self._place.bench.calibrate(self.path, self._resumes, progress=self._after_step)
        finally:
            prompter.target = prompter.target or "white"  # it may be there, so the next capture asks for the sample
            prompter.place_if_virtual("sample")
            board.post(**no_picture(f"{self.path.name}: {self.state}"))
        notes = [finding_for_page(finding) for finding in calibration.findings]
        facts = [(fact.name, fact.value) for fact in describe_quality(calibration).values()]
        board.post(picture=board.since()["picture"] | {"facts": facts, "findings": notes})
        return calibration

    def _after_step(self, done: int, total: int) -> None:
        self._advance(done, total)
        if done < total:
            self._place.pace.end_step()
