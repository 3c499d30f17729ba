"""The `codedlight` command. Each command imports what it needs when it runs, so that help is quick."""

import signal
import sys
from typing import Annotated

import typer

import codedlight
from codedlight.app import bench, check, hardware, importing, inpaint, live, recording, report, runs, terminal, train
from codedlight.errors import CodedlightError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (bench.demo, bench.init, bench.run, bench.calibrate, bench.capture):
    app.command()(command)
app.command()(check.check)
app.command()(live.live)
app.command()(hardware.devices)
app.command()(hardware.verify)
app.command()(hardware.shutdown)
app.command("import")(importing.import_file)
app.command()(runs.reconstruct)
app.command()(report.report)
app.command()(inpaint.inpaint)
app.command()(recording.record)
app.command()(runs.export)
app.command()(runs.info)
app.command()(train.train)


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
    try:
        app(arguments, prog_name="codedlight")
    except (CodedlightError, OSError, MemoryError) as error:
        message = " ".join([str(error) or "The machine ran out of memory.", *getattr(error, "__notes__", [])])
        terminal.errors.print(f"Error: {message}", style="red")
        sys.exit(1)
