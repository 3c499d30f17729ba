"""The small U-Net that every stage of the learned solver shares.

It has no biases, so scaling its input scales its output. Convolutions run in bfloat16 where that is faster, while the
image stays in float32: the network only gives a correction.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, conv_transpose2d, pad, pixel_shuffle, pixel_unshuffle

from codedlight.reconstruction import fused

WIDTHS = (48, 64, 96)
_PACKED = 12  # a colour image after pixel-unshuffle by 2
_BLOCKS = {"fine_in": 0, "medium_in": 1, "coarse_a": 2, "coarse_b": 2, "medium_out": 1, "fine_a": 0, "fine_b": 0}
_KERNELS = {  # outputs, inputs, side, initial size
    "head": (WIDTHS[0], _PACKED + 1, 3, 1.0),
    "carry": (WIDTHS[0], WIDTHS[0] + 2 * _PACKED, 1, 0.0),
    "down_1": (WIDTHS[1], WIDTHS[0], 2, 1.0),
    "down_2": (WIDTHS[2], WIDTHS[1], 2, 1.0),
    "up_2": (WIDTHS[2], WIDTHS[1], 2, 0.5),
    "up_1": (WIDTHS[1], WIDTHS[0], 2, 0.5),
    "tail": (_PACKED, WIDTHS[0], 3, 0.05),
    **{f"{name}_1": (WIDTHS[level], WIDTHS[level], 3, 1.4) for name, level in _BLOCKS.items()},
    **{f"{name}_2": (WIDTHS[level], WIDTHS[level], 3, 0.3) for name, level in _BLOCKS.items()},
}
GAINS = (*WIDTHS, WIDTHS[0])  # the feature maps that a stage may rescale


def _residual_block(x: Tensor, first: Tensor, second: Tensor, gain: Tensor | None) -> Tensor:
    """Return ``x + second * (gain relu(first * x))``. This may overwrite `x`."""
    if x.is_cpu and x.dtype == torch.bfloat16 and not (first.requires_grad or x.requires_grad):
        with suppress(*fused.UNAVAILABLE):
            return fused.residual_block(x, first, second, gain)
    inner = conv2d(x, first, padding=1).relu_()
    if gain is not None:
        inner = inner * gain
    return conv2d(inner, second, padding=1).add_(x)


def packed(planes: Tensor) -> Tensor:
    """Bring pictures to the size of the network's features."""
    height, width = planes.shape[2:]
    if height % 8 or width % 8:
        planes = pad(planes, (0, -width % 8, 0, -height % 8), mode="replicate")
    return pixel_unshuffle(planes, 2)


@cache
def fast_dtype(device: torch.device) -> torch.dtype:
    """Return bfloat16 on hardware that has it, and float32 elsewhere."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and fused.cpu_has_bfloat16()
    return torch.bfloat16 if native else torch.float32


class Denoiser(nn.Module):
    """Removes noise of a given level from grey or colour images of any size."""

    def __init__(self) -> None:
        super().__init__()
        self._frozen: dict[torch.dtype, dict[str, Tensor]] = {}
        # Each kernel is kept as a matrix, which is what Muon trains. Its elements are in channels-last order.
        self.matrices = nn.ParameterDict(
            {
                name: torch.randn(outputs, side * side * inputs) * size / math.sqrt(side * side * inputs)
                for name, (outputs, inputs, side, size) in _KERNELS.items()
            }
        )

    def kernels(self, dtype: torch.dtype) -> dict[str, Tensor]:
        """Return the weights in the form that `forward` takes, so that many stages share one conversion."""
        if dtype in self._frozen:
            return self._frozen[dtype]
        kernels = {
            name: self.matrices[name].to(dtype).view(outputs, side, side, inputs).permute(0, 3, 1, 2)
            for name, (outputs, inputs, side, _) in _KERNELS.items()
        }
        if not self.matrices["head"].requires_grad:
            self._frozen[dtype] = kernels
        return kernels

    def forward(
        self,
        kernels: Mapping[str, Tensor],
        image: Tensor,
        level: Tensor,
        gains: Tensor | None = None,
        hints: tuple[Tensor, Tensor] | None = None,
        memory: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Return the denoised image and the last features.

        Parameters
        ----------
        image : Tensor, shape (batch, 1 or 3, height, width)
        level : Tensor, shape (batch, 1, 1, 1), or a map at half the resolution
        gains : Tensor, shape (batch, sum(GAINS)), optional
        hints : two tensors like `image`, optional
            What the data step did.
        memory : Tensor, optional
            The features of the stage before.
        """
        dtype = kernels["head"].dtype
        height, width = image.shape[2:]
        scales = None if gains is None else gains.to(dtype)[..., None, None].split(GAINS, 1)

        def pack(planes: Tensor) -> Tensor:
            return packed(planes.to(dtype).expand(-1, 3, -1, -1))

        def join(*parts: Tensor) -> Tensor:
            return torch.cat([part.permute(0, 2, 3, 1) for part in parts], 3).permute(0, 3, 1, 2)

        def block(x: Tensor, name: str, scale: int | None = None) -> Tensor:
            gain = None if scales is None or scale is None else scales[scale]
            return _residual_block(x, kernels[f"{name}_1"], kernels[f"{name}_2"], gain)

        varying = pack(image - image.mean((2, 3), keepdim=True))
        fine = conv2d(join(varying, level.to(dtype).expand_as(varying[:, :1])), kernels["head"], padding=1)
        if hints is not None:
            memory = torch.zeros_like(fine) if memory is None else memory
            fine = conv2d(join(memory, *map(pack, hints)), kernels["carry"]).add_(fine)
        fine = block(fine, "fine_in", 0)
        medium = block(conv2d(fine, kernels["down_1"], stride=2), "medium_in", 1)
        coarse = block(conv2d(medium, kernels["down_2"], stride=2), "coarse_a", 2)
        coarse = block(coarse, "coarse_b")
        medium = block(conv_transpose2d(coarse, kernels["up_2"], stride=2).add_(medium), "medium_out")
        fine = block(conv_transpose2d(medium, kernels["up_1"], stride=2).add_(fine), "fine_a", 3)
        fine = block(fine, "fine_b")
        change = pixel_shuffle(conv2d(fine, kernels["tail"], padding=1).contiguous(), 2)[..., :height, :width].float()
        if image.shape[1] != 3:
            change = change.mean(1, keepdim=True)
        return image + change, fine
