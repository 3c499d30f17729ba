"""Optical flow between pictures, by Lucas and Kanade's method from coarse to fine.

Pictures are (pairs, 1, height, width). A flow is (pairs, 2, height, width), in pixels across and down.
"""

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample, interpolate, pad

from codedlight.reconstruction.blur import blurred

_COARSEST = 12  # pixels on the shorter side
_WINDOW = (3.5, 3.5)  # sigma, in pixels of each level
_JUDGED = (3.0, 3.0)  # the same, of the window in which motion is told from standing still
_STEPS = 2  # on each level
_STIFFNESS = 0.2  # times the mean squared gradient; it keeps the flow of flat areas as the coarser level gave it
_STILL = 1.6  # a flow must beat standing still by this factor in squared error


def sampling_grid(flow: Tensor) -> Tensor:
    """Return the places that `warped` reads for this flow."""
    height, width = flow.shape[2:]
    identity = affine_grid(torch.eye(2, 3, device=flow.device)[None], [1, 1, height, width], align_corners=False)
    return identity + flow.permute(0, 2, 3, 1) * flow.new_tensor([2 / width, 2 / height])


def warped(source: Tensor, grid: Tensor, mode: str = "bicubic") -> Tensor:
    return grid_sample(source, grid, mode, "border", align_corners=False)


@torch.no_grad()
def optical_flow(target: Tensor, source: Tensor, start: Tensor | None = None) -> Tensor:
    """Return where each pixel of `target` lies in `source`. It is exactly zero where nothing seems to move.

    Parameters
    ----------
    start : Tensor, optional
        An earlier estimate, which is then only refined.
    """
    flow = fitted_flow(target, source, start)
    moved, still = (
        blurred((target - each).square(), _JUDGED) for each in (warped(source, sampling_grid(flow)), source)
    )
    return flow * (_STILL * moved < still)


def fitted_flow(target: Tensor, source: Tensor, start: Tensor | None = None) -> Tensor:
    """Like `optical_flow`, but without the test of whether anything moves."""
    return _refined(target, source, _from_coarser(target, source) if start is None else start)


def _from_coarser(target: Tensor, source: Tensor) -> Tensor:
    height, width = target.shape[2:]
    if min(height, width) < 2 * _COARSEST:
        return target.new_zeros(len(target), 2, height, width)
    half = (height // 2, width // 2)
    target, source = (interpolate(each, half, mode="bilinear", antialias=True) for each in (target, source))
    flow = _refined(target, source, _refined(target, source, _from_coarser(target, source)))
    return 2 * interpolate(flow, (height, width), mode="bilinear")


def _refined(target: Tensor, source: Tensor, flow: Tensor) -> Tensor:
    """Each pixel takes the one shift that best fits the linearised brightness equations of its window."""
    for _ in range(_STEPS):
        moved = warped(source, sampling_grid(flow), "bilinear")
        mean = pad(target + moved, (1, 1, 1, 1), mode="replicate") / 4
        across = mean[..., 1:-1, 2:] - mean[..., 1:-1, :-2]
        down = mean[..., 2:, 1:-1] - mean[..., :-2, 1:-1]
        change = target - moved + across * flow[:, :1] + down * flow[:, 1:]
        products = [across * across, across * down, down * down, across * change, down * change, flow]
        xx, xy, yy, xt, yt, *usual = blurred(torch.cat(products, 1), _WINDOW).split(1, 1)
        stiffness = _STIFFNESS * (xx + yy).mean((2, 3), keepdim=True) + 1e-12
        xx = xx + stiffness
        yy = yy + stiffness
        xt = xt + stiffness * usual[0]
        yt = yt + stiffness * usual[1]
        flow = torch.cat([yy * xt - xy * yt, xx * yt - xy * xt], 1) / (xx * yy - xy * xy)
    return flow
