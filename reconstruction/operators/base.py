"""What every linear operator shares: shapes, checks and the form that the solvers use."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, overload

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from codedlight.errors import InputError
from codedlight.patterns import PatternSet, checked_shape
from codedlight.reconstruction.arrays import Array, Floats, as_tensor, like
from codedlight.reconstruction.gaussian import weak_direction_noise
from codedlight.reconstruction.gradients import TrackedSystem
from codedlight.reconstruction.operators.maps import LinearMap
from codedlight.reconstruction.operators.probing import probed_system
from codedlight.reconstruction.systems import Map, System

if TYPE_CHECKING:
    import scipy.sparse.linalg
    from deepinv.physics import LinearPhysics

PatternsT = TypeVar("PatternsT", bound=PatternSet)
ENOUGH_SAMPLES = 16  # readings beyond those that the image needs, to estimate the noise from


class LinearOperator(LinearMap):
    """A linear map from an image to readings: ``y = A x``.

    Users see the channel axis last, none for a grey image, and any number of leading axes as a batch. Subclasses work
    on "planes": tensors with a batch axis first and the channel axis second.

    Parameters
    ----------
    shape : (height, width) or (height, width, channels)
    reading_shape : tuple of int
        Of one channel's readings. The attribute of this name also has the channel axis, if there is one.
    mixes_channels : bool
        Whether the readings have no channel axis, although the image has one.

    Attributes
    ----------
    sees_light : bool
        Whether the image is known to be light. The solvers then keep it from being negative, if the readings allow.
    """

    sees_light = False

    def __init__(self, shape: tuple[int, ...], reading_shape: tuple[int, ...], mixes_channels: bool = False) -> None:
        self.shape = checked_shape(shape)
        self.height, self.width, self.channels = image_sides(shape)
        self._channel_axis = len(self.shape) == 3 and not mixes_channels
        self.reading_shape = (*reading_shape, self.channels) if self._channel_axis else reading_shape
        self._systems: dict[torch.device, System] = {}

    def _adopt_shapes(self, other: LinearOperator) -> None:
        """Initialise an operator that has the images and the readings of `other`."""
        plain = other.reading_shape[:-1] if other._channel_axis else other.reading_shape
        LinearOperator.__init__(self, other.shape, plain, mixes_channels=not other._channel_axis)
        self.sees_light = other.sees_light

    @property
    def learns(self) -> bool:
        """Whether it has parameters that require gradients. They are then read anew at each use."""
        return False

    def _scaled(self, factor: float) -> LinearOperator:
        return _Scaled(self, factor)

    def _like_itself(
        self, forward: Callable[[Any], Any], adjoint: Callable[[Any], Any], reading_shape: tuple[int, ...]
    ) -> LinearOperator:
        return Probed(forward, adjoint, self.shape, reading_shape)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} from images {self.shape} to readings {self.reading_shape}>"

    @overload
    def forward(self, image: Tensor) -> Tensor: ...
    @overload
    def forward(self, image: ArrayLike) -> Floats: ...
    def forward(self, image: Array) -> Tensor | Floats:
        """Predict the noise-free readings of an image: ``y = A x``.

        Parameters
        ----------
        image : array or Tensor, shape (..., *shape)

        Returns
        -------
        ndarray, or Tensor for a Tensor, shape (..., *reading_shape)
        """
        planes, batch = self.image_planes(image)
        return like(self.readings_from(self._forward(planes), batch), image)

    @overload
    def adjoint(self, readings: Tensor) -> Tensor: ...
    @overload
    def adjoint(self, readings: ArrayLike) -> Floats: ...
    def adjoint(self, readings: Array) -> Tensor | Floats:
        """Apply the transpose of `forward`: ``x = A^T y``. This is not the inverse.

        Parameters
        ----------
        readings : array or Tensor, shape (..., *reading_shape)

        Returns
        -------
        ndarray, or Tensor for a Tensor, shape (..., *shape)
        """
        planes, batch = self.reading_planes(readings)
        return like(self.image_from(self._adjoint(planes), batch), readings)

    def as_scipy(self) -> scipy.sparse.linalg.LinearOperator:
        """Return a SciPy operator from ``image.ravel()`` to ``readings.ravel()``. The matrix is never built."""
        from codedlight.reconstruction.operators.bridges import scipy_operator

        return scipy_operator(self)

    def as_deepinv(self, **settings: object) -> LinearPhysics:
        """Return a `deepinv.physics.LinearPhysics`. Its tensors have the batch axis first and the channel axis second.

        Parameters
        ----------
        **settings
            Passed on to `LinearPhysics`, such as ``noise_model``.
        """
        from codedlight.reconstruction.operators.bridges import deepinv_physics

        return deepinv_physics(self, **settings)

    def system(self, device: torch.device) -> System:
        """Return the form that the solvers use.

        Parameters
        ----------
        device : torch.device
            The system is worked out once for each device.
        """
        if self.learns:
            return self._tracked_system(device)
        if device not in self._systems:
            self._systems[device] = self._system(device)
        return self._systems[device]

    def _tracked_system(self, device: torch.device) -> System:
        with torch.no_grad():
            fixed = self._system(device)
        if not torch.is_grad_enabled():
            return fixed
        readings = self.reading_planes(torch.zeros(self.reading_shape))[0]
        return TrackedSystem.of(
            fixed,
            lambda solution: self._forward(self.scene_planes(solution)),
            lambda weights: self.scene_planes(self._adjoint(weights)),
            readings,
        )

    def scene_planes(self, solution: Tensor) -> Tensor:
        """Turn a solution of `system` into the scene. They differ only where the light is uneven.

        Parameters
        ----------
        solution : Tensor, shape (batch, channels, height, width)
        """
        return solution

    def noise_in(self, readings: Tensor) -> Tensor:
        """Estimate the standard deviation of a reading, as (batch, channels or 1, 1). Zero means that it is unknown.

        Noise shows where the operator cannot have put any signal: outside its range, or along directions that it
        measures far too weakly. Readings of orthogonal patterns have neither.

        Parameters
        ----------
        readings : Tensor, shape (batch, channels, ...)
        """
        system = self.system(readings.device)
        if system.is_iterative:
            return readings.new_zeros(*readings.shape[:2], 1)
        coefficients = system.rotate(readings) / system.norm
        spare = readings[0, 0].numel() - system.count.mean(0)
        if bool((spare >= ENOUGH_SAMPLES).all()):
            fitted = system.synthesise(coefficients / system.gains.where(system.gains > 0, torch.inf))
            residual = readings - self._forward(self.scene_planes(fitted))
            return (residual.flatten(2).square().sum(-1, keepdim=True) / spare).sqrt()
        return system.norm * weak_direction_noise(system, coefficients)

    def image_planes(self, image: Array) -> tuple[Tensor, tuple[int, ...]]:
        """Return an image as (batch, channels, height, width), and the shape of its leading axes.

        Parameters
        ----------
        image : array or Tensor, shape (..., *shape)
        """
        return _for_solvers(image, "image", self.shape, len(self.shape) == 3)

    def reading_planes(self, readings: Array) -> tuple[Tensor, tuple[int, ...]]:
        """Return readings as (batch, channels, ...), and the shape of their leading axes.

        Parameters
        ----------
        readings : array or Tensor, shape (..., *reading_shape)
        """
        return _for_solvers(readings, "readings", self.reading_shape, self._channel_axis)

    def image_from(self, planes: Tensor, batch: tuple[int, ...]) -> Tensor:
        """Undo `image_planes`.

        Parameters
        ----------
        planes : Tensor, shape (batch, channels, height, width)
        batch : tuple of int
            The shape of the result's leading axes.
        """
        return _for_users(planes, batch, self.shape)

    def readings_from(self, planes: Tensor, batch: tuple[int, ...]) -> Tensor:
        """Undo `reading_planes`.

        Parameters
        ----------
        planes : Tensor, shape (batch, channels, ...)
        batch : tuple of int
            The shape of the result's leading axes.
        """
        return _for_users(planes, batch, self.reading_shape)

    @property
    def _planes(self) -> tuple[int, int, int]:
        return self.channels, self.height, self.width

    @abstractmethod
    def _forward(self, image: Tensor) -> Tensor: ...

    @abstractmethod
    def _adjoint(self, readings: Tensor) -> Tensor: ...

    @abstractmethod
    def _system(self, device: torch.device) -> System: ...


class Probed(LinearOperator):
    """An operator given by two maps, between batches of images and of readings with the users' axes."""

    def __init__(self, forward: Map, adjoint: Map, shape: tuple[int, ...], reading_shape: tuple[int, ...]) -> None:
        super().__init__(shape, reading_shape, mixes_channels=True)
        self._there = forward
        self._back = adjoint

    @property
    def learns(self) -> bool:
        with torch.enable_grad():
            return self._there(torch.zeros(1, *self.shape)).requires_grad

    def _forward(self, image: Tensor) -> Tensor:
        return self._there(self.image_from(image, (len(image),)))[:, None]

    def _adjoint(self, readings: Tensor) -> Tensor:
        return self.image_planes(self._back(readings.reshape(-1, *self.reading_shape)))[0]

    def _system(self, device: torch.device) -> System:
        def fixed(apply: Map, transpose: Map) -> Map:
            return (lambda values: _Fixed.apply(values, apply, transpose)) if self.learns else apply

        def forward(image: Tensor) -> Tensor:
            return self._forward(image).flatten(2)

        count = math.prod(self.reading_shape)
        return probed_system(fixed(forward, self._adjoint), fixed(self._adjoint, forward), self._planes, count, device)


class _Fixed(torch.autograd.Function):
    """A linear map whose gradient goes to its input, and not to its parameters."""

    @staticmethod
    def forward(context: Any, values: Tensor, apply: Map, transpose: Map) -> Tensor:
        context.transpose = transpose
        return apply(values)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return context.transpose(gradient), None, None


class _Scaled(LinearOperator):
    """An operator times a number, which keeps its fast inverse."""

    def __init__(self, operator: LinearOperator, factor: float) -> None:
        self._adopt_shapes(operator)
        self._operator = operator
        self._factor = factor

    @property
    def learns(self) -> bool:
        return self._operator.learns

    def scene_planes(self, solution: Tensor) -> Tensor:
        return self._operator.scene_planes(solution)

    def noise_in(self, readings: Tensor) -> Tensor:
        return self._operator.noise_in(readings)

    def _forward(self, image: Tensor) -> Tensor:
        return self._factor * self._operator._forward(image)

    def _adjoint(self, readings: Tensor) -> Tensor:
        return self._factor * self._operator._adjoint(readings)

    def _system(self, device: torch.device) -> System:
        with torch.no_grad():
            system = self._operator.system(device)
        sign = math.copysign(1, self._factor)
        return replace(system, norm=abs(self._factor) * system.norm, rotate=lambda values: sign * system.rotate(values))


class PatternOperator(LinearOperator, Generic[PatternsT]):
    """An operator that is defined by a pattern set, which it keeps as `patterns`."""

    @classmethod
    def from_patterns(cls, patterns: PatternsT, channels: int | None = None) -> Self:
        """Make the operator of an existing pattern set.

        Parameters
        ----------
        patterns : pattern set
            Of the operator's own kind. Fourier patterns must be distinct.
        channels : int, optional
            The default is a grey image, with no channel axis.
        """
        operator = cls.__new__(cls)
        operator._set_patterns(patterns, (*patterns.shape, channels) if channels else patterns.shape)
        return operator

    def _set_patterns(self, patterns: PatternsT, shape: tuple[int, ...]) -> None:
        super().__init__(shape, (len(patterns),))
        self.patterns = patterns


def image_sides(shape: tuple[int, ...]) -> tuple[int, int, int]:
    """Check an image's shape, and return its height, width and number of channels."""
    height, width, *rest = checked_shape(shape)
    channels = rest[0] if rest else 1
    return height, width, channels


def _for_solvers(
    values: Array, name: str, shape: tuple[int, ...], channel_axis: bool
) -> tuple[Tensor, tuple[int, ...]]:
    tensor = as_tensor(values, name)
    if tuple(tensor.shape[-len(shape) :]) != shape or not tensor.numel():
        raise InputError(f"This operator needs {name} of shape {shape}, not {tuple(tensor.shape)}.")
    flat = tensor.reshape(-1, *shape)
    planes = flat.movedim(-1, 1) if channel_axis else flat[:, None]
    return planes, tuple(tensor.shape[: -len(shape)])


def _for_users(planes: Tensor, batch: tuple[int, ...], shape: tuple[int, ...]) -> Tensor:
    return planes.movedim(1, -1).reshape(*batch, *shape).contiguous()
