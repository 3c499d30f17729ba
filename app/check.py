"""The command that proves a bench."""

from codedlight.app import terminal
from codedlight.app.bench import BenchName, open_bench
from codedlight.errors import CaptureError


def check(bench: BenchName) -> None:
    """Test the bench before a long run, and give a remedy for each fault. Put a white target or the sample in view."""
    faults = []
    with open_bench(bench) as opened:
        for finding in opened.findings():
            terminal.console.print(
                f"{'ok' if finding.sound else 'FAULT':<6}{finding}",
                style=None if finding.sound else "red",
                soft_wrap=True,
            )
            faults += [finding.name] * (not finding.sound)
    if faults:
        raise CaptureError(
            f"The check found fault with: {', '.join(faults)}. Apply the remedies above, and check again."
        )
    terminal.say("The bench is ready.")
