"""The command that measures an image."""

import csv
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from codedlight.app import terminal
from codedlight.app.commands.bench import CalibrationFile, Solver
from codedlight.app.commands.runs import Corrections, RunFile
from codedlight.app.terminal import Json, Overwrite
from codedlight.errors import InputError
from codedlight.files import refuse_overwrite, replacing, writing_all

if TYPE_CHECKING:
    from codedlight.pipeline.measurements import LineProfile
    from codedlight.readings import Values


def measure(
    run: RunFile,
    edge: Annotated[bool, typer.Option("--edge", help="Measure the resolution at a slanted edge.")] = False,
    box: Annotated[
        str | None, typer.Option(metavar="TOP,LEFT,BOTTOM,RIGHT", help="Where that edge is. By default it is found.")
    ] = None,
    halves: Annotated[bool, typer.Option("--halves", help="Measure it from two halves of the readings.")] = False,
    line: Annotated[
        str | None, typer.Option(metavar="ROW,COLUMN,ROW,COLUMN", help="Write the profile between two pixels.")
    ] = None,
    width: Annotated[int, typer.Option(help="The pixels across that line to average.")] = 1,
    output: Annotated[Path, typer.Option("--output", "-o", help="The CSV file of the profile.")] = Path("profile.csv"),
    uncertainty: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each pixel's standard deviation, such as to a .tif.")
    ] = None,
    frame: Annotated[int | None, typer.Option(help="The image of a film or a series to measure, from 0.")] = None,
    solver: Solver = "auto",
    ratio: Annotated[float | None, typer.Option(help="Use only the first RATIO x pixels patterns.")] = None,
    noise: Annotated[float | None, typer.Option(help="The standard deviation of a reading.")] = None,
    calibration: CalibrationFile = None,
    corrections: Corrections = "all",
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Measure the image of a run: its resolution, a line profile, or each pixel's uncertainty."""
    from codedlight.formats.images import check_image_path, save_image

    if not (edge or box or halves or line or uncertainty):
        raise InputError("Say what to measure: `edge=True`, `halves=True`, `line=` or `uncertainty=`.")
    sides = _four_numbers("box", box)
    ends = _four_numbers("line", line)
    if ends:
        if output.suffix.lower() != ".csv":
            raise InputError(f"{output} is for the profile, so it must end in .csv.")
        refuse_overwrite(output, overwrite)
    if uncertainty:
        check_image_path(uncertainty, overwrite)

    from codedlight.app.report.measurements import Measurements
    from codedlight.pipeline.measurements import edge_resolution, halves_resolution, line_profile
    from codedlight.pipeline.reconstruct import reconstruct

    result = reconstruct(run, solver=solver, ratio=ratio, noise=noise, calibration=calibration, corrections=corrections)
    if result.series and (halves or uncertainty):
        result.required_origin("An uncertainty" if uncertainty else "A resolution from halves")
    if frame is not None:
        result = result.frame(frame)
    if result.series:
        raise InputError(f"{run} gives a series of {len(result.image)} images", "choose one with `frame=`")
    found = Measurements(
        edge=edge_resolution(result, sides) if edge or sides else None,
        profile=line_profile(result, ends[:2], ends[2:], width, bool(uncertainty)) if ends else None,
        halves=halves_resolution(result) if halves else None,
        uncertainty=result.uncertainty() if uncertainty else None,
    )
    files = []
    with writing_all():
        if found.profile:
            _write_profile(output, found.profile, result.wavelengths_nm)
            files.append(output)
        if uncertainty:
            files += save_image(uncertainty, replace(result, image=result.uncertainty(), preview=None), overwrite)
    if as_json:
        plain = {"edge": _plain(found.edge), "halves": _plain(found.halves)}
        terminal.show_json(plain | {"files": files, "findings": result.findings})
        return
    terminal.show_facts(found.facts())
    terminal.show_findings(result.findings)
    for file in files:
        terminal.say(f"Wrote {file}.")


def _four_numbers(name: str, text: str | None) -> list[float] | None:
    if text is None:
        return None
    try:
        first, second, third, fourth = map(float, text.split(","))
    except ValueError:
        raise InputError(f"`{name}={text}` is not four numbers", "write them with commas, as in 10,8,40,56") from None
    return [first, second, third, fourth]


def _plain(measured: Any) -> dict[str, Any] | None:
    return measured and {
        name: each.tolist() if hasattr(each, "tolist") else each for name, each in vars(measured).items()
    }


def _write_profile(path: Path, profile: "LineProfile", wavelengths_nm: "Values | None") -> None:
    columns = {f"distance_{profile.unit}": profile.distances}
    for name, values in (("value", profile.values), ("uncertainty", profile.uncertainty)):
        if values is not None and values.ndim == 1:
            columns[name] = values
        elif values is not None:
            for index, channel in enumerate(values.T):
                band = "" if wavelengths_nm is None else f"_{wavelengths_nm[index]:g}nm"
                columns[f"{name}_{index + 1}{band}"] = channel
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*(each.tolist() for each in columns.values()), strict=True)])
