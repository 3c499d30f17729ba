"""A session at the bench: aligning, previewing and capturing, as a page asks."""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from codedlight.app.live.signals import finding_for_page, meter_for_page
from codedlight.app.live.viewer import Board, Viewer, picture_of, preview_picture
from codedlight.cameras import AlignmentPattern, LiveUpdate
from codedlight.cameras.adaptation import converted
from codedlight.config.base import Settings, validated
from codedlight.errors import CodedlightError, InputError, finding_of
from codedlight.formats import Calibration, Journal, Run
from codedlight.formats.images import viewable
from codedlight.formats.runs import TakenBlocks
from codedlight.pipeline.bench import Bench
from codedlight.pipeline.reconstruct import reconstruct
from codedlight.reconstruction.names import SolverName

_SHORTEST_STEP_S = 1 / 60
_LONGEST_SIMULATED_S = 0.25
_RETRY_S = 1.0


class PageRequest(Settings):
    """What a page asks for. What it leaves out stays as it is."""

    mode: Literal["pause", "align", "preview", "capture"] = "align"
    pattern: AlignmentPattern = "on"
    size: int = 0
    solver: SolverName = "auto"
    sample: str = Field(default="", max_length=500, pattern=r"^[^\x00]*$")
    resume: bool = False
    done: bool = False
    """The person has done what the bench asked."""


@dataclass
class _Capture:
    path: Path
    done: int = 0
    total: int = 0
    state: Literal["running", "unfinished", "finished"] = "running"


class _Interrupted(BaseException):
    """The page has asked for something else."""


class Session:
    """Only `run` touches the devices, on the thread that opened them. Any thread may `ask` and read the `board`.

    Captures go to the first free name of ``run-001.h5``, ``run-002.h5``, ... in `folder`.
    On the board, ``order`` is the page's latest request, and ``request`` is a prompt for the person at the bench.
    """

    def __init__(self, bench: Bench, folder: Path, calibration: Calibration | None = None) -> None:
        camera = bench.camera
        adapted = calibration and converted(camera, calibration)
        camera.plan(adapted)
        self._bench = bench
        self._folder = folder
        self._calibration = calibration
        view = bench.kind.live_view(camera, adapted)
        self._view = view
        self._previews = bench.kind.solvers.previews
        self.board = Board()
        self._viewer = Viewer(self.board)
        self._changed = threading.Condition()
        size = max(view.sizes[:2], default=0)
        self._requested = PageRequest(size=size, solver=next(iter(self._previews)))
        self._active = self._requested
        self._capture: _Capture | None = None
        self._prompt: str | None = None
        self._closed = False
        self._step_started = (time.monotonic(), camera.clock.now())
        camera.prompter.ask = self._prompt_and_wait
        about = {
            "camera": bench.kind.title,
            "sample": camera.config.sample,
            "simulated": camera.virtual is not None,
            "calibrated": calibration is not None,
            "patterns": view.modulator is not None,
            "sizes": view.sizes,
            "solvers": list(self._previews),
        }
        self.board.post(bench=about, order=self._requested.model_dump(), capture=None, request=None, fault=None)

    def ask(self, changes: Any) -> None:
        """Take a page's request, or refuse it with `InputError`. Returns at once."""
        given = validated(PageRequest, changes, "The request")
        with self._changed:
            if given.done:
                self._set_prompt(None)
                return
            changed = given.model_dump(exclude_unset=True)
            request = self._requested.model_copy(update=changed | {"resume": given.resume})
            if self._requested.mode == "capture" and changed != {"mode": "pause"}:
                raise InputError("A capture is running; stop it first.")
            if request.solver not in self._previews or request.size not in (self._view.sizes or (0,)):
                raise InputError("This bench has no such preview; choose a size and a solver that the page lists.")
            if request.resume and (self._capture is None or self._capture.state != "unfinished"):
                raise InputError("There is no unfinished capture to resume; start a new one.")
            self._set_requested(request)

    def close(self) -> None:
        """Make `run` return after its present step."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def run(self) -> None:
        """Serve the page until `close` or Ctrl-C. A fault of the bench is shown on the page; the session goes on."""
        with self._viewer:
            while not self._closed:
                self._active = self._requested
                try:
                    self._serve(self._active)
                except _Interrupted:
                    continue

    def _serve(self, request: PageRequest) -> None:
        try:
            if self._view.modulator is not None:
                self._view.modulator.stop()
            if request.mode == "capture":
                self._take_run(request)
            elif request.mode == "pause":
                self._wait(None)
            elif request.mode == "align":
                self._show(self._view.aligning(request.pattern))
            else:
                self._show(self._view.previewing(request.size))
        except (CodedlightError, OSError) as error:
            self.board.post(fault=finding_for_page(finding_of(error)), meter=None)
            if request.mode != "capture":
                self._wait(_RETRY_S)
        finally:
            with self._changed:
                if request.mode == "capture" and self._requested is request:
                    self._set_requested(request.model_copy(update={"mode": "pause", "resume": False}))

    def _show(self, updates: Iterator[LiveUpdate]) -> None:
        for update in updates:
            self.board.post(meter=meter_for_page(update.meter), fault=None)
            self._viewer.offer(partial(self._picture, update, self._active.solver))
            self._end_step(_SHORTEST_STEP_S)

    def _picture(self, update: LiveUpdate, solver: SolverName) -> dict[str, Any]:
        if update.pose is None:
            return {"picture": picture_of(update.picture, update.caption)}
        view = self._bench.camera.config.view
        return {"picture": preview_picture(update.pose(), solver, self._previews[solver], view)}

    def _take_run(self, request: PageRequest) -> None:
        camera = self._bench.camera
        if not request.resume or self._capture is None:
            paths = (self._folder / f"run-{number:03d}.h5" for number in count(1))
            self._capture = _Capture(next(path for path in paths if not (path.exists() or Journal(path).names())))
            if "sample" in request.model_fields_set:
                camera.config = camera.config.model_copy(update={"sample": request.sample})
        capture = self._capture
        capture.state = "running"
        self._viewer.drain()
        self.board.post(fault=None, picture={"source": None, "caption": "Waiting for the first block"})
        self._post_capture(capture)
        try:
            progress = partial(self._after_block, capture)
            run = self._bench.capture(capture.path, self._calibration, request.resume, progress=progress)
            capture.state = "finished"
            self._viewer.offer(partial(self._image_of, run, "auto", "finished"))
        finally:
            if capture.state == "running":
                capture.state = "unfinished"
            self._post_capture(capture)

    def _after_block(self, capture: _Capture, done: int, total: int) -> None:
        """Called between blocks. The viewer reads the committed blocks itself.

        Windows cannot replace or remove an open file, so the header is read here, and the viewer is idle at the end.
        """
        capture.done = done
        capture.total = total
        self._post_capture(capture)
        if done == total:
            self._viewer.drain()
            self.board.post(**self._last_meter(capture.path))
            return
        if done:
            self._viewer.offer(partial(self._partial_image, Run.open(capture.path), f"{done} of {total} blocks"))
        self._end_step(0)

    def _partial_image(self, run: Run, state: str) -> dict[str, Any]:
        self.board.post(**self._last_meter(run.path))
        try:
            return self._image_of(run, self._active.solver, state)
        except InputError:  # no block of some colour yet
            return {}

    def _last_meter(self, path: Path) -> dict[str, Any]:
        taken = TakenBlocks(Journal(path))
        return {"meter": meter_for_page(self._view.meter_of(taken[max(taken)]))}

    def _image_of(self, run: Run, solver: SolverName, state: str) -> dict[str, Any]:
        result = reconstruct(run, solver=solver)
        shown = viewable(result)[-1] if result.series else viewable(result)
        picture = picture_of(shown, f"{run.path.name}: {state}, {result.solver}")
        findings = result.findings if state == "finished" else ()
        return {"picture": picture | {"findings": [finding_for_page(finding) for finding in findings]}}

    def _post_capture(self, capture: _Capture) -> None:
        self.board.post(capture={**vars(capture), "path": str(capture.path)})

    def _end_step(self, shortest_s: float) -> None:
        """Stop here if there is a new request. A virtual clock never sleeps, so wait out its time, up to a limit."""
        camera = self._bench.camera
        wall_s, bench_s = self._step_started
        simulated_s = min(camera.clock.now() - bench_s, _LONGEST_SIMULATED_S) if camera.virtual else 0
        self._wait(max(shortest_s, simulated_s) - (time.monotonic() - wall_s))
        self._step_started = (time.monotonic(), camera.clock.now())

    def _interrupted(self) -> bool:
        return self._closed or self._requested is not self._active

    def _wait(self, seconds: float | None) -> None:
        with self._changed:
            # Short waits in a loop, because Ctrl-C does not end a long one on Windows.
            while not self._changed.wait_for(self._interrupted, 0.2 if seconds is None else max(seconds, 0)):
                if seconds is not None:
                    return
        raise _Interrupted

    def _prompt_and_wait(self, prompt: str) -> None:
        with self._changed:
            self._set_prompt(prompt)
        try:
            while self._prompt is not None:
                self._wait(0.05)
        finally:
            with self._changed:
                self._set_prompt(None)

    def _set_prompt(self, prompt: str | None) -> None:
        self._prompt = prompt
        self.board.post(request=prompt)

    def _set_requested(self, request: PageRequest) -> None:
        self._requested = request
        self.board.post(order=request.model_dump())
        self._changed.notify_all()
