"""The things that a person does at the bench: swapping targets and changing filters."""

import sys
from collections.abc import Callable
from typing import Any, Literal

from codedlight.errors import CaptureError

Target = Literal["white", "cap", "sample"]
Ask = Callable[[str], object]
_REQUESTS = {
    "white": "Put the white target in place of the sample, with the detector uncapped",
    "cap": "Cap the detector",
    "sample": "Put the sample in place of the calibration target",
}


def ask_at_terminal(request: str) -> None:
    """Wait for Enter."""
    input(f"{request}, then press Enter. ")


def terminal_or_nobody() -> Ask | None:
    return ask_at_terminal if sys.stdin is not None and sys.stdin.isatty() else None


class Hands:
    """Asks the person at a real bench, or does it at once on a virtual one.

    Parameters
    ----------
    ask : callable or None
        Shows a request and returns once it is done. None means that nobody is there.
    virtual : a virtual bench, or None
    """

    def __init__(self, ask: Ask | None, virtual: Any = None) -> None:
        self.ask, self._virtual = ask, virtual
        self.target: Target | None = None
        self._filter: str | None = None

    @property
    def present(self) -> bool:
        return self.ask is not None or self._virtual is not None

    def place(self, target: Target) -> None:
        """See to it that `target` is in view.

        At first the sample is taken to be in place, and so is the white target of a calibration that nobody attends.
        """
        presumed = self.target is None and (target == "sample" or (target == "white" and self.ask is None))
        if self._virtual is not None:
            self._virtual.target = target
        elif target != self.target and not presumed:
            self.request(_REQUESTS[target])
        self.target = target

    def insert(self, colour: str) -> None:
        """See to it that the filter of this colour is in front of the detector."""
        if self._virtual is not None:
            self._virtual.filter = colour
        elif colour != self._filter:
            self.request(f"Put the {colour} filter in front of the detector")
        self._filter = colour

    def request(self, request: str) -> None:
        if self.ask is None:
            raise CaptureError(
                f"This step needs somebody at the bench ({request.lower()}), and there is no terminal to ask at. "
                "Run it from a terminal, or calibrate and capture in separate commands."
            )
        self.ask(request)
