"""What the commands show: progress, facts and findings. Users' text is never read as markup."""

import io
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table

from codedlight.app.spelling import for_commands, shown
from codedlight.findings import Finding

console = Console(markup=False, highlight=False, emoji=False)
errors = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace output that exists already.")]
Json = Annotated[bool, typer.Option("--json", help="Print the outcome as JSON, for a script.")]
_bars: list[Progress] = []


def escape_what_cannot_be_shown() -> None:
    """Redirected output has the system's own encoding, which on Windows lacks most letters, such as Greek ones."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def say(text: str) -> None:
    console.print(text, soft_wrap=True)


def show_json(value: object) -> None:
    """Print plain data, in which paths and findings may stand. A number that is not finite becomes null."""
    text = json.dumps(value, default=lambda item: asdict(shown(item)) if isinstance(item, Finding) else str(item))
    print(json.dumps(json.loads(text, parse_constant=lambda name: None), indent=2))


def show_findings(findings: Iterable[Finding]) -> None:
    for finding in findings:
        errors.print(f"{finding.severity.capitalize()} ({finding.code}): {shown(finding)}", style="yellow")


def show_error(message: str) -> None:
    errors.print(f"Error: {for_commands(message)}", style="red")


def show_facts(facts: Iterable[tuple[str, str] | tuple[str, str, str]]) -> None:
    """Show names and values. Any meaning that follows them is for the report."""
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold")
    table.add_column(overflow="fold")
    for name, value, *_ in facts:
        table.add_row(name, value)
    console.print(table)


@contextmanager
def progress_bar(name: str) -> Iterator[Callable[[int, int], None]]:
    """Show a bar with the time left, once there is progress to show."""
    columns = (
        TextColumn(f"{name:<11}"),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    bar = Progress(*columns, console=errors, speed_estimate_period=600)

    def update(done: int, total: int) -> None:
        if not bar.task_ids:
            bar.add_task(name, total=total, completed=done)
        elif done > bar.tasks[0].completed:
            bar.start()
        bar.update(bar.task_ids[0], completed=done, total=total)

    _bars.append(bar)
    try:
        yield update
    finally:
        _bars.pop()
        if bar.live.is_started:
            bar.stop()


def clear_for_prompt() -> None:
    """Take the bar off the screen until its next step, so that it does not overwrite a question."""
    for bar in _bars:
        if bar.live.is_started:
            bar.stop()
