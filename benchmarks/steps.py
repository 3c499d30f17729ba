"""Everything that the user of a camera waits for, each as a command and as a call. Files go to the current folder."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

import codedlight as cl
from codedlight.app.facts import describe
from codedlight.calibration import stripes
from codedlight.cameras.flatcam.pictures import fitting_pictures
from codedlight.cameras.registry import camera_kind, load_bench

_RECORDED_FRAMES = 256


class Step(NamedTuple):
    """`command` is empty, or `call` is None, where there is only the other way."""

    name: str
    command: str
    call: Callable[[], object] | None


def steps(camera: str, changes: dict[str, Any]) -> Iterator[Step]:
    """Yield the steps of a preset with these changes. Each must be taken, either way, before the next is asked for."""
    Path("bench.yaml").write_text(load_bench(f"sim-{camera}", changes).text)
    yield Step("Open the bench", "capture bench.yaml --dry-run", _on_bench("dry_run"))
    with cl.Bench.open("bench.yaml") as bench:
        yield from _pattern_steps(bench.camera)
    del bench
    yield Step("Calibrate", "calibrate bench.yaml -o cal.h5 --overwrite", _on_bench("calibrate", "cal.h5"))
    capture = "capture bench.yaml --calibration cal.h5 -o run.h5 --overwrite"
    yield Step("Capture", capture, _on_bench("capture", "run.h5", "cal.h5"))
    yield Step("Describe the run", "info run.h5", lambda: describe(cl.Run.open("run.h5")))
    for name, file, options in _recordings(cl.Run.open("run.h5")):
        flags = " ".join(f"--{option}" + f" {value}" * (value is not True) for option, value in options.items())
        call = partial(cl.import_file, file, "imported.h5", overwrite=True, **options)
        yield Step(name, f"import {file} {flags} -o imported.h5 --overwrite", call)
    for solver in camera_kind(camera).solvers.names:
        if solver != "plug-and-play":  # its cost is that of the user's denoiser
            command = f"reconstruct run.h5 --solver {solver} -o image.png --overwrite"
            yield Step(f"`{solver}`", command, partial(cl.reconstruct, "run.h5", solver=solver))
    yield Step("Report", "report run.h5 --overwrite", partial(cl.report, "run.h5", overwrite=True))
    yield Step("All of `run`", "run bench.yaml -o out --overwrite", None)


def _on_bench(method: str, *files: str) -> Callable[[], None]:
    def call() -> None:
        with cl.Bench.open("bench.yaml") as bench:
            getattr(bench, method)(*files, **({"overwrite": True} if files else {}))

    return call


def _pattern_steps(camera: Any) -> Iterator[Step]:
    """What a capture, or a FlatCam's calibration, does on the way to its modulator."""
    config = camera.config

    def frames() -> Iterator[Any]:
        for block in camera.blocks(camera.plan(None).patterns):
            yield (block.halved() if camera.inverts else block).frames()

    def encode() -> None:
        for block in frames():
            for load in block[:, None] if camera.rig.stepped else [block]:
                camera.rig.modulator.prepare(load, camera.rig.placement)

    def screens() -> object:
        size = config.region.size
        return [*map(stripes.codes, size), fitting_pictures(size, config.calibration.pictures)]

    if config.camera == "flatcam":
        yield Step("Make stripes and pictures", "", screens)
    elif config.camera != "binary":
        yield Step("Make the patterns", "", lambda: sum(map(len, frames())))
        yield Step("Make and encode them", "", encode)


def _recordings(run: cl.Run) -> Iterator[tuple[str, str, dict[str, object]]]:
    """Write what other software might have recorded on this bench. Yield the step, the file and its options."""
    header, rng = run.header, np.random.default_rng(0)
    if header.camera == "spc":
        height, width = header.scene.shape
        operator = cl.operators.Hadamard((height, width), len(header.patterns) / (height * width), "zigzag")
        sums = operator.forward(header.scene)
        np.savetxt("log.txt", rng.normal((sums[0] + np.outer(sums, [1, -1]).ravel()) / 2), "%.2f")
        options = {"patterns": "walsh", "order": "zigzag", "size": f"{height}x{width}", "pairs": True}
        yield "Import a text log", "log.txt", options
    elif header.camera == "flatcam":
        for name, frame in zip(("raw.png", "psf.png"), run.readings, strict=False):
            Image.fromarray(frame).save(name)
        yield "Import a raw frame", "raw.png", {"calibration": "cal.h5"}
        yield "Import it with a PSF", "raw.png", {"psf": "psf.png"}
    elif header.camera == "binary":
        np.save("cube.npy", np.resize(run.readings, (_RECORDED_FRAMES, *run.readings.shape[1:])))
        yield f"Import {_RECORDED_FRAMES} frames", "cube.npy", {"format": "photon-cube"}
