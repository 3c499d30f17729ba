"""Streams a capture into its run file, block by block."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from codedlight.errors import CalibrationError, CaptureError, InputError
from codedlight.pipeline.acquisition.recovery import recovering
from codedlight.pipeline.camera import Camera, Progress
from codedlight.pipeline.storage.calibrations import Calibration, differences
from codedlight.pipeline.storage.journal import Arrays, Journal
from codedlight.pipeline.storage.runs import Header, Run, header_path, write_file


def capture(
    camera: Camera[Any], path: Path, calibration: Calibration | None, resume: bool, overwrite: bool, progress: Progress
) -> Run:
    """Take the blocks that the run lacks, committing each beside it, and seal the file."""
    if calibration is not None:
        calibration.require_bench(camera.binding())
    journal = Journal(path)
    with journal.writing(resume, overwrite):
        if resume and journal.begun:
            earlier = Run.open(path)
            header = _resumed(earlier.header, camera, calibration)
            if journal.finished:
                return earlier
        else:
            header = _header(camera, calibration)
            write_file(header_path(journal), header, [])
        camera.notes[:] = header.settings.get("notes", ())
        recovering(camera, journal, partial(_take_the_rest, camera, header, journal, progress))
        with _keeping(journal):
            write_file(path, _noted(header, camera), _committed(journal, header))
        journal.clear()
    return Run.open(path)


def _take_the_rest(camera: Camera[Any], header: Header, journal: Journal, progress: Progress) -> None:
    taken = set(journal.names())
    wanted = [block for block in range(header.blocks) if _name(block) not in taken]
    progress(len(taken), header.blocks)
    if not wanted:
        return
    camera.hands.place("sample")
    blocks: Any = camera.capture(header, wanted, lambda block: journal.read(_name(block)))
    noted = len(header.settings.get("notes", ()))
    with closing(blocks):
        for done, (block, columns) in enumerate(zip(wanted, blocks, strict=True), len(taken) + 1):
            with _keeping(journal):
                if len(camera.notes) > noted:
                    write_file(header_path(journal), _noted(header, camera), [])
                    noted = len(camera.notes)
                journal.commit(_name(block), _numbered(columns, block))
            progress(done, header.blocks)


def _noted(header: Header, camera: Camera[Any]) -> Header:
    return replace(header, settings=header.settings | {"notes": list(camera.notes)})


@contextmanager
def _keeping(journal: Journal) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CaptureError(
            f"{journal.output} cannot be written ({error.strerror or error}). Its {len(journal.names())} blocks are "
            "safe; make room on the disk, then pass --resume."
        ) from error


def _name(block: int) -> str:
    return f"{block:08d}"


def _numbered(columns: Arrays, block: int) -> Arrays:
    return {**columns, "block": np.full(len(columns["readings"]), block, np.int32)}


def _committed(journal: Journal, header: Header) -> Iterator[Arrays]:
    return (journal.read(_name(block)) for block in range(header.blocks))


def _described(camera: Camera[Any]) -> dict[str, Any]:
    """Everything that must stay the same from the first block of a run to the last."""
    free = {"sample", "view", "calibration", "simulation", "complements", "accept_flicker", *camera.drivers}
    described = camera.config.model_dump(mode="json", exclude=free) | camera.binding()
    if camera.virtual:
        described["simulation"] = {**described["simulation"], "scene": camera.config.simulation.scene}
    return described


def _header(camera: Camera[Any], calibration: Calibration | None) -> Header:
    plan = camera.plan(calibration)
    return Header(
        camera=camera.config.camera,
        settings={**plan.settings, "view": camera.config.view.model_dump(mode="json"), "bench": _described(camera)},
        patterns=plan.patterns,
        calibration=calibration,
        sample=camera.config.sample,
        bench=camera.file.text,
        devices={role: device.identity for role, device in camera.devices.items()},
        simulated=camera.virtual is not None,
        scene=plan.scene,
        blocks=plan.blocks,
    )


def _resumed(header: Header, camera: Camera[Any], calibration: Calibration | None) -> Header:
    if "bench" not in header.settings:
        raise InputError("That run was imported, so there is no capture to resume; choose another name.")
    if changed := differences(header.settings["bench"], _described(camera)):
        raise InputError(f"The run was started with other settings: {changed}. Restore them, or start a new run.")
    stored = header.calibration.arrays if header.calibration else {}
    if calibration and not all(np.array_equal(stored.get(name, ()), each) for name, each in calibration.arrays.items()):
        raise CalibrationError("The run was not started with this calibration; resume it without --calibration.")
    return header
