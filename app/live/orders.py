"""What the page asks for, on its way from the server's thread to the bench's."""

import threading
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from typing import Literal

from pydantic import Field

from codedlight.app.live.board import Board
from codedlight.cameras import AlignmentPattern
from codedlight.config.base import Settings
from codedlight.errors import InputError
from codedlight.reconstruction.names import SolverName

Mode = Literal["pause", "align", "preview", "capture", "calibrate"]
_JOBS = {"capture": "capture", "calibrate": "calibration"}  # the modes that end by themselves, and their names


class PageRequest(Settings):
    """What a page sends. What it leaves out stays as it is.

    Attributes
    ----------
    resume : str
        The name of the unfinished file that a capture or a calibration is to finish.
    at_once : bool
        Give up the block in hand.
    done : int
        The number of the prompt that the person has carried out.
    """

    mode: Mode | None = None
    pattern: AlignmentPattern | None = None
    size: int | None = None
    solver: SolverName | None = None
    resume: str | None = None
    at_once: bool = False
    sample: str | None = Field(default=None, max_length=500, pattern=r"^[^\x00]*$")
    done: int | None = None


@dataclass(frozen=True, eq=False)
class Order:
    """What the bench is to do. Each order is a new one, even if it repeats the last."""

    mode: Mode
    pattern: AlignmentPattern
    size: int
    solver: SolverName
    resume: str | None = None
    at_once: bool = False

    @property
    def is_job(self) -> bool:
        return self.mode in _JOBS


class Interrupted(BaseException):
    """The page has asked for something else."""


class Orders:
    """Holds the latest order, the sample's name and any prompt, and shows them on the board to every tab.

    Attributes
    ----------
    sample : str
        For the next capture.
    closed : bool
        Whether the session is to end.
    """

    def __init__(self, board: Board, sizes: tuple[int, ...], solvers: Collection[SolverName], sample: str) -> None:
        self._board = board
        self._sizes = sizes or (0,)
        self._solvers = solvers
        self._changed = threading.Condition()
        self._latest = Order("align", "on", max(self._sizes[:2]), next(iter(solvers)))
        self._taken = self._latest
        self._prompts = 0
        self._prompt_is_open = False
        self.sample = sample
        self.closed = False
        board.post(order=asdict(self._latest), sample=sample, prompt=None)

    # The page's side

    def give(self, request: PageRequest) -> None:
        """Take all of a request, or refuse all of it with `InputError`."""
        changes = request.model_dump(exclude={"sample", "done"}, exclude_defaults=True)
        with self._changed:
            if changes:
                order = replace(replace(self._latest, resume=None, at_once=False), **changes)
                self._require_possible(order)
                self._set(order)
            if request.sample is not None:
                self.sample = request.sample
                self._board.post(sample=self.sample)
            if request.done == self._prompts:  # a second click must not answer the next prompt
                self.close_prompt()

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.notify_all()

    def _require_possible(self, order: Order) -> None:
        if self._latest.is_job and order.mode != "pause":
            raise InputError(f"A {_JOBS[self._latest.mode]} is running", "stop it first")
        if order.solver not in self._solvers or order.size not in self._sizes:
            raise InputError("This bench has no such preview", "choose a size and a solver that the page lists")

    def _set(self, order: Order) -> None:
        self._latest = order
        self._board.post(order=asdict(order))
        self._changed.notify_all()

    # The bench's side

    def take(self) -> Order:
        """Return the latest order. Any later one interrupts it."""
        with self._changed:
            self._taken = self._latest
            return self._taken

    def end_job(self) -> None:
        """Pause, unless the page has asked for something else already."""
        with self._changed:
            if self._latest is self._taken:
                self._set(replace(self._taken, mode="pause", resume=None))

    def wait(self, seconds: float) -> None:
        """Wait so long, or until an open prompt is answered. Raises `Interrupted` as soon as there is a new order."""
        with self._changed:
            was_open = self._prompt_is_open
            self._changed.wait_for(lambda: self._superseded or self._prompt_is_open != was_open, max(seconds, 0))
            if self._superseded:
                raise Interrupted

    def check_within_block(self) -> None:
        """Raise `Interrupted` if there is a new order, and the block in hand need not be finished first."""
        with self._changed:
            worth_finishing = self._taken.mode == "capture" and not (self._latest.at_once or self.closed)
            if self._superseded and not worth_finishing:
                raise Interrupted

    @property
    def _superseded(self) -> bool:
        return self.closed or self._latest is not self._taken

    @property
    def prompt_is_open(self) -> bool:
        return self._prompt_is_open

    def open_prompt(self, text: str) -> None:
        with self._changed:
            self._prompts += 1
            self._prompt_is_open = True
            self._board.post(prompt={"number": self._prompts, "text": text})

    def close_prompt(self) -> None:
        with self._changed:
            self._prompt_is_open = False
            self._board.post(prompt=None)
            self._changed.notify_all()
