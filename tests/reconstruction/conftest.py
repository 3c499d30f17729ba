"""A GPU that is only a label on CPU tensors, but refuses what CUDA refuses: mixed devices, and NumPy's view of them."""

from contextlib import contextmanager

import pytest
import torch
from torch.overrides import TorchFunctionMode

GPU = torch.device("cuda")


def on_gpu(value):
    return isinstance(value, torch.Tensor) and value.__dict__.get("on_gpu", False)


def leaves(value):
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in leaves(item)]
    return [value]


def is_device(value):
    return isinstance(value, torch.device) or (isinstance(value, str) and value in ("cpu", "cuda"))


class PretendGpu(TorchFunctionMode):
    calls = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        name = function.__self__.__name__ if function.__name__ in ("__get__", "__set__") else function.__name__
        given = leaves([args, list(kwargs.values())])
        tensors = [value for value in given if isinstance(value, torch.Tensor)]
        if name in ("device", "is_cpu", "is_cuda") and on_gpu(args[0]):
            return {"device": GPU, "is_cpu": False, "is_cuda": True}[name]
        if name in ("numpy", "__array__") and on_gpu(args[0]) and not kwargs.get("force"):
            raise TypeError("A tensor on the GPU was handed to NumPy.")
        if name in ("_parse_to", "device", "_has_compatible_shallow_copy_type"):
            return function(*args, **kwargs)
        if function.__name__ == "__set__":
            args[0].__dict__["on_gpu"] = on_gpu(args[0 if name != "data" else 1])
            return function(*args)

        named = [torch.device(value) for value in given if is_device(value)]
        if named or name in ("to", "cpu", "type_as", "expand_as", "view_as"):
            follows = tensors[-1 if name in ("to", "type_as") else 0] if tensors else None
            there = named[0] == GPU if named else name != "cpu" and on_gpu(follows)
        elif name == "copy_" or (name in ("__getitem__", "__setitem__") and on_gpu(args[0])):
            there = on_gpu(args[0])  # indices and copies may come from the CPU
        else:
            there = any(map(on_gpu, tensors))
            if there and any(tensor.ndim and not on_gpu(tensor) for tensor in tensors):
                raise RuntimeError(f"{name} was given tensors on the GPU and on the CPU.")
        if there and (kwargs.get("generator") is not None):
            raise RuntimeError(f"{name} was given a CPU generator for the GPU.")
        args = ["cpu" if is_device(value) else value for value in args]
        result = function(*args, **{key: "cpu" if is_device(value) else value for key, value in kwargs.items()})
        if name in ("to", "cpu", "as_tensor") and result is args[0] and on_gpu(result) != there:
            result = result.clone()
        for tensor in leaves(result):
            if isinstance(tensor, torch.Tensor):
                tensor.__dict__["on_gpu"] = there
        self.calls += there
        return result


@pytest.fixture
def gpu(monkeypatch):
    """Hide any GPU, except inside `with gpu():`."""
    real = torch.cuda.is_available()

    @contextmanager
    def shown():
        with monkeypatch.context() as patch:
            patch.setattr("codedlight.reconstruction.solve.fastest_device", lambda: GPU)
            if real:
                yield
                return
            patch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
            with PretendGpu() as pretend:
                yield
            assert pretend.calls

    monkeypatch.setattr("codedlight.reconstruction.solve.fastest_device", lambda: torch.device("cpu"))
    return shown
