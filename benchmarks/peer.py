"""The peer: deepinv's plug-and-play ADMM with FFDNet, in float32, as well tuned as we could make it."""

from collections.abc import Callable
from functools import cache

import deepinv
import h5py
import numpy as np
import torch
from torch import Tensor

from benchmarks.common import Picture, data_folder
from codedlight.reconstruction.operators import LinearOperator


@cache
def ffdnet(channels: int) -> deepinv.models.FFDNet:
    """Load the authors' weights. deepinv feeds four planes of noise level where they have one."""
    layers, width, name = (12, 96, "color") if channels == 3 else (15, 64, "gray")
    model = deepinv.models.FFDNet(layers, width, channels, pretrained=None).eval().requires_grad_(False)
    with h5py.File(data_folder() / "peer" / f"FFDNet_{name}.mat") as file:
        stored = [file[reference] for reference in file["net/layers"][()].ravel()]
        stored = [layer for layer in stored if "".join(map(chr, layer["type"][()].ravel())) == "conv"]
        pairs = [[torch.from_numpy(file[part][()]) for part in layer["weights"][()].ravel()] for layer in stored]
    first = pairs[0][0]
    pairs[0][0] = torch.cat([first[:, :-1], first[:, -1:].expand(-1, 4, -1, -1) / 4], 1)
    convolutions = [module for module in model.modules() if isinstance(module, torch.nn.Conv2d)]
    for convolution, (weight, bias) in zip(convolutions, pairs, strict=True):
        convolution.weight.copy_(weight)
        convolution.bias.copy_(bias.ravel())
    return model


class _Projection(deepinv.optim.DataFidelity):
    """The exact data step, through the same fast transforms as our own solver. Its step size is the damping."""

    def __init__(self, correction: Callable[[Tensor, Tensor], Tensor]) -> None:
        super().__init__()
        self._correction = correction

    def prox(self, x: Tensor, *_: object, gamma: float, **__: object) -> Tensor:
        return x + self._correction(x, torch.full((1, x.shape[1], 1), float(gamma)))


@torch.no_grad()
def admm(
    readings: Picture, operator: LinearOperator, prior: deepinv.optim.Prior, levels: Picture, dampings: Picture
) -> Picture:
    """Run ADMM from the mean level, with the prior at one of `levels` in each step."""
    system = operator.system(torch.device("cpu"))
    planes, batch = operator.reading_planes(readings)
    coefficients = system.rotate(planes.float()) / system.norm

    def correction(image: Tensor, damping: Tensor) -> Tensor:
        return system.solve(coefficients - system.apply(image), damping)

    start = system.level(coefficients)[0].expand(1, *system.shape)
    method = deepinv.optim.ADMM(
        data_fidelity=_Projection(correction),
        prior=prior,
        g_param=levels.tolist(),
        stepsize=dampings.tolist(),
        max_iter=len(levels),
        early_stop=False,
    )
    image = method(coefficients, deepinv.physics.LinearPhysics(), init=(start, torch.zeros_like(start)))
    if not dampings.any():
        image = image + correction(image, torch.zeros(1, operator.channels, 1))
    return operator.image_from(image, batch).numpy()


def solve(
    readings: Picture,
    operator: LinearOperator,
    noise: float = 0,
    steps: int = 100,
    last: float = 0.02,
    trust: float = 1,
) -> Picture:
    """Use FFDNet at a level that falls geometrically from 0.3 to `last`.

    Without noise the data step is an exact projection. With noise it is damped by ``(noise / (trust * level))^2``.
    """
    levels = np.geomspace(0.3, last, steps)
    dampings = (noise / operator.system(torch.device("cpu")).norm / (trust * levels)) ** 2
    return admm(readings, operator, deepinv.optim.PnP(ffdnet(operator.channels)), levels, dampings)
