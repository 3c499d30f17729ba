"""The commands that find, prove and park devices."""

from collections import Counter
from typing import Annotated

import typer

from codedlight.app import terminal
from codedlight.app.commands.bench import BenchName, Replay, Trace, open_bench
from codedlight.app.spelling import for_commands
from codedlight.errors import DeviceError

Network = Annotated[
    bool, typer.Option("--network", help="Also search the network, by a broadcast, for VISA meters and GigE cameras.")
]


def devices(network: Network = False) -> None:
    """List what is attached, and what is missing: a library, a udev rule or a permission.

    It finds USB and HID boards, USB meters, spectrometers and serial ports, NI devices, cameras and GenTL producers.

    Each comes with its entry for the bench file, as does each added driver.

    Of ViALUX it lists only the libraries, since finding a board resets it.
    """
    from codedlight.pipeline.discovery import discover

    for found in discover(network):
        parts = found.what, found.entry and f"{{{found.entry}}}", found.problem
        terminal.say(for_commands(f"{found.where:<15}{'  '.join(filter(None, parts))}"))
    if not network:
        terminal.say("The network was not searched.")


def verify(bench: BenchName, trace: Trace = None, replay: Replay = None) -> None:
    """Run the contract suite on each device of a bench. Switch the lamp on, with something bright in view.

    It ends with status 1 if a check fails, and says which checks do not apply.
    """
    from codedlight.pipeline import conformance

    outcomes = Counter[str]()
    with open_bench(bench, trace, replay) as opened:
        for verdict in conformance.verify(opened):
            outcomes[verdict.outcome] += 1
            terminal.say(f"{verdict.outcome:<9}The {verdict.role} {verdict.promise}. {verdict.detail}".rstrip())
    if outcomes["failed"]:
        raise DeviceError(f"{outcomes['failed']} of {outcomes.total()} checks failed", "start with the first above")
    terminal.say(f"{outcomes['passed']} checks passed, and {outcomes['skipped']} did not apply.")


def shutdown(bench: BenchName, trace: Trace = None, replay: Replay = None) -> None:
    """Park the DMD, and say when its power may be switched off.

    A DLPC900 needs 123 s. The detector may be off already.
    """
    from codedlight.pipeline import shutdown

    def announce(seconds: float) -> None:
        terminal.say(f"Parking; leave the power on for {seconds:g} s." if seconds else "Parking.")

    shutdown.shutdown(bench, announce, trace, replay)
    terminal.say("The modulator is ready for power-off.")
