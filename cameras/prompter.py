"""Asks for the things that a person does at the bench."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from codedlight.cameras.keyboard import is_terminal
from codedlight.errors import CaptureError

Target = Literal["white", "cap", "sample"]
Ask = Callable[[str], object]
_REQUESTS = {
    "white": "Put the white target in place of the sample, with the detector uncapped",
    "cap": "Cap the detector",
    "sample": "Put the sample in place of the calibration target",
}


class TargetHolder(Protocol):
    """Changes its target by itself: a virtual bench, or a set of recordings."""

    target: str


def ask_at_terminal(request: str) -> None:
    input(f"{request}, then press Enter. ")


def terminal_or_nobody() -> Ask | None:
    return ask_at_terminal if is_terminal(sys.stdin) else None


@dataclass
class Prompter:
    """Asks the person at a real bench to change the target, or has a virtual one do it at once.

    `ask` shows a request and returns once it is done. None means that nobody is there.
    """

    ask: Ask | None
    holder: TargetHolder | None = None
    target: Target | None = None

    @property
    def attended(self) -> bool:
        return self.ask is not None or self.holder is not None

    def require_somebody_to_swap(self) -> None:
        """Refuse to calibrate and then capture in one go if nobody is there."""
        if not self.attended:
            raise CaptureError(
                "Somebody has to swap the calibration target for the sample, and there is no terminal to ask at. "
                "Run `codedlight calibrate` first, put the sample in, and pass `calibration=`."
            )

    def place(self, target: Target) -> None:
        """See to it that `target` is in view.

        At first the sample is taken to be in place, and so is the white target of a calibration that nobody attends.
        """
        presumed = self.target is None and (target == "sample" or (target == "white" and self.ask is None))
        if self.holder is not None:
            self.holder.target = target
        elif target != self.target and not presumed:
            self.request(_REQUESTS[target])
        self.target = target

    def place_if_virtual(self, target: Target) -> None:
        """At a real bench, leave it to the person what is in view."""
        if self.holder is not None:
            self.place(target)

    def request(self, request: str) -> None:
        if self.ask is None:
            raise CaptureError(
                f"This step needs somebody at the bench ({request.lower()}), and there is no terminal to ask at",
                "run it from a terminal, or calibrate and capture in separate commands",
                code="unattended",
            )
        self.ask(request)
