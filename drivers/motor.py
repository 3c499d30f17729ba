"""The contract of the motors that point a detector, or move a sample, in a raster scan."""

import math
from abc import abstractmethod

from codedlight.drivers.contracts import Device
from codedlight.errors import InputError


class Motor(Device):
    """Two axes: x runs along the image's rows, and y down its columns. Positions are in the motors' own unit."""

    moves_when_read = False
    """True for a detector whose every query holds the position, so that `move_to` alone sends nothing."""

    def get_ready(self) -> None:
        """Raise `DeviceError` unless the motors can be given a position. Nothing moves."""
        self._require_open()

    def move_to(self, x: float, y: float) -> None:
        """Go to the position `x`, `y`. Returns on arrival if the device can tell, and else at once."""
        self.get_ready()
        if not (math.isfinite(x) and math.isfinite(y)):
            raise InputError(f"The motors cannot go to {x}, {y}", "give finite numbers")
        self._move_to(x, y)

    @abstractmethod
    def _move_to(self, x: float, y: float) -> None:
        """Go to a position that is known to be finite."""
