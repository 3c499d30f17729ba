"""Chooses what stands between a bench's drivers and its devices."""

from contextlib import ExitStack
from pathlib import Path

from codedlight.cameras.prompter import Ask
from codedlight.drivers.tracing import Player, Recorder, Tap
from codedlight.errors import InputError


def open_tap(
    stack: ExitStack, bench_text: str, ask: Ask | None, trace: str | Path | None, replay: str | Path | None
) -> tuple[Tap, Ask | None]:
    """Return the tap, which `stack` closes, and the way to ask. In a replay, whoever was there has done as asked."""
    if trace is not None and replay is not None:
        raise InputError("A replay reaches no device, so there is nothing to trace", "give `trace=` or `replay=`")
    if trace is not None:
        return stack.enter_context(Recorder(Path(trace), bench_text, attended=ask is not None)), ask
    if replay is not None:
        player = stack.enter_context(Player(Path(replay)))
        return player, (lambda request: None) if player.attended else None
    return Tap(), ask
