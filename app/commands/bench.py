"""The commands that use a bench."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from codedlight.app import terminal
from codedlight.app.spelling import shown
from codedlight.app.terminal import Json, Overwrite
from codedlight.config import shipped_presets
from codedlight.config.changes import ChangedBench, read_changes, read_grid
from codedlight.errors import CaptureError, InputError, MissingDevicesError
from codedlight.findings import Finding

if TYPE_CHECKING:
    from codedlight.cameras.prompter import Ask
    from codedlight.formats.header import Ending
    from codedlight.pipeline.bench import Bench


def file_or_preset(name: str) -> ChangedBench:
    """The help shows this function's name as the argument's type."""
    return ChangedBench(name)


BenchName = Annotated[
    ChangedBench,
    typer.Argument(metavar="BENCH", parser=file_or_preset, help="A bench file, or a preset such as sim-spc."),
]
"""A command with a parameter `bench` of this type gets --set from `cli.py`, and finds those changes in it."""
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Replace a setting of the bench file, as in patterns.ratio=0.1. With no value it gets its default. "
        "Repeat it for more.",
    ),
]
CameraName = Annotated[
    str, typer.Argument(metavar="CAMERA", help=f"{', '.join(shipped_presets())}, or one that a package adds.")
]
Folder = Annotated[Path, typer.Option("--output", "-o", help="The folder for the run and its pictures.")]
File = Annotated[Path, typer.Option("--output", "-o", help="The file to write.")]
CalibrationFile = Annotated[Path | None, typer.Option("--calibration", help="A file from `codedlight calibrate`.")]
Resume = Annotated[bool, typer.Option("--resume", help="Finish what an interrupted command left.")]
Solver = Annotated[
    str,
    typer.Option(
        help="auto, linear, tv, learned, best, pixelcnn; for binary sensors ml, ista, fista, mlnet; or a plugin's."
    ),
]
Trace = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Record every exchange with the devices in this new file, as for a bug report."),
]
Replay = Annotated[Path | None, typer.Option(metavar="FILE", help="Let this trace answer in place of the devices.")]


def person_at_terminal() -> "Ask | None":
    from codedlight.cameras.prompter import ask_at_terminal, terminal_or_nobody

    def ask(request: str) -> None:
        terminal.clear_for_prompt()
        ask_at_terminal(request)

    return ask if terminal_or_nobody() else None


def open_bench(name: ChangedBench, trace: Path | None, replay: Path | None, every_device: bool = False) -> "Bench":
    from codedlight.pipeline.bench import Bench

    return Bench.open(name, ask=person_at_terminal(), trace=trace, replay=replay, every_device=every_device)


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        terminal.errors.print("Interrupted. Whatever was measured is kept; the same command with --resume carries on.")
        raise


def demo(
    camera: CameraName = "spc",
    output: Folder = Path("out"),
    overwrite: Overwrite = False,
    trace: Trace = None,
    replay: Replay = None,
    settings: Settings = None,
) -> None:
    """Run a simulated camera from calibration to image, with nothing attached."""
    from codedlight.cameras.registry import preset_path

    preset = ChangedBench(preset_path(camera), read_changes(settings or ()))
    run(preset, output, overwrite=overwrite, trace=trace, replay=replay)


def init(camera: CameraName = "spc", output: File = Path("bench.yaml"), overwrite: Overwrite = False) -> None:
    """Write a commented bench file to edit."""
    from codedlight.cameras.registry import preset_path
    from codedlight.files import refuse_overwrite, write_atomically

    preset = preset_path(camera)
    refuse_overwrite(output, overwrite)
    write_atomically(output, preset.read_bytes())
    terminal.say(f"Wrote {output}. Its devices are simulated, so you can try it now: codedlight run {output} -o out")


def run(
    bench: BenchName,
    output: Folder = Path("out"),
    calibration: CalibrationFile = None,
    solver: Solver = "auto",
    resume: Resume = False,
    overwrite: Overwrite = False,
    trace: Trace = None,
    replay: Replay = None,
) -> None:
    """Calibrate, capture and reconstruct.

    It asks for the calibration target, and then for the sample. With --calibration nobody has to be there.
    """
    from codedlight.app import job

    with _resumable(), open_bench(bench, trace, replay) as opened:
        opened.kind.solvers.require(solver)
        taken = job.take_run(opened, output, calibration, resume, overwrite, terminal.progress_bar)
    result, psnr = job.make_pictures(taken, output, solver)
    terminal.show_findings(taken.header.calibration.findings if taken.header.calibration else ())
    terminal.show_findings(result.findings)
    _say_ending(taken.header.ending)
    picture = output / job.main_picture(taken)
    terminal.say(f"Wrote {taken.path}, {picture} and {output / 'report.html'} (solver {result.solver}).")
    if psnr is not None:
        terminal.say(f"PSNR {psnr:.2f} dB against the simulated scene: see {output / 'comparison.png'}")


def calibrate(
    bench: BenchName,
    output: File = Path("calibration.h5"),
    resume: Resume = False,
    overwrite: Overwrite = False,
    trace: Trace = None,
    replay: Replay = None,
) -> None:
    """Calibrate the camera. Put the calibration target in place first."""
    from codedlight.app.facts import describe_quality

    with _resumable(), open_bench(bench, trace, replay) as opened, terminal.progress_bar("Calibrating") as progress:
        calibration = opened.calibrate(output, resume, overwrite, progress)
    terminal.show_facts(describe_quality(calibration).values())
    terminal.show_findings(calibration.findings)
    terminal.say(f"Wrote {output}.")


def capture(
    bench: BenchName,
    output: File = Path("run.h5"),
    calibration: CalibrationFile = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only predict the duration and the size. Needs no device.")
    ] = False,
    trace: Trace = None,
    replay: Replay = None,
) -> None:
    """Capture the sample into a run file."""
    if dry_run:
        from codedlight.pipeline.bench import Bench

        if trace or replay:
            raise InputError("A dry run uses no device", "leave out `trace=` and `replay=`")
        terminal.show_facts(Bench.forecast(bench, calibration=calibration).facts())
        return
    with _resumable(), open_bench(bench, trace, replay) as opened, terminal.progress_bar("Capturing") as progress:
        taken = opened.capture(output, calibration, resume, overwrite, progress)
    terminal.show_findings(taken.findings)
    _say_ending(taken.header.ending)
    terminal.say(f"Wrote {output}. Next: codedlight reconstruct {output} -o image.png")


def _say_ending(ending: "Ending | None") -> None:
    if ending:
        terminal.say(f"The capture {ending}.")


def record(
    bench: BenchName,
    frames: Annotated[int | None, typer.Option(help="How many frames to take. By default `film.frames`.")] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="A film, which ends in .h5, or a folder for a whole run of each frame. By default film.h5, or the "
            "folder recording for a camera without patterns.",
        ),
    ] = None,
    calibration: CalibrationFile = None,
    interval: Annotated[
        float | None,
        typer.Option(help="The least seconds from the start of a frame to the next. By default `film.interval_s`."),
    ] = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    trace: Trace = None,
    replay: Replay = None,
) -> None:
    """Film a moving sample, or take a time lapse.

    With --resume, more --frames lengthen a finished recording, and fewer end an interrupted film where it stands.
    """
    from codedlight.app.facts import describe_film
    from codedlight.formats import Run
    from codedlight.pipeline import video

    with _resumable(), open_bench(bench, trace, replay) as opened, terminal.progress_bar("Recording") as progress:
        output = output or Path("film.h5" if opened.camera.can_film else "recording")
        paths = video.record(opened, output, frames, calibration, interval, resume, overwrite, progress)
    written = f"{len(paths)} runs into {output}"
    if video.names_a_film(output):
        film = Run.open(output)
        terminal.show_facts(describe_film(film))
        terminal.show_findings(film.findings)
        written = str(output)
    terminal.say(f"Wrote {written}. Next: codedlight reconstruct {output} -o video.gif")


def sweep(
    bench: BenchName,
    vary: Annotated[
        list[str],
        typer.Option(
            metavar="KEY=A,B,...",
            help="A setting and its values, as in patterns.ratio=0.1,0.5. Repeat it for more settings.",
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the runs.")] = Path("sweep"),
    calibration: CalibrationFile = None,
    uncalibrated: Annotated[
        bool,
        typer.Option(
            "--uncalibrated", help="Capture without any calibration, so that a setting such as a gain can vary."
        ),
    ] = False,
    resume: Resume = False,
    overwrite: Overwrite = False,
) -> None:
    """Capture a run for every combination of some settings, with one calibration.

    --resume takes what is missing, with the folder's calibration. --overwrite takes every point again.
    """
    from codedlight.pipeline.sweep import sweep

    with _resumable(), terminal.progress_bar("Calibrating") as steps, terminal.progress_bar("Sweeping") as points:

        def progress(done: int, total: int) -> None:
            if not done:  # only one bar can be shown at a time
                terminal.clear_for_prompt()
            points(done, total)

        runs = sweep(
            bench,
            read_grid(vary),
            output,
            calibration,
            resume,
            overwrite,
            progress,
            uncalibrated=uncalibrated,
            calibration_progress=steps,
            ask=person_at_terminal(),
        )
    terminal.say(f"{output} has the {len(runs)} runs. Next: codedlight compare {output}")


def check(bench: BenchName, as_json: Json = False, trace: Trace = None, replay: Replay = None) -> None:
    """Test the bench before a long run, and give a remedy for each fault. Put a white target or the sample in view.

    It ends with status 1 if there is a fault. It also names every device or library that is missing.
    """
    findings = []

    def report(found: Iterable[Finding]) -> None:
        for finding in found:
            findings.append(finding)
            if not as_json:
                verdict, style = ("ok", None) if finding.sound else ("FAULT", "red")
                terminal.console.print(f"{verdict:<6}{shown(finding)}", style=style, soft_wrap=True)

    try:
        with open_bench(bench, trace, replay, every_device=True) as opened:
            report(opened.findings())
    except MissingDevicesError as error:
        report(error.findings)
    faults = list(dict.fromkeys(finding.code for finding in findings if not finding.sound))
    if as_json:
        terminal.show_json({"ready": not faults, "findings": findings})
        raise typer.Exit(1 if faults else 0)
    if faults:
        raise CaptureError(
            f"The check found fault with: {', '.join(faults)}. Apply the remedies above, and check again."
        )
    terminal.say("The bench is ready.")
