"""A modulator to which the computer gives one pattern after another."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from codedlight.drivers.contracts import Clock, Modulator, Placement
from codedlight.errors import InputError


@dataclass(frozen=True, eq=False)
class Block:
    frames: NDArray[np.bool_]
    placement: Placement


class FrameByFrame(Modulator):
    """Each pattern is a whole picture. No trigger marks it, as nobody knows when it appears."""

    sends_triggers = False
    _clock: Clock
    _loaded: tuple[Block, float, str | None] | None = None
    _started_s: float | None = None

    @abstractmethod
    def _present(self, frame: NDArray[np.bool_], placement: Placement, duration_s: float, led: str | None) -> None:
        """Show a frame that is known to fit, and return at once."""

    def show(
        self, frame: ArrayLike, placement: Placement | None = None, duration_s: float = 10.0, led: str | None = None
    ) -> None:
        """Hold one frame until the next picture, and for at least `duration_s`."""
        block = self.prepare(np.asarray(frame)[None], placement)
        assert isinstance(block, Block)
        self._loaded = None
        self._started_s = None
        self._present(block.frames[0], block.placement, duration_s, led)

    def _encode(self, frames: NDArray[np.bool_], placement: Placement) -> Block:
        return Block(frames.copy(), placement)

    def load(self, prepared: object, dwell_s: float, led: str | None = None) -> None:
        if not isinstance(prepared, Block):
            raise InputError("The block was not prepared for this display", "pass what its `prepare` returns")
        if not dwell_s >= self.min_dwell_s:
            raise InputError(f"`dwell_s` is {dwell_s:g}; this display needs at least {self.min_dwell_s:g} s.")
        self._loaded = (prepared, dwell_s, led)
        self._started_s = None

    def start(self) -> None:
        """Show the first frame. A window or a function belongs to one thread, so the others follow during `wait`."""
        if self._loaded is None:
            raise InputError("The display has no patterns loaded", "call `load` before `start`")
        block, dwell_s, led = self._loaded
        self._present(block.frames[0], block.placement, dwell_s, led)
        self._started_s = self._clock.now()

    def wait(self) -> None:
        self._require_open()
        if self._loaded is None or self._started_s is None:
            return
        block, dwell_s, led = self._loaded
        self._clock.sleep(self._started_s + dwell_s - self._clock.now())
        for frame in block.frames[1:]:
            self._present(frame, block.placement, dwell_s, led)
            self._clock.sleep(dwell_s)
        self.stop()
