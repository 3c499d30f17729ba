"""Finds the numbers in the lines that instruments print, and fills positions into the lines that they are sent."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import AfterValidator, BeforeValidator, PositiveInt

from codedlight.errors import ConfigError

# A digit that follows a letter belongs to a label, as in A0. Letters that follow a number are its unit.
_NUMBER = re.compile(r"(?<![\w.])[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2}(?!\d))?", re.ASCII)


def _one_plain_line(text: str) -> str:
    if not re.fullmatch(r"[ -~\t]*", text):
        raise ValueError("a command is one line of plain ASCII text")
    return text


def has_position(command: str | None) -> bool:
    return command is not None and ("{x}" in command or "{y}" in command)


def _positioned(command: str) -> str:
    if not has_position(command):
        raise ValueError("it needs {x} or {y} in it, where the position goes")
    return command


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


Command = Annotated[str, AfterValidator(_one_plain_line)]
"""One line for a device. It is sent as it is written."""
MoveCommand = Annotated[Command, AfterValidator(_positioned)]
Commands = Annotated[tuple[Command, ...], BeforeValidator(_listed)]
Columns = Annotated[tuple[PositiveInt, ...] | tuple[str, ...], BeforeValidator(_listed)]
"""Chooses some numbers of a line, by their places from 1 or by their labels."""


class Line(NamedTuple):
    """A line's `numbers`, and the text before, between and after them, which is its `form`."""

    text: str
    numbers: tuple[float, ...]
    form: tuple[str, ...]

    @classmethod
    def of(cls, received: bytes) -> "Line":
        text = received.decode("latin-1").strip()
        return cls(text, tuple(map(float, _NUMBER.findall(text))), tuple(map(str.strip, _NUMBER.split(text))))

    def labelled(self, label: str) -> float | None:
        """Return the number that follows the `label`, as in ``Lux: 3`` or ``lux=3``, if there is one."""
        for before, number in zip(self.form, self.numbers, strict=False):
            if re.search(rf"(?<!\w){re.escape(label.rstrip(' :='))}[\s:=,\"']*$", before, re.IGNORECASE):
                return number
        return None

    def chosen(self, columns: Sequence[int | str]) -> dict[int, float]:
        """Return those of the `columns` that this line has, by their places among the columns."""
        if not columns and len(self.numbers) > 1:
            raise ConfigError(
                f"The line {self.quoted} has {len(self.numbers)} numbers",
                "choose the light by its place from 1 or by its label, such as `columns: 2` or `columns: [R, G, B]`",
            )
        found = {}
        for place, column in enumerate(columns or (1,)):
            if isinstance(column, str):
                number = self.labelled(column)
            else:
                number = self.numbers[column - 1] if column <= len(self.numbers) else None
            if number is not None:
                found[place] = number
        return found

    @property
    def quoted(self) -> str:
        """The line as a message shows it."""
        return ascii(self.text[:80])


def with_position(command: str, x: float, y: float) -> str:
    """Put plain decimal numbers in the place of ``{x}`` and ``{y}``. All other text stays, braces too."""
    for name, value in (("{x}", x), ("{y}", y)):
        command = command.replace(name, np.format_float_positional(value + 0.0, 9, trim="-"))
    return command
