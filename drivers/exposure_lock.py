"""Proves by the picture that a camera holds its exposure, since some accept the request and carry on regulating."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from codedlight.drivers.camera import AreaCamera
from codedlight.drivers.contracts import Clock
from codedlight.errors import CaptureError

_REGULATION_S = 1.0  # in which an automatic exposure or gain undoes most of a change
_LIT = (0.4, 0.9)  # of full scale: well above any black level, and around the grey that a regulation aims at
_STILL_LIT = 0.35
_FEWEST_LIT = 0.01
_LEAST_CHANGE = 1.08  # half the light changes the counts by more, under any tone curve in use


class ProvedCamera(AreaCamera):
    """Tests its lock at the first frame that has enough light, which takes about three seconds.

    At half the exposure the picture must be darker and stay so. A camera in the dark gives its frames untested.
    """

    unlock_remedy: str
    """How to switch its automatic controls off."""
    _clock: Clock
    _proved = False

    @abstractmethod
    def _frames(self, count: int) -> Iterator[NDArray[np.uint16]]:
        """Yield frames, all of which begin after the call."""

    def grab(self) -> NDArray[np.uint16]:
        (frame,) = self.burst(1)
        return frame

    def burst(self, count: int) -> Iterator[NDArray[np.uint16]]:
        self._require_open()
        if self.sets_exposure and not self._proved:
            frame = next(self._frames(1))
            lit = (frame > _LIT[0] * self.full_scale) & (frame < _LIT[1] * self.full_scale)
            if lit.mean() >= _FEWEST_LIT:
                self._prove_lock(lit)
            elif count == 1:
                return iter([frame])
        return self._frames(count)

    def _prove_lock(self, lit: NDArray[np.bool_]) -> None:
        usual_s = self.exposure_s
        before = self._regulated_frame()
        try:
            self.set_exposure(usual_s / 2)
            if self.exposure_s > 0.6 * usual_s:  # it is at its shortest
                self.set_exposure(2 * usual_s)
            shorter = self.exposure_s < usual_s
            changed = self._regulated_frame()
        finally:
            self.set_exposure(usual_s)
        after = self._regulated_frame()
        first, middle, last = (max(float(frame[lit].mean()), 1.0) for frame in (before, changed, after))
        if max(first, last) > _LEAST_CHANGE * min(first, last) or last < _STILL_LIT * self.full_scale:
            return  # the scene has changed, so a later frame must decide
        if (last / middle if shorter else middle / last) < _LEAST_CHANGE:
            raise CaptureError(
                f"The picture reads {last:.3g} counts, and {middle:.3g} at {'half' if shorter else 'twice'} the "
                "exposure, so the camera still sets its own exposure or gain",
                self.unlock_remedy,
                code="auto-exposure",
            )
        self._proved = True

    def _regulated_frame(self) -> NDArray[np.uint16]:
        self._clock.sleep(_REGULATION_S)
        return next(self._frames(1))
