"""The bench as a script sees it."""

import importlib
import json
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

from codedlight.config.load import load_bench
from codedlight.errors import CalibrationError, ConfigError
from codedlight.pipeline.acquisition.capture import capture
from codedlight.pipeline.acquisition.forecast import Forecast, forecast
from codedlight.pipeline.acquisition.recovery import recovering
from codedlight.pipeline.camera import Camera, Progress
from codedlight.pipeline.checks.check import check
from codedlight.pipeline.checks.findings import Finding
from codedlight.pipeline.hands import Ask, terminal_or_nobody
from codedlight.pipeline.storage.calibrations import Calibration, CalibrationSource, as_calibration, differences
from codedlight.pipeline.storage.journal import Journal
from codedlight.pipeline.storage.runs import Run


def quietly(done: int, total: int) -> None:
    """Show no progress."""


class Bench:
    """The open devices of a bench file. Closing it, or leaving its ``with`` block, leaves them safe."""

    def __init__(self, camera: Camera[Any], closer: ExitStack) -> None:
        self.camera, self._closer = camera, closer

    @classmethod
    def open(
        cls,
        source: str | Path,
        changes: Mapping[str, Any] | None = None,
        ask: Ask | Literal["terminal"] | None = "terminal",
    ) -> Self:
        """Open a bench file or a preset.

        Parameters
        ----------
        changes : mapping, optional
            Settings that replace the file's, such as ``{"patterns": {"ratio": 0.1}}``.
        ask : callable or None, optional
            Is given each request to the person at the bench, and returns once it is done. By default requests go to
            the terminal. None means that nobody is there.
        """
        file = load_bench(source, changes)
        kind = importlib.import_module(f"codedlight.pipeline.{file.config.camera}.camera").Camera
        return cls(*kind.open(file, terminal_or_nobody() if ask == "terminal" else ask))

    @property
    def modulator(self) -> Any:
        """The driver, for showing patterns directly."""
        self.camera.connect_all()
        if "modulator" not in self.camera.devices:
            raise ConfigError("This bench has no modulator.")
        return self.camera.devices["modulator"]

    @property
    def detector(self) -> Any:
        """The driver, for taking readings directly."""
        return self.camera.devices["detector"]

    @property
    def virtual(self) -> Any:
        """The virtual bench, or None on hardware."""
        return self.camera.virtual

    def calibrate(
        self,
        path: str | Path | None = None,
        resume: bool = False,
        overwrite: bool = False,
        progress: Progress = quietly,
    ) -> Calibration:
        """Calibrate the camera. With a `path` the result is stored, and an interrupted calibration can be resumed."""
        if path is None:
            with tempfile.TemporaryDirectory() as folder:
                return self.calibrate(Path(folder) / "calibration.h5", progress=progress)
        if Path(path).suffix.lower() == ".mat" and self.camera.config.camera != "flatcam":
            raise ConfigError(f"Only a FlatCam's calibration can be a .mat file; name it {Path(path).stem}.h5.")
        journal, binding = Journal(Path(path)), self.camera.binding()
        with journal.writing(resume, overwrite):
            if resume and journal.finished:
                finished = Calibration.open(path)
                finished.require_bench(binding)
                return finished
            plan = self.camera.config.model_dump(mode="json", include={"calibration"}) | binding
            started = journal.step("settings", lambda: {"json": json.dumps(plan)})
            if changed := differences(json.loads(str(started["json"])), plan):
                raise CalibrationError(f"The calibration was started with other settings: {changed}. Use --overwrite.")
            try:
                self.camera.notes.clear()
                calibration = recovering(self.camera, journal, lambda: self.camera.calibrate(journal, progress))
                calibration = replace(calibration, binding=binding, notes=(*calibration.notes, *self.camera.notes))
            finally:
                if journal.names() == ["settings"]:  # nothing was measured, so nothing stands in the next try's way
                    journal.clear()
            calibration.save(path, overwrite=True)
            journal.clear()
        if self.virtual:
            self.camera.hands.place("sample")
        return calibration

    def capture(
        self,
        path: str | Path,
        calibration: CalibrationSource = None,
        resume: bool = False,
        overwrite: bool = False,
        progress: Progress = quietly,
    ) -> Run:
        """Capture into a run file. With `resume`, finish what an earlier capture left, if anything."""
        return capture(self.camera, Path(path), as_calibration(calibration), resume, overwrite, progress)

    def findings(self) -> Iterator[Finding]:
        """Test the bench, and yield what each check finds. A finding that is not `sound` has a `remedy`."""
        self.camera.connect_all()
        return check(self.camera)

    def dry_run(self, calibration: CalibrationSource = None) -> Forecast:
        """Predict the duration and the file size of a capture, without showing a pattern."""
        if opened := as_calibration(calibration):
            opened.require_bench(self.camera.binding())
        stored_bytes = sum(array.nbytes for array in opened.arrays.values()) if opened else 0
        return forecast(self.camera, self.camera.plan(opened), stored_bytes)

    def close(self) -> None:
        self._closer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self._closer.__exit__(*exception)
