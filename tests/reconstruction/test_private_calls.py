"""The default solver survives a release of torch that renames or changes a private call."""

import numpy as np
import pytest
import torch

import codedlight as cl
from codedlight.reconstruction import network, stored


def forget():
    network.fast_dtype.cache_clear()
    stored._load.cache_clear()


class Without:
    """Stands for a module from which some names have gone."""

    def __init__(self, module, names):
        self._module, self._names = module, names

    def __getattr__(self, name):
        if name in self._names:
            raise AttributeError(name)
        return getattr(self._module, name)


@pytest.mark.parametrize(
    ("parent", "module", "names"),
    [
        (torch.ops, "mkldnn", ["_convolution_pointwise"]),
        (torch.ops, "mkldnn", ["_convolution_pointwise_"]),
        (torch.ops, "mkldnn", ["_reorder_convolution_weight"]),
        (torch, "cpu", ["_is_avx512_bf16_supported"]),
        (torch, "cpu", ["_is_avx512_bf16_supported", "get_capabilities"]),
    ],
)
def test_a_missing_call_gives_the_same_image(parent, module, names, monkeypatch):
    op = cl.operators.Hadamard((32, 32), 0.4)
    readings = op.forward(np.hypot(*np.indices((32, 32))) % 16 / 16)
    usual = cl.reconstruct(readings, op, stages=14).image
    with monkeypatch.context() as patch:
        patch.setattr(parent, module, Without(getattr(parent, module), names))
        forget()
        image = cl.reconstruct(readings, op, stages=14).image
    forget()
    assert np.std(image - usual) < 0.01
