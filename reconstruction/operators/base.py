"""What every linear operator shares: shapes, checks and the bridge to the solvers."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor

from codedlight.errors import InputError
from codedlight.patterns import checked_shape
from codedlight.reconstruction.arrays import Array, as_tensor, like
from codedlight.reconstruction.gaussian import weak_direction_noise
from codedlight.reconstruction.systems import IterativeSystem, System

ENOUGH_SAMPLES = 16


class LinearOperator(ABC):
    """A linear map from an image to readings.

    Subclasses work on tensors with a batch axis first and the channel axis second. Users see the channel axis last,
    none for a grey image, and any number of leading axes as a batch.

    Attributes
    ----------
    shape : tuple
        (height, width) or (height, width, channels).
    reading_shape : tuple
    sees_light : bool
        Whether the image is known to be light. The solvers then keep it from being negative, if the readings allow.
    """

    sees_light = False

    def __init__(self, shape: tuple[int, ...], reading_shape: tuple[int, ...], mixes_channels: bool = False) -> None:
        self.shape = checked_shape(shape)
        self.height, self.width = self.shape[:2]
        self.channels = self.shape[2] if len(self.shape) == 3 else 1
        self._channel_axis = len(self.shape) == 3 and not mixes_channels
        self.reading_shape = (*reading_shape, self.channels) if self._channel_axis else reading_shape
        self._systems: dict[torch.device, System] = {}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} from images {self.shape} to readings {self.reading_shape}>"

    def forward(self, image: Array) -> Any:
        """Predict the noise-free readings of an image."""
        planes, batch = self.image_planes(image)
        return like(_for_users(self._forward(planes), batch, self.reading_shape), image)

    def adjoint(self, readings: Array) -> Any:
        """Apply the transpose of `forward`."""
        planes, batch = self.reading_planes(readings)
        return like(self.image_from(self._adjoint(planes), batch), readings)

    def as_scipy(self) -> Any:
        """Return a `scipy.sparse.linalg.LinearOperator` from ``image.ravel()`` to ``readings.ravel()``."""
        from codedlight.reconstruction.operators.bridges import scipy_operator

        return scipy_operator(self)

    def as_deepinv(self, **settings: Any) -> Any:
        """Return a `deepinv.physics.LinearPhysics`, to which `settings` such as ``noise_model`` are passed."""
        from codedlight.reconstruction.operators.bridges import deepinv_physics

        return deepinv_physics(self, **settings)

    def system(self, device: torch.device) -> System:
        """Return the form that the solvers use. It is worked out once for each device."""
        if device not in self._systems:
            self._systems[device] = self._system(device)
        return self._systems[device]

    def scene_planes(self, solution: Tensor) -> Tensor:
        """Turn a solution of `system` into the scene. They differ only where the light is uneven."""
        return solution

    def noise_in(self, readings: Tensor) -> Tensor:
        """Estimate the noise of readings (batch, channels, ...) as (batch, channels or 1, 1), or give zero.

        Noise shows where the operator cannot have put any signal: outside its range, or along directions that it
        measures far too weakly. Readings of orthogonal patterns have neither.
        """
        system = self.system(readings.device)
        if isinstance(system, IterativeSystem):
            return readings.new_zeros(*readings.shape[:2], 1)
        coefficients = system.rotate(readings) / system.norm
        spare = readings[0, 0].numel() - system.count.mean(0)
        if bool((spare >= ENOUGH_SAMPLES).all()):
            fitted = system.synthesise(coefficients / system.gains.where(system.gains > 0, torch.inf))
            residual = readings - self._forward(self.scene_planes(fitted))
            return (residual.flatten(2).square().sum(-1, keepdim=True) / spare).sqrt()
        return system.norm * weak_direction_noise(system, coefficients)

    def image_planes(self, image: Array) -> tuple[Tensor, tuple[int, ...]]:
        """Return (batch, channels, height, width) and the leading axes that were given."""
        return _for_solvers(image, "image", self.shape, len(self.shape) == 3)

    def reading_planes(self, readings: Array) -> tuple[Tensor, tuple[int, ...]]:
        """Return (batch, channels, ...) and the leading axes that were given."""
        return _for_solvers(readings, "readings", self.reading_shape, self._channel_axis)

    def image_from(self, planes: Tensor, batch: tuple[int, ...]) -> Tensor:
        """Undo `image_planes`."""
        return _for_users(planes, batch, self.shape)

    @property
    def _planes(self) -> tuple[int, int, int]:
        return self.channels, self.height, self.width

    @abstractmethod
    def _forward(self, image: Tensor) -> Tensor: ...

    @abstractmethod
    def _adjoint(self, readings: Tensor) -> Tensor: ...

    @abstractmethod
    def _system(self, device: torch.device) -> System: ...


def _for_solvers(
    values: Array, name: str, shape: tuple[int, ...], channel_axis: bool
) -> tuple[Tensor, tuple[int, ...]]:
    tensor = as_tensor(values, name)
    if tuple(tensor.shape[-len(shape) :]) != shape or not tensor.numel():
        raise InputError(f"This operator needs {name} of shape {shape}, not {tuple(tensor.shape)}.")
    flat = tensor.reshape(-1, *shape)
    return flat.movedim(-1, 1) if channel_axis else flat[:, None], tuple(tensor.shape[: -len(shape)])


def _for_users(planes: Tensor, batch: tuple[int, ...], shape: tuple[int, ...]) -> Tensor:
    return planes.movedim(1, -1).reshape(*batch, *shape).contiguous()
