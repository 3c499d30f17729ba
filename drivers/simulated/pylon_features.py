"""The features of an emulated Basler camera, which it checks as a real one does."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.drivers.pylon_device import Feature
from codedlight.errors import DeviceError

_LOCKED_WHILE_GRABBING = ("PixelFormat", "Height", "Width")
# Each as (how it is left, neutral). No real camera has them all.
_CURVES: dict[str, tuple[Feature, ...]] = {
    "GammaEnable": (True, False),
    "BslColorSpace": ("sRgb", "Off"),
    "BslColorSpaceMode": ("sRGB", "RGB"),
    "LUTEnable": (True, False),
}
_COLOUR_CORRECTIONS: dict[str, tuple[Feature, ...]] = {
    "BslLightSourcePreset": ("Daylight5000K", "Off"),
    "LightSourceSelector": ("Daylight", "Off"),
}
PROCESSING = _CURVES | _COLOUR_CORRECTIONS
_CORRECTION = 0.3  # the share of its neighbour that a colour correction takes from a pixel


class FeatureStore:
    """Each of `choices` begins as its first value, and each of `numbers` is (lowest, highest, present value)."""

    def __init__(
        self, choices: Mapping[str, tuple[Feature, ...]], numbers: Mapping[str, tuple[float, float, float]]
    ) -> None:
        self._choices = choices = {**PROCESSING, **choices}
        self._ranges = {name: values[:2] for name, values in numbers.items()}
        self.features: dict[str, Any] = {name: values[0] for name, values in choices.items()}
        self.features |= {name: values[2] for name, values in numbers.items()}
        self.grabbing = False
        self.closed = False

    def writable(self, name: str) -> bool:
        locked = self.grabbing and name in _LOCKED_WHILE_GRABBING
        return not locked and (name in self._choices or name in self._ranges)

    def get(self, name: str) -> Any:
        return self.features[name]

    def choices(self, name: str) -> list[str]:
        return [str(choice) for choice in self._choices[name]]

    def set(self, name: str, value: Feature) -> None:
        if not self.writable(name):
            raise DeviceError(f"The virtual camera does not let {name} be set now", "stop grabbing, or check the name")
        if name in self._choices and value not in self._choices[name]:
            raise DeviceError(f"The virtual camera has no {name} {value}", f"choose from {self._choices[name]}")
        if name in self._ranges:
            low, high = self._ranges[name]
            if not low <= float(value) <= high:
                raise DeviceError(f"The virtual camera's {name} is {low} to {high}, not {value}", "choose one in range")
        self.features[name] = value

    def _processed(self, signal: NDArray[np.float64]) -> NDArray[np.float64]:
        """Apply what has been left on to rows of pixels from 0 to 1."""
        if self._any_on(_COLOUR_CORRECTIONS):
            signal = np.clip(signal + _CORRECTION * (signal - np.roll(signal, 1, axis=-1)), 0, 1)
        return signal**0.4 if self._any_on(_CURVES) else signal

    def _any_on(self, switches: Mapping[str, tuple[Feature, ...]]) -> bool:
        return any(self.features[name] != neutral for name, (_, neutral) in switches.items())

    def close(self) -> None:
        self.closed = True
