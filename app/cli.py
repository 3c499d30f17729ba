"""The `codedlight` command."""

import atexit
import gc
import inspect
import signal
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Annotated

import typer

import codedlight
from codedlight.app import terminal
from codedlight.app.commands import bench, compare, hardware, importing, inpaint, live, measure, runs, train
from codedlight.config.changes import ChangedBench, read_changes
from codedlight.errors import FORESEEN, message_of


def _load_plugins(paths: list[Path] | None) -> None:
    for path in paths or ():
        from codedlight.pipeline.plugins import load_plugin

        load_plugin(path)


_PLUGIN_HELP = "Run this file first, for its functions and whatever it registers. Repeat it for more."
Plugins = Annotated[
    list[Path] | None, typer.Option(metavar="FILE.py", help=_PLUGIN_HELP, callback=_load_plugins, expose_value=False)
]


def _with_plugins(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the option --plugin, which it never sees."""

    @wraps(command)
    def extended(plugin: list[Path] | None = None, **options: object) -> None:
        command(**options)

    return _with_option(extended, command, "plugin", Plugins)


def _with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command that takes a bench the option --set. It gets the bench with those changes."""
    if "bench" not in inspect.signature(command).parameters:
        return command

    @wraps(command)
    def extended(bench: ChangedBench, settings: list[str] | None = None, **options: object) -> None:
        command(bench=replace(bench, changes=read_changes(settings or ())), **options)

    return _with_option(extended, command, "settings", bench.Settings)


def _with_option(
    extended: Callable[..., None], command: Callable[..., None], name: str, annotation: object
) -> Callable[..., None]:
    """Show Typer the parameters of `command` and one more as those of `extended`."""
    signature = inspect.signature(command)
    option = inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
    vars(extended)["__signature__"] = signature.replace(parameters=[*signature.parameters.values(), option])
    extended.__annotations__ = command.__annotations__ | {name: annotation}
    return extended


app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (
    *(bench.demo, bench.init, bench.run, bench.calibrate, bench.capture, bench.record, bench.check, live.live),
    *(bench.sweep, compare.compare),
    *(hardware.devices, hardware.verify, hardware.shutdown),
    *(importing.import_file, runs.reconstruct, runs.report, runs.export, runs.info, inpaint.inpaint, train.train),
    measure.measure,
):
    app.command(command.__name__.removesuffix("_file"))(_with_plugins(_with_settings(command)))


def _show_version(asked: bool) -> None:
    if asked:
        terminal.say(f"codedlight {codedlight.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_show_version)] = False,
) -> None:
    """Run a computational camera, from plugging it in to the image. Start with: codedlight demo spc -o out"""


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A mistake of the user's or a fault of the bench gives one message and no traceback."""
    for stop in signal.Signals:  # unwind on each, so that devices are left safe; nohup's choice stands
        if stop.name in ("SIGTERM", "SIGHUP", "SIGBREAK") and signal.getsignal(stop) == signal.SIG_DFL:
            signal.signal(stop, lambda number, frame: sys.exit(128 + number))
    terminal.escape_what_cannot_be_shown()
    # Searching torch's modules for garbage, as they load and at the end, would take a third of a short command.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    try:
        app(arguments, prog_name="codedlight")
    except FORESEEN as error:
        terminal.show_error(message_of(error))
        sys.exit(1)
