"""Streams a capture into its run file, block by block."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from codedlight.cameras import Camera
from codedlight.cameras.adaptation import adapted_findings, converted, measured_again, revised
from codedlight.errors import CalibrationError, CaptureError, HeldError, InputError, MovedError, finding_of
from codedlight.files import reason_of
from codedlight.findings import Finding
from codedlight.formats import Calibration, Header, Journal, Run
from codedlight.formats.calibrations import differences
from codedlight.formats.runs import TakenBlocks, header_path, write_file
from codedlight.pipeline.lengthening import first_missing, reopen, with_frames_asked
from codedlight.pipeline.recovery import recovering
from codedlight.progress import Progress

_INTERRUPTED = Finding("interrupted", "failed", "The capture was interrupted.", "Carry on with `resume=True`.")
_RETAKEN = Finding(
    "retaken",
    "corrected",
    "The blocks that may show the sample out of its place were taken again. The file keeps them in `/displaced`.",
)
_AFTER_DAMAGE = Finding(
    "film-gap", "corrected", "A stored frame was damaged, so the film went on from it. `/displaced` keeps later ones."
)


def capture(
    camera: Camera[Any, Any],
    path: Path,
    calibration: Calibration | None,
    resume: bool,
    overwrite: bool,
    progress: Progress,
) -> Run:
    """Take the blocks that the run lacks, committing each beside it, and seal the file."""
    for_these_settings = calibration and converted(camera, calibration)
    journal = Journal(path)
    with journal.writing(resume, overwrite):
        if resume and journal.begun:
            earlier = Run.open(path)
            require_same_capture(earlier.header, camera, calibration)
            header = replace(with_frames_asked(earlier, camera.film), stop_reason=None)
            if journal.finished:
                if header.blocks == earlier.header.blocks:
                    return earlier
                reopen(journal, earlier, header)
        else:
            header = new_header(camera, for_these_settings)
            if calibration and for_these_settings and for_these_settings.adapted_from:
                header = _measured_again(camera, journal, header, calibration)
            header = camera.completed(header)
        _Capture(camera, header, journal, progress).run()
    return Run.open(path)


def _measured_again(camera: Camera[Any, Any], journal: Journal, header: Header, original: Calibration) -> Header:
    """Complete the calibration of a new run, which was converted from the `original`, and say so."""
    assert header.calibration is not None
    camera.findings[:] = adapted_findings(header.calibration)
    camera.prompter.place("sample")
    arrays = recovering(camera, journal, lambda: measured_again(camera, original))
    return replace(header, calibration=revised(header.calibration, arrays), findings=tuple(camera.findings))


class _Capture:
    def __init__(self, camera: Camera[Any, Any], header: Header, journal: Journal, progress: Progress) -> None:
        self._camera = camera
        self._header = header
        self._journal = journal
        self._progress = progress
        self._taken = TakenBlocks(journal)
        camera.findings[:] = header.findings

    def run(self) -> None:
        self._save_header()
        try:
            if self._header.film:
                self._set_aside(first_missing(self._taken))
            elif self._taken:  # an earlier sitting may have ended before it noticed a move
                self._set_aside(self._camera.first_displaced(self._header, self._taken))
            recovering(self._camera, self._journal, self._take_the_rest)
        except BaseException as error:
            with suppress(CaptureError, HeldError):  # a full disk must not hide the reason
                if isinstance(error, MovedError):
                    self._set_aside(error.first_displaced)
                self._save_header(finding_of(error) if isinstance(error, Exception) else _INTERRUPTED)
            raise
        if self._journal.names_aside():
            self._camera.record(_AFTER_DAMAGE if self._header.film else _RETAKEN)
        header = replace(self._header, findings=tuple(self._camera.findings), blocks=len(self._taken))
        if header.film:
            header = replace(header, scene=self._camera.true_frames(header, self._taken))
        with self._writing():
            write_file(self._journal.output, header, self._taken.values(), self._taken.aside())
        self._journal.clear()

    def _take_the_rest(self) -> None:
        total = self._header.blocks
        wanted = sorted(set(range(total)) - set(self._taken))
        done = total - len(wanted)
        self._progress(done, total)
        if not wanted:
            return
        self._camera.prompter.place("sample")
        tables = self._camera.capture(self._header, wanted, self._taken)
        try:
            for place, table in enumerate(tables):
                self._update_header()
                with self._writing():
                    self._taken.commit(wanted[place], table)
                done += 1
                self._progress(done, total)
        finally:
            if isinstance(tables, Generator):
                tables.close()
        if not done:
            raise CaptureError("The camera ended the capture before its first block", "check its patterns' strategy")
        self._header = self._camera.as_captured(self._header)
        if done < total:  # it has ended early
            self._progress(done, done)

    def _update_header(self) -> None:
        header = self._camera.as_captured(self._header)
        if header.patterns is not self._header.patterns:  # a block is of no use without its patterns
            with self._writing():
                write_file(header_path(self._journal), header, [])
        if len(self._camera.findings) > len(self._header.findings) or header is not self._header:
            self._header = header
            self._save_header()

    def _set_aside(self, first_displaced: int | None) -> None:
        if first_displaced is not None:
            with self._writing():
                self._taken.set_aside(first_displaced)

    def _save_header(self, stop_reason: Finding | None = None) -> None:
        self._header = replace(self._header, findings=tuple(self._camera.findings), stop_reason=stop_reason)
        with suppress(HeldError), self._writing():  # the findings reach the finished file anyway
            write_file(header_path(self._journal), self._header, [])

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except HeldError as error:
            error.add_note("Whatever was measured is kept for `resume=True`.")
            raise
        except OSError as error:
            safe = f". Its {len(self._taken)} {self._header.block_name} are safe" if self._taken else ""
            raise CaptureError(
                f"{self._journal.output} cannot be written ({reason_of(error)}){safe}",
                "make room on the disk, then pass `resume=True`",
                code="disk",
            ) from error


def _setup(camera: Camera[Any, Any]) -> dict[str, Any]:
    """Everything that must stay the same from the first block of a run to the last."""
    setup = camera.config.model_dump(mode="json", exclude=camera.config.free_on_resume) | camera.binding()
    if camera.virtual:
        setup["simulation"] = {**setup["simulation"], "scene": camera.config.simulation.scene}
    return setup


def new_header(camera: Camera[Any, Any], calibration: Calibration | None) -> Header:
    return Header(
        **vars(camera.plan(calibration)),
        camera=camera.config.camera,
        calibration=calibration,
        view=camera.config.view,
        sample=camera.config.sample,
        bench=camera.file.text,
        setup=_setup(camera),
        devices={role: device.identity for role, device in camera.devices.open.items()},
        simulated=camera.virtual is not None,
    )


def require_same_capture(header: Header, camera: Camera[Any, Any], calibration: Calibration | None) -> None:
    if header.setup is None:
        raise InputError("That run was imported, so there is no capture to resume", "choose another name")
    stored = header.calibration
    if stored and not calibration:
        with suppress(CalibrationError):  # the next check names every setting that has changed
            converted(camera, stored)  # which sets up a virtual bench as it was
    if changed := differences(header.setup, _setup(camera)):
        raise InputError(f"The run was started with other settings: {changed}. Restore them, or start a new run.")
    camera.require_same_patterns(header)
    if calibration and not (stored and stored.comes_from(calibration)):
        raise CalibrationError("The run was not started with this calibration", "resume it without `calibration=`")
