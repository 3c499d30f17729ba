"""Proves by the picture that a camera holds its exposure, since some accept the request and carry on regulating."""

from abc import abstractmethod
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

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


class _Proof(NamedTuple):
    exposure_s: float
    level: float


def _level(frame: NDArray[np.uint16]) -> float:
    return float(frame[::3].mean())


class ProvedCamera(AreaCamera):
    """Tests its lock at the first frame with enough light, and again at a brighter one. That takes four seconds.

    At half the exposure the picture must be darker and stay so. A camera in the dark gives its frames untested.
    """

    unlock_remedy: str
    """How to switch its automatic controls off."""
    _clock: Clock
    _proof: _Proof | None = None

    @abstractmethod
    def _frames(self, count: int) -> Iterator[NDArray[np.uint16]]:
        """Yield frames, all of which begin after the call."""

    def grab(self) -> NDArray[np.uint16]:
        (frame,) = self.burst(1)
        return frame

    def burst(self, count: int) -> Iterator[NDArray[np.uint16]]:
        self._require_open()
        frames = self._frames(count)
        first = next(frames)
        if self.sets_exposure and not self._is_covered(first):
            lit = (first > _LIT[0] * self.full_scale) & (first < _LIT[1] * self.full_scale)
            if lit.mean() >= _FEWEST_LIT:
                self._prove_lock(lit)
                return self._frames(count)
        return chain([first], frames)

    def _is_covered(self, frame: NDArray[np.uint16]) -> bool:
        """A gain that is regulated but at its limit passes the test, so a proof does not hold for brighter scenes."""
        return self._proof is not None and (
            self.exposure_s > self._proof.exposure_s or _level(frame) < _LEAST_CHANGE * self._proof.level
        )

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
        self._proof = _Proof(usual_s, _level(after))

    def _regulated_frame(self) -> NDArray[np.uint16]:
        self._clock.sleep(_REGULATION_S)
        return next(self._frames(1))
