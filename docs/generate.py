"""Writes the reference pages of the settings, the drivers and the commands from the source: python -m docs.generate"""

import inspect
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import typer.main
from pydantic import BaseModel

from codedlight.app.cli import app
from codedlight.cameras.bare_sensor.settings import BareSensorConfig
from codedlight.cameras.patterned.settings import PatternedConfig
from codedlight.cameras.registry import CAMERAS
from codedlight.config.base import section_of
from codedlight.config.schema import ROLES, BenchConfig, DeviceEntry

FOLDER = Path(__file__).with_name("reference")
NOTICE = "<!-- Generated from the source by `python -m docs.generate`. Do not edit it. -->"
KINDS = {name: CAMERAS.known[name] for name in ("spc", "lisens", "flatcam", "lensless", "binary", "scan")}
SHARED_KEYS = {"Every camera": BenchConfig, "Cameras with patterns": PatternedConfig, "Bare sensors": BareSensorConfig}
SHARED_OPTIONS = ("--set", "--plugin", "--overwrite", "--trace", "--replay")
WRITTEN_AS: dict[str, str] = {
    **dict.fromkeys(map(str, ROLES), "a [device entry](driver-settings.md)"),
    "crop": "`RxC` or `RxC+TOP+LEFT`",
    "simulation.field": "the keys of `region`",
}
"""Sections that get one row, and not one for each of their keys."""
SEE_ALSO = {
    "explanation/simulator.md": "simulation",
    "how-to/adaptive.md": "patterns",
    "how-to/check.md": "check",
    "how-to/compare.md": "sweep compare",
    "how-to/exchange.md": "export",
    "how-to/import.md": "import",
    "how-to/inpaint.md": "inpaint",
    "how-to/live.md": "live",
    "how-to/own-patterns.md": "patterns",
    "how-to/report.md": "report",
    "how-to/solvers.md": "reconstruct",
    "how-to/train.md": "train",
    "how-to/units.md": "view measure",
    "how-to/video.md": "film record",
    "reference/alp.md": "alp4",
    "reference/dlpc900.md": "dlpc900 dlpc900-hid",
    "reference/drivers.md": "devices verify shutdown",
    "reference/findings.md": "info",
    "reference/lisens.md": "tcd1304 pylon-line",
    "reference/photodiode.md": "serial-photodiode",
    "reference/screen.md": "screen",
    "reference/voltmeters.md": "keysight-dmm ni-daqmx",
    "rigs/binary.md": "binary replay virtual-jots",
    "rigs/cameras.md": "summing webcam genicam pylon micro-manager pi-camera",
    "rigs/counters.md": "photons ni-counter",
    "rigs/flatcam.md": "flatcam",
    "rigs/instruments.md": "function serial-text visa-meter pm100 keithley",
    "rigs/lensless.md": "lensless",
    "rigs/lisens.md": "lisens",
    "rigs/scanning.md": "scan serial-motor",
    "rigs/single-pixel.md": "spc",
    "rigs/spectrometers.md": "ocean avantes",
    "rigs/streaming.md": "dlpc900-video dlpc350",
}
"""The headings that link to each page."""
NOUNS = {"integer": "whole number", "number": "number", "string": "text"}
BOUNDS = {
    "minimum": " from {}",
    "exclusiveMinimum": " above {}",
    "maximum": ", up to {}",
    "exclusiveMaximum": ", below {}",
}


class Row(NamedTuple):
    """A key of the bench file. The row of a section has no `takes`."""

    name: str
    takes: str
    default: str
    meaning: str


class Option(NamedTuple):
    """An argument or an option of a command, with the name of its value."""

    name: str
    default: str
    meaning: str


def _number(value: float) -> str:
    return np.format_float_positional(value, precision=6, trim="-")


def _limit(value: float) -> str:
    return f"{value:,.0f}" if value >= 10_000 else _number(value)


def _written(value: object) -> str:
    """Return a value as a bench file or a command line has it."""
    match value:
        case bool():
            return str(value).lower()
        case float():
            return _number(value)
        case tuple():
            return f"[{', '.join(map(_written, value))}]"
        case Path():
            return value.as_posix()
    return str(value)


def _code(value: object) -> str:
    return "" if value in (None, "", (), {}) else f"`{_written(value)}`"


def _either(choices: Iterable[str], last: str = "or") -> str:
    *others, final = dict.fromkeys(filter(None, choices))
    return f"{', '.join(others)} {last} {final}" if others else final


def _takes(schema: Mapping[str, Any]) -> str:
    """Word the type and the limits in a JSON schema."""
    match schema:
        case {"anyOf": [*choices]}:
            return _either(_takes(each) for each in choices if each != {"type": "null"})
        case {"enum": [*choices]}:
            return _either(map(_code, choices))
        case {"const": choice}:
            return _code(choice)
        case {"prefixItems": [first, *others]}:
            return f"{1 + len(others)} values, each a {_takes(first)}"
        case {"items": item, "maxItems": most}:
            return f"list of up to {most} ({_takes(item)})"
        case {"items": item}:
            return f"list ({_takes(item)})"
        case {"type": "boolean"}:
            return "`true` or `false`"
        case {"type": "object"}:
            return "keys and values"
        case {"type": "null"}:
            return "nothing"
    limits = (words.format(_limit(schema[bound])) for bound, words in BOUNDS.items() if bound in schema)
    return NOUNS[schema["type"]] + "".join(limits)


def _about(documented: object) -> str:
    return " ".join((documented.__doc__ or "").split())


@cache
def keys_of(model: type[BaseModel], prefix: str = "") -> list[Row]:
    """Return a row for each key and each section of `model`, at any depth."""
    rows = []
    for name, schema in model.model_json_schema()["properties"].items():
        field = model.model_fields[name]
        key = prefix + name
        section = section_of(field.annotation)
        if section and key not in WRITTEN_AS:
            rows += [Row(key, "", "", _about(section)), *keys_of(section, f"{key}.")]
        else:
            default = "required" if field.is_required() else _code(field.get_default(call_default_factory=True))
            rows.append(Row(key, WRITTEN_AS.get(key) or _takes(schema), default, field.description or ""))
    return rows


def _table(rows: Iterable[tuple[str, ...]], titles: tuple[str, ...] = ("Key", "Takes", "Default", "Meaning")) -> str:
    cells = [(f"`{name}`", *others) for name, *others in rows]
    lines = [titles, ["---"] * len(titles), *cells] if cells else []
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def _link(heading: str, page: str = "") -> str:
    return f"[{heading}]({page}#{heading.strip('`').lower().replace(' ', '-')})"


def _title(page: str) -> str:
    return re.findall(r"(?m)^# (.*)", (FOLDER.parent / page).read_text("utf-8"))[0]


def _see_also(heading: str) -> str:
    links = [f"[{_title(page)}](../{page})" for page, headings in SEE_ALSO.items() if heading in headings.split()]
    return f"See also: {', '.join(links)}." if links else ""


def _sections(rows: list[Row], every: list[Row], linked: bool) -> Iterator[str]:
    """Yield a table of the plain keys among `rows`, and one for each section, which `every` describes."""
    sections = {row.name: row.meaning for row in every if not row.takes}
    yield _table(row for row in rows if row.takes and "." not in row.name)
    dotted = (row for row in rows if "." in row.name)
    for name, members in groupby(dotted, lambda row: row.name.partition(".")[0]):
        yield from (f"### `{name}`", sections[name], _table(members), _see_also(name) if linked else "")


def settings_page() -> Iterator[str]:
    yield "# Settings of the bench file"
    yield (
        "Every key of a [bench file](bench-file.md). A dot stands for a section: `view.turn_degrees` is "
        "`turn_degrees` under `view:`. A name that ends in `_s` is in seconds. Two values that make a size are rows, "
        "then columns, and can be written `64x48`, `[64, 48]` or `64`."
    )
    yield (
        f"Go to your camera: {_either(_link(f'`{name}`') for name in KINDS)}. The devices have "
        "[their own page](driver-settings.md), and so have the keys of "
        "[`simulation.flaws`](../explanation/simulator.md)."
    )
    listed_under: dict[Row, str] = {}
    for heading, model in (SHARED_KEYS | {f"`{name}`": kind.config_model for name, kind in KINDS.items()}).items():
        rows = keys_of(model)
        bases = [title for title, base in SHARED_KEYS.items() if issubclass(model, base) and model is not base]
        yield f"## {heading}"
        if heading in SHARED_KEYS:
            users = (f"`{name}`" for name, kind in KINDS.items() if issubclass(kind.config_model, model))
            yield f"These keys are for {_either(users, 'and')}."
        else:
            yield f"{_about(model)} {_see_also(heading.strip('`'))}".strip()
            yield f"It has the keys of {_either(map(_link, bases), 'and')}. Those below add to them, or replace them."
        inherited = {row for title in bases for row in keys_of(SHARED_KEYS[title])}
        borrowed = (row for row in rows if row.takes and row in listed_under and row not in inherited)
        for title, keys in groupby(borrowed, listed_under.__getitem__):
            yield f"{_either((f'`{row.name}`' for row in keys), 'and')} are as in {_link(title)}."
        new = [row for row in rows if row not in listed_under]
        yield from _sections(new, rows, linked=heading in SHARED_KEYS)
        if heading in SHARED_KEYS:
            listed_under |= dict.fromkeys(new, heading)


def drivers() -> dict[str, dict[tuple[str, type[BaseModel]], list[str]]]:
    """For each driver's name, return the cameras that take it in each role, and with which settings."""
    found: dict[str, dict[tuple[str, type[BaseModel]], list[str]]] = {}
    for camera, kind in KINDS.items():
        for role, catalogue in kind.camera_class().drivers.items():
            for name, driver in catalogue.items():
                found.setdefault(name, {}).setdefault((role, driver.settings), []).append(camera)
    return dict(sorted(found.items()))


def settings_of(model: type[BaseModel]) -> list[Row]:
    """Return the rows of a driver's own keys. Those for its emulator come last."""
    rows = (row for row in keys_of(model) if row.name not in DeviceEntry.model_fields)
    return sorted(rows, key=lambda row: row.name.startswith("simulated_"))


def drivers_page() -> Iterator[str]:
    yield "# Settings of the drivers"
    yield (
        "In a [bench file](bench-file.md), `modulator`, `detector` and `motor` are device entries. Each has the two "
        "keys below, and those of its driver. A name that ends in `_s` is in seconds. [Drivers](drivers.md) says what "
        "each was checked against, and lists the [`simulated_faults`](drivers.md#simulated-faults)."
    )
    yield _table(keys_of(DeviceEntry))
    found = drivers()
    for entry in ROLES:
        names = (_link(f"`{name}`") for name, uses in found.items() if entry in dict(uses.keys()))
        yield f"A `{entry}` is {_either(names)}."
    for name, uses in found.items():
        yield f"## `{name}`"
        for (role, model), cameras in uses.items():
            links = _either((_link(f"`{camera}`", "settings.md") for camera in cameras), "and")
            yield f"{_about(model)} As the `{role}`, it suits {links}."
            yield _table(settings_of(model))
        yield _see_also(name)


def _flags_as_code(text: str | None) -> str:
    """Mark the options in a help text, apart from those that are in backticks already."""
    return re.sub(r"(`[^`]*`)|(?<![\w-])(--[a-z][a-z-]*)", lambda found: found[1] or f"`{found[2]}`", text or "")


def option_row(parameter: Any) -> Option:
    """Describe an argument or an option of Typer's, by none of Typer's own words."""
    value = parameter.metavar or parameter.name.upper()
    default = "required" if parameter.required else _code(parameter.default)
    meaning = _flags_as_code(parameter.help)
    if parameter.param_type_name == "argument":
        return Option(value, default, meaning)
    flags = " / ".join([", ".join(parameter.opts), *parameter.secondary_opts])
    if parameter.is_flag:
        return Option(flags, _code(parameter.opts[0]) if parameter.default else "", meaning)
    return Option(f"{flags} {value}", default, meaning)


def commands() -> Mapping[str, Any]:
    return vars(typer.main.get_command(app))["commands"]


def _usage(name: str, parameters: list[Any]) -> str:
    words = ["codedlight", name]
    for parameter in parameters:
        row = option_row(parameter)
        if parameter.param_type_name == "argument":
            words.append(row.name if parameter.required else f"[{row.name}]")
        elif parameter.required:
            words += [parameter.opts[0], row.name.split()[-1]]
    return f"```text\n{' '.join(words)} [OPTIONS]\n```"


def commands_page() -> Iterator[str]:
    titles = ("Argument or option", "Default", "Meaning")
    every = commands()
    yield "# Commands"
    yield (
        "Every command of `codedlight`, with its options. `codedlight COMMAND --help` shows the same in the terminal, "
        "and `codedlight --version` shows the version."
    )
    summaries = [f"| {_link(f'`{name}`')} | {each.help.splitlines()[0]} |" for name, each in every.items()]
    yield "\n".join(["| Command | What it does |", "| --- | --- |", *summaries])
    shared = {option_row(each): each.opts[0] for each in every["capture"].params if each.opts[0] in SHARED_OPTIONS}
    yield from ("## Shared options", "Each command below says which of these it takes.", _table(shared, titles))
    for name, command in every.items():
        yield from (f"## `{name}`", _flags_as_code(inspect.cleandoc(command.help)), _usage(name, command.params))
        panels: dict[str, list[Option]] = {}
        for parameter in command.params:
            panel = parameter.rich_help_panel if isinstance(parameter.rich_help_panel, str) else ""
            panels.setdefault(panel, []).append(option_row(parameter))
        for panel, rows in panels.items():
            yield from (panel and f"### {panel}", _table((row for row in rows if row not in shared), titles))
        taken = (f"`{shared[row]}`" for row in panels[""] if row in shared)
        yield f"[Shared options](#shared-options): {', '.join(taken)}. {_see_also(name)}".strip()


def pages() -> dict[Path, str]:
    """Return the text of each generated page."""
    parts = {"settings.md": settings_page(), "driver-settings.md": drivers_page(), "commands.md": commands_page()}
    return {FOLDER / name: "\n\n".join([NOTICE, *filter(None, page)]) + "\n" for name, page in parts.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8", newline="\n")
