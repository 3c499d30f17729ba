"""The bench as a script sees it."""

import json
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from codedlight.cameras import Camera, CameraKind, Forecast
from codedlight.cameras.devices import Simulator, Wiring
from codedlight.cameras.prompter import Ask, terminal_or_nobody
from codedlight.cameras.registry import camera_kind, load_bench
from codedlight.config.schema import BenchConfig, BenchSource
from codedlight.drivers.binary_sensor import BinarySensor
from codedlight.drivers.camera import AreaCamera
from codedlight.drivers.contracts import Detector, Modulator
from codedlight.errors import CalibrationError, CaptureError, ConfigError, DeviceError, WriteError
from codedlight.findings import Finding
from codedlight.formats import Calibration, CalibrationSource, Journal, Run, as_calibration
from codedlight.formats.calibrations import differences
from codedlight.pipeline import dry_run
from codedlight.pipeline.capture import capture
from codedlight.pipeline.functions import holding, naming
from codedlight.pipeline.recovery import recovering
from codedlight.pipeline.wiring import open_tap
from codedlight.progress import Progress, quietly


class Bench:
    """The open devices of a bench file. Get one from `Bench.open`, and use it in a ``with`` block.

    Closing it leaves the devices safe.

    Attributes
    ----------
    kind : CameraKind
    camera : Camera
    """

    def __init__(self, kind: CameraKind[Any], camera: Camera[BenchConfig, Simulator], closer: ExitStack) -> None:
        self.kind = kind
        self.camera = camera
        self._closer = closer

    @classmethod
    def open(
        cls,
        source: BenchSource,
        changes: Mapping[str, object] | None = None,
        ask: Ask | Literal["terminal"] | None = "terminal",
        *,
        detector: Callable[[], ArrayLike] | None = None,
        modulator: Callable[[NDArray[np.bool_]], object] | None = None,
        motor: Callable[[float, float], object] | None = None,
        trace: str | Path | None = None,
        replay: str | Path | None = None,
        every_device: bool = False,
    ) -> Self:
        """Open the devices of a bench file. A failure on the way leaves every device safe.

        Parameters
        ----------
        source : path, str or mapping
            A bench file, a preset such as ``sim-spc``, or a file's sections, such as ``{"region": {"size": 32}}``.
        changes : mapping, optional
            Settings that replace the file's, such as ``{"patterns": {"ratio": 0.1}}`` or ``{"patterns.ratio": 0.1}``.
        ask : callable or None, optional
            Is given each request to the person at the bench, and returns once it is done. By default requests go to
            the terminal. None means that nobody is there.
        detector : callable, optional
            ``read()`` returns the light now, as a number or a 1-D array, in any unit. It replaces the file's detector.
            Three values are red, green and blue; more are a spectrum, or the pixels of a line sensor.
        modulator : callable, optional
            ``show(frame)`` displays booleans until its next call. They have the shape `region.size`, times any
            `region.pitch`. The first and the last frame are black.
        motor : callable, optional
            ``move(x, y)`` goes to an absolute position of a raster scan.
        trace : path, optional
            A new file, in which every exchange with the devices is recorded.
        replay : path, optional
            A trace, which then answers in place of the devices. Any other command raises `ReplayError`.
        every_device : bool
            Try every device, also after one has failed, and name all that fail in one `MissingDevicesError`.
        """
        functions = {"detector": detector, "modulator": modulator, "motor": motor}
        file = holding(load_bench(source, naming(changes, functions)), functions)
        kind = camera_kind(file.config.camera)
        with ExitStack() as stack:
            tap, ask = open_tap(stack, file.text, terminal_or_nobody() if ask == "terminal" else ask, trace, replay)
            camera = kind.camera_class()(file, ask, stack.enter_context(Wiring(tap, every_device)))
            return cls(kind, camera, stack.pop_all())

    @property
    def modulator(self) -> Modulator:
        """The driver, for showing patterns directly."""
        return self.camera.devices.get("modulator", Modulator)

    @property
    def detector(self) -> Detector | AreaCamera | BinarySensor:
        """The driver, for taking readings directly. For a type checker, narrow it with ``isinstance``."""
        return cast(Detector | AreaCamera | BinarySensor, self.camera.devices.open["detector"])

    @property
    def virtual(self) -> Simulator | None:
        """The virtual bench, or None on hardware."""
        return self.camera.virtual

    def calibrate(
        self,
        path: str | Path | None = None,
        resume: bool = False,
        overwrite: bool = False,
        progress: Progress = quietly,
    ) -> Calibration:
        """Calibrate the camera.

        Parameters
        ----------
        path : path, optional
            Where to store the result. Only a calibration with a path can be resumed.
        resume, overwrite : bool
            Finish what an interrupted calibration left, or replace a file that exists already.
        progress : callable
            Is given the steps done and the steps in all.
        """
        if path is None:
            with tempfile.TemporaryDirectory() as folder:
                return self.calibrate(Path(folder) / "calibration.h5", progress=progress)
        path = Path(path)
        if path.suffix.lower() == ".mat" and not self.camera.calibration_fits_mat:
            raise ConfigError("Only a FlatCam's matrices fit a .mat file", f"name it {path.stem}.h5")
        journal = Journal(path)
        with journal.writing(resume, overwrite):
            if resume and journal.finished:
                finished = Calibration.open(path)
                finished.require_bench(self.camera.binding())
                return finished
            try:
                calibration = _measured(self.camera, journal, progress)
                calibration.save(path, overwrite=True)
            except WriteError as error:
                if journal.names():
                    error.add_note("Whatever was measured is kept for `resume=True`.")
                raise
            journal.clear()
        self.camera.prompter.place_if_virtual("sample")
        return calibration

    def capture(
        self,
        path: str | Path,
        calibration: CalibrationSource = None,
        resume: bool = False,
        overwrite: bool = False,
        progress: Progress = quietly,
        *,
        patterns: ArrayLike | None = None,
    ) -> Run:
        """Capture the sample.

        Parameters
        ----------
        path : path
            The run file to write.
        calibration : Calibration or path, optional
            Of this bench. It is stored in the run.
        resume, overwrite : bool
            Finish what an earlier capture left, if anything, or replace a run that exists already.
        progress : callable
            Is given the blocks done and the blocks in all, after each block.
        patterns : array or tensor, shape (count, rows, columns), optional
            Your own, binary or grey: from 0 to 1, from -1 to 1, or uint8. All of them are shown, in place of those
            that the bench file names. The run stores them, so resuming does not need them.
        """
        with self.camera.showing(patterns):
            return capture(self.camera, Path(path), as_calibration(calibration), resume, overwrite, progress)

    def findings(self) -> Iterator[Finding]:
        """Test the bench, and yield what each check finds. A fault that makes further checks pointless is the last."""
        self.camera.devices.connect()
        try:
            yield from self.camera.check()
        except CaptureError as error:
            yield error.finding
        except DeviceError as error:
            with suppress(DeviceError):
                self.camera.reconnect()  # so that closing the bench does not report the same loss again
            yield error.finding

    def dry_run(self, calibration: CalibrationSource = None, *, patterns: ArrayLike | None = None) -> Forecast:
        """Predict the duration and the file size of a capture with this `calibration` and `patterns`, showing none."""
        with self.camera.showing(patterns):
            return dry_run.at_the_bench(self.camera, as_calibration(calibration))

    @classmethod
    def forecast(
        cls, source: BenchSource, changes: Mapping[str, object] | None = None, calibration: CalibrationSource = None
    ) -> Forecast:
        """Like `dry_run`, but at a desk. It opens a device or a vendor's library only if no emulator can stand in.

        Parameters
        ----------
        source, changes
            As in `open`.
        calibration : Calibration or path, optional
            The one that the capture will use. Whether it belongs to the real devices is not checked.
        """
        file = load_bench(source, changes)
        calibration = as_calibration(calibration)
        obstacle = None
        try:
            if forecast := dry_run.at_a_desk(camera_kind(file.config.camera).camera_class(), file, calibration):
                return forecast
        except DeviceError as error:
            obstacle = error.seen.removesuffix(".")
        try:
            with cls.open(source, changes, ask=None) as bench:
                return bench.dry_run(calibration)
        except DeviceError as error:
            if obstacle:
                error.add_note(f"This dry run needs the devices, as an emulator refuses their settings ({obstacle}).")
            raise

    def close(self) -> None:
        """Leave the devices safe, and free them."""
        self._closer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self._closer.__exit__(*exception)

    def __repr__(self) -> str:
        return f"<Bench {self.kind.name}: {self.camera.devices}>"


def _measured(camera: Camera[BenchConfig, Simulator], journal: Journal, progress: Progress) -> Calibration:
    """Take the steps of a calibration that the journal lacks."""
    binding = camera.binding()
    settings = camera.config.model_dump(mode="json", include={"calibration"}) | binding
    started = journal.step("settings", lambda: {"json": json.dumps(settings)})
    if changed := differences(json.loads(str(started["json"])), settings):
        raise CalibrationError(f"The calibration was started with other settings: {changed}. Use `overwrite=True`.")
    camera.findings.clear()
    try:
        calibration = recovering(camera, journal, lambda: camera.calibrate(journal, progress))
    finally:
        if journal.names() == ["settings"]:  # nothing was measured, so nothing stands in the next try's way
            journal.clear()
    return replace(calibration, binding=binding, findings=(*calibration.findings, *camera.findings))
