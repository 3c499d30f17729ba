"""The command that opens the live page."""

from pathlib import Path
from typing import Annotated

import typer

from codedlight.app import terminal
from codedlight.app.commands.bench import BenchName, Trace


def live(
    bench: BenchName,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for runs and calibrations.")] = Path(
        "runs"
    ),
    calibration: Annotated[
        Path | None,
        typer.Option(
            help="Goes into each capture; by default the folder's newest that fits. A lensless camera needs one for a "
            "preview, and LiSens for the right order of columns."
        ),
    ] = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The page's port. By default any that is free.", show_default=False)
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in the browser, or only print its address.")] = True,
    trace: Trace = None,
) -> None:
    """Align, focus, calibrate and capture from a page in the browser."""
    import contextlib
    import threading
    import webbrowser

    from codedlight.app.live.server import serving
    from codedlight.app.live.session import Session
    from codedlight.formats import as_calibration
    from codedlight.pipeline.bench import Bench

    known = as_calibration(calibration)
    with Bench.open(bench, ask=None, trace=trace) as opened:
        session = Session(opened, output, known)
        with serving(session, port) as address, contextlib.suppress(KeyboardInterrupt):
            terminal.say(f"The bench is at {address}\nWhoever has this address can drive it. Ctrl-C ends.")
            if browser:  # some browsers do not return until they are closed
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
            session.run()
