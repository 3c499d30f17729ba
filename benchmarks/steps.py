"""Everything that a user waits for, each as a command and as a call, on the bench.yaml of the current folder.

Each step must be taken, either way, before the next is asked for.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import codedlight as cl
from codedlight.app.facts import describe
from codedlight.calibration import stripes
from codedlight.cameras.flatcam.pictures import fitting_pictures
from codedlight.cameras.registry import camera_kind, load_bench
from codedlight.drivers.simulated.scenes import load_scene
from codedlight.pipeline.conformance import verify
from codedlight.pipeline.shutdown import shutdown

_RECORDED_FRAMES = 256


class Step(NamedTuple):
    """`command` is empty, or `call` is None, where there is only the other way."""

    name: str
    command: str
    call: Callable[[], object] | None


def of_camera() -> Iterator[Step]:
    """Every step from opening the bench to the report, with each solver."""
    yield Step("Open the bench", "capture bench.yaml --dry-run", _on_bench(cl.Bench.dry_run))
    with cl.Bench.open("bench.yaml") as bench:
        yield from _pattern_steps(bench.camera)
    del bench
    yield from (_CALIBRATE, _CAPTURE)
    yield Step("Describe the run", "info run.h5", lambda: describe(cl.Run.open("run.h5")))
    for name, file, options in _recordings(cl.Run.open("run.h5")):
        flags = " ".join(f"--{option}" + f" {value}" * (value is not True) for option, value in options.items())
        call = partial(cl.import_file, file, "imported.h5", overwrite=True, **options)
        yield Step(name, f"import {file} {flags} -o imported.h5 --overwrite", call)
    solvers = camera_kind(load_bench("bench.yaml").config.camera).solvers.names
    yield from (_solved(name) for name in solvers if name != "plug-and-play")  # its cost is the user's denoiser
    yield Step("Report", "report run.h5 --overwrite", partial(cl.report, "run.h5", overwrite=True))
    yield Step("All of `run`", "run bench.yaml -o out --overwrite", None)


def of_rig(*solvers: str) -> Iterator[Step]:
    """The steps that differ from one rig to another."""
    yield from (_CALIBRATE, _CAPTURE, *map(_solved, solvers))


def of_film() -> Iterator[Step]:
    yield _CALIBRATE
    record = _on_bench(cl.record, "film.h5", calibration="cal.h5", overwrite=True)
    yield Step("Record", "record bench.yaml --calibration cal.h5 -o film.h5 --overwrite", record)
    for name, flag in (("Solve the frames together", ""), ("Solve each by itself", "--separately")):
        call = partial(cl.reconstruct_series, "film.h5", together=not flag)
        yield Step(name, f"reconstruct film.h5 {flag} -o film.gif --overwrite", call)


def of_bench_tools() -> Iterator[Step]:
    """What else is done with a bench, and with the runs of a sweep."""
    config = load_bench("bench.yaml").config
    sized = "--set region.size={}x{} --set patterns.ratio={}".format(*config.region.size, config.patterns.ratio)
    yield Step("`init`", "init spc -o new.yaml --overwrite", None)
    yield Step("`demo`", f"demo spc {sized} --overwrite", None)
    yield Step("Register a function", "", partial(cl.register, _photograph_with_an_edge))
    yield Step("Forecast", "", partial(cl.Bench.forecast, "bench.yaml"))
    yield Step("`check`", "check bench.yaml", _on_bench(lambda bench: list(bench.findings())))
    yield Step("`verify`", "verify bench.yaml", _on_bench(lambda bench: list(verify(bench))))
    yield Step("`shutdown`", "shutdown bench.yaml", partial(shutdown, "bench.yaml"))
    sweep = partial(cl.sweep, "bench.yaml", {"patterns.ratio": [0.05, 0.1]}, overwrite=True)
    yield Step("`sweep` two ratios", "sweep bench.yaml --vary patterns.ratio=0.05,0.1 --overwrite", sweep)
    yield Step("`compare` them", "compare sweep --overwrite", partial(cl.compare, "sweep"))


def of_run_tools() -> Iterator[Step]:
    """What else is done with a run, and with its image. A call is given the image, which a command must first make."""
    height, width = shape = load_bench("bench.yaml").config.region.size
    np.save("scene.npy", _photograph_with_an_edge(shape))
    with cl.Bench.open("bench.yaml", {"simulation": {"scene": "scene.npy"}}) as bench:
        bench.capture("run.h5", bench.calibrate("cal.h5"))
    del bench
    result = cl.reconstruct("run.h5")
    yield Step("Open a calibration", "info cal.h5", partial(cl.Calibration.open, "cal.h5"))
    for file in ("run.mat", "run.csv"):
        call = partial(cl.export, "run.h5", file, overwrite=True)
        yield Step(f"`export` as {Path(file).suffix}", f"export run.h5 -o {file} --overwrite", call)
    yield Step("Pose the problem", "", partial(cl.pose, "run.h5"))
    problem = cl.pose("run.h5")
    yield Step("Solve it", "", problem.solve)
    yield Step("Forward and adjoint", "", lambda: problem.operator.adjoint(problem.operator.forward(result.image)))
    yield Step("Save the image", "", partial(cl.save_image, "image.png", result, overwrite=True))
    yield Step("PSNR and SSIM", "", partial(cl.metrics, result, "scene.npy"))
    measurements = {
        "--edge": partial(cl.edge_resolution, result),
        "--halves": partial(cl.halves_resolution, result),
        f"--line 0,0,{height - 1},{width - 1}": partial(cl.line_profile, result, (0, 0), (height - 1, width - 1)),
        "--uncertainty sigma.tif": result.uncertainty,
    }
    for option, call in measurements.items():
        yield Step(f"`measure {option.split()[0]}`", f"measure run.h5 {option} --overwrite", call)
    holed = np.where(np.random.default_rng(0).random(shape) < 0.5, np.nan, np.load("scene.npy"))
    np.save("holed.npy", holed)
    yield Step("`inpaint` half", "inpaint holed.npy -o filled.npy --overwrite", partial(cl.inpaint, holed))


def _on_bench(work: Callable[..., object], *arguments: object, **options: object) -> Callable[[], None]:
    def call() -> None:
        with cl.Bench.open("bench.yaml") as bench:
            work(bench, *arguments, **options)

    return call


_CALIBRATE = Step(
    "Calibrate", "calibrate bench.yaml -o cal.h5 --overwrite", _on_bench(cl.Bench.calibrate, "cal.h5", overwrite=True)
)
_CAPTURE = Step(
    "Capture",
    "capture bench.yaml --calibration cal.h5 -o run.h5 --overwrite",
    _on_bench(cl.Bench.capture, "run.h5", "cal.h5", overwrite=True),
)


def _solved(solver: str) -> Step:
    command = f"reconstruct run.h5 --solver {solver} -o image.png --overwrite"
    return Step(f"`{solver}`", command, partial(cl.reconstruct, "run.h5", solver=solver))


def _photograph_with_an_edge(shape: tuple[int, int]) -> NDArray[np.float64]:
    """A slanted edge fills a square in one corner."""
    scene = load_scene("camera", shape)
    side = max(32, min(shape) // 3)
    rows, columns = np.indices((side, side)) - side / 2
    scene[:side, :side] = 0.5 + 0.45 * np.tanh(columns - 0.1 * rows)
    return scene


def _pattern_steps(camera: Any) -> Iterator[Step]:
    """What a capture, or a FlatCam's calibration, does on the way to its modulator."""
    config = camera.config

    def frames() -> Iterator[Any]:
        for block in camera._first_blocks(camera.plan(None)):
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
