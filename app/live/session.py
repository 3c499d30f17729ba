"""A session at the bench: it carries out the page's orders one by one, and outlasts the bench's faults."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from codedlight.app.live.board import Board, finding_for_page
from codedlight.app.live.calibrations import finished_calibrations, unfinished_calibration
from codedlight.app.live.jobs import CalibrationJob, CaptureJob, Job, Workplace
from codedlight.app.live.orders import Interrupted, Order, Orders, PageRequest
from codedlight.app.live.pace import Pace
from codedlight.app.live.pictures import Preview, no_picture
from codedlight.app.live.runs import RunFolder
from codedlight.app.live.signals import meter_for_page
from codedlight.app.live.viewer import Viewer
from codedlight.cameras import LiveUpdate
from codedlight.cameras.adaptation import converted
from codedlight.config.base import validated
from codedlight.errors import FORESEEN, DeviceError, InputError, finding_of
from codedlight.findings import Finding
from codedlight.formats import Calibration
from codedlight.pipeline.bench import Bench

_SHORTEST_STEP_S = 1 / 60
_RETRY_S = 1.0


class Session:
    """Only `run` touches the devices, on the thread that opened them. Any thread may use the rest.

    Captures and calibrations go into `folder`. On the `board`, ``order`` is what the page has asked for, and
    ``activity`` is what the bench is doing. Without a `calibration`, the folder's newest one that fits is used.
    """

    def __init__(self, bench: Bench, folder: Path, calibration: Calibration | None = None) -> None:
        camera = bench.camera
        self.board = Board()
        self.runs = RunFolder(folder, self._file_in_use)
        self._bench = bench
        self._previews = bench.kind.solvers.previews
        self._use(calibration)
        if calibration is None:
            self._use_newest_in(folder)
        self._orders = Orders(self.board, self._view.sizes, self._previews, camera.config.sample)
        self._pace = Pace(self._orders, camera.devices.virtual)
        self._viewer = Viewer(self.board)
        self._place = Workplace(bench, folder, self.board, self._viewer, self._pace)
        self._order = self._orders.take()
        self._jobs: dict[str, Job] = {}  # the latest of each mode
        self._loss: Finding | None = None  # while a device is lost
        camera.attend(self._prompt)
        self.board.post(capture=None, calibration=None, fault=None, focus=None, meter=None)
        if unfinished := unfinished_calibration(folder):
            job = self._jobs["calibrate"] = CalibrationJob(self._place, replace(self._order, resume=unfinished.name))
            job.show_as_stopped()
        self._post_activity("running")

    def ask(self, changes: Any) -> None:
        """Take a page's request, or refuse it with `InputError`. Returns at once."""
        request = validated(PageRequest, changes, "The request")
        if request.resume is not None and not self._can_resume(request):
            raise InputError(f"There is no unfinished {request.resume} to resume", "start a new one")
        self._orders.give(request)

    def close(self) -> None:
        """Make `run` return after its present step."""
        self._orders.close()

    def run(self) -> None:
        """Serve the page until `close` or Ctrl-C. A fault of the bench is shown on the page; the session goes on."""
        with self._viewer:
            while not self._orders.closed:
                self._order = self._orders.take()
                try:
                    self._serve(self._order)
                except Interrupted:
                    continue

    def _serve(self, order: Order) -> None:
        """A job is tried once. Anything else is tried again and again, until the next order."""
        if order.mode != "pause":  # a paused page keeps the last picture, and the reason why a job failed
            self._viewer.discard()
            self.board.post(fault=None, notice=None, focus=None)
            if order.mode != self.board.since()["activity"]["mode"]:
                self.board.post(**no_picture("Taking the first readings"), meter=None)
        self._post_activity("running")
        while True:
            try:
                self._get_devices_ready()
                self._carry_out(order)
            except FORESEEN as error:
                self._show_fault(error)
            if order.is_job:
                self._orders.end_job()
                return
            self._post_activity("reconnecting" if self._loss else "retrying")
            self._pace.rest(_RETRY_S)

    def _carry_out(self, order: Order) -> None:
        if order.mode == "pause":
            self._pace.rest()
        elif order.mode == "align":
            self._show(self._view.aligning(order.pattern))
        elif order.mode == "preview":
            self._show(self._view.previewing(order.size))
        elif order.mode == "capture":
            capture = self._jobs[order.mode] = CaptureJob(self._place, order, self._view)
            capture.run(self._orders.sample, self._calibration)
        else:
            calibration = self._jobs[order.mode] = CalibrationJob(self._place, order)
            self._use(calibration.run(), calibration.path.name)

    def _show(self, updates: Iterator[LiveUpdate]) -> None:
        solver = self._order.solver
        preview = Preview(solver, self._previews[solver], self._bench.camera.config.view)
        for update in updates:
            self._post_activity("running")
            self.board.post(meter=meter_for_page(update.meter), fault=None)
            self._viewer.offer(partial(preview.of_update, update))
            self._pace.end_step(_SHORTEST_STEP_S)

    # Faults

    def _show_fault(self, error: Exception) -> None:
        """A lost device keeps its first message, which names the cause. Nothing stale stays beside it."""
        finding = self._loss if self._loss and isinstance(error, DeviceError) else finding_of(error)
        if isinstance(error, DeviceError):
            self._loss = finding
        if self._order.mode in ("align", "preview"):
            self._viewer.discard()
            self.board.post(**no_picture("No picture until the fault is put right"))
        self.board.post(fault=finding_for_page(finding), meter=None, focus=None, sequence=None)

    def _get_devices_ready(self) -> None:
        """Stop the patterns, and open the devices again if one was lost, even while nobody was using it."""
        if self._loss is None:
            try:
                if self._view.modulator is not None:
                    self._view.modulator.stop()
                return
            except DeviceError as error:
                self._loss = error.finding
        self._post_activity("reconnecting")
        self._bench.camera.reconnect()
        notice = f"The devices were opened again after this fault: {self._loss}"
        self._loss = None
        self.board.post(notice=notice)
        self._post_activity("running")

    # What the bench and the page are told

    def _use_newest_in(self, folder: Path) -> None:
        """The page says why the newest of all is passed over, if it is."""
        passed_over = None
        for path in finished_calibrations(folder):
            try:
                self._use(Calibration.open(path), path.name)
                break
            except FORESEEN as error:
                passed_over = passed_over or {"name": path.name, "reason": finding_for_page(finding_of(error))}
        self.board.post(passed_over=passed_over)

    def _use(self, calibration: Calibration | None, name: str | None = None) -> None:
        camera = self._bench.camera
        adapted = calibration and converted(camera, calibration)
        camera.plan(adapted)
        self._calibration = calibration  # each capture adapts it by itself, as that may measure on the sample
        self._view = self._bench.kind.live_view(camera, adapted)
        self._view.follow(self._within_sequence)
        about = {
            "camera": self._bench.kind.title,
            "simulated": camera.virtual is not None,
            "calibrated": calibration is not None,
            "patterns": self._view.modulator is not None,
            "sizes": self._view.sizes,
            "solvers": list(self._previews),
        }
        in_use = calibration and {"name": name, "created": calibration.created}
        self.board.post(bench=about, in_use=in_use, passed_over=None)

    def _within_sequence(self, done: int, total: int) -> None:
        self._orders.check_within_block()
        if self._order.is_job:
            self.board.post(sequence={"done": done, "total": total} if done else None)

    def _prompt(self, text: str) -> None:
        self._orders.open_prompt(text)
        try:
            self._pace.rest(until=lambda: not self._orders.prompt_is_open)
        finally:
            self._orders.close_prompt()

    def _post_activity(self, state: Literal["running", "retrying", "reconnecting"]) -> None:
        activity = {"mode": self._order.mode, "state": state}
        if activity != self.board.since().get("activity"):
            self.board.post(activity=activity)

    def _file_in_use(self) -> Path | None:
        return next((job.path for job in list(self._jobs.values()) if job.state == "running"), None)

    def _can_resume(self, request: PageRequest) -> bool:
        if request.mode == "capture":
            return self.runs.can_resume(request.resume or "")
        job = self._jobs.get(request.mode or "")
        return job is not None and job.resumable and job.path.name == request.resume
