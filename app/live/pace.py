"""How the bench's thread waits: ready for a new order, and with a virtual bench kept in step with the wall clock."""

import math
import time
from collections.abc import Callable

from codedlight.app.live.orders import Orders
from codedlight.cameras.devices import Simulator

_LONGEST_SIMULATED_S = 0.25  # of one step, that is waited out
_SLICE_S = 0.2  # Ctrl-C does not end a long wait on Windows


class Pace:
    """Every wait raises `Interrupted` when a new order comes. `virtual` is None on hardware."""

    def __init__(self, orders: Orders, virtual: Simulator | None) -> None:
        self._orders = orders
        self._virtual = virtual
        self._begin_step()

    def end_step(self, shortest_s: float = 0.0) -> None:
        """Make the step since the last call last this long. A virtual clock never sleeps, so wait out its time too."""
        simulated_s = min(self._virtual_s() - self._step_virtual_s, _LONGEST_SIMULATED_S)
        self._orders.wait(max(shortest_s, simulated_s) - (time.monotonic() - self._step_wall_s))
        self._begin_step()

    def rest(self, seconds: float = math.inf, until: Callable[[], bool] = lambda: False) -> None:
        """Leave the bench alone. Time passes on a virtual one too, so its mirrors idle and its cables come back."""
        last_s = time.monotonic()
        ends_s = last_s + seconds
        while last_s < ends_s and not until():
            self._orders.wait(min(_SLICE_S, ends_s - last_s))
            now_s = time.monotonic()
            if self._virtual:
                self._virtual.clock.sleep(now_s - last_s)
            last_s = now_s
        self._begin_step()

    def _virtual_s(self) -> float:
        return self._virtual.clock.now() if self._virtual else 0.0

    def _begin_step(self) -> None:
        self._step_wall_s = time.monotonic()
        self._step_virtual_s = self._virtual_s()
