"""Files of trained weights. They are safetensors, so loading one never runs code."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from codedlight.errors import InputError
from codedlight.files import write_atomically

Model = TypeVar("Model", bound=nn.Module)
SHIPPED = Path(__file__).parent / "weights"
_BASE = SHIPPED / "bench.safetensors"
_STEPS, _SIZE = ":steps", ":size"
_STEP = 0.34  # of a row's RMS change; the best for 16 levels of a Gaussian


def save_weights(model: nn.Module, path: Path) -> None:
    """Store the weights in half precision."""
    write_atomically(path, save(_in_half_precision(model)))


def save_as_changes(model: nn.Module, path: Path) -> None:
    """Store a model that was trained from `bench` in a third of the size: its kernels as changes of four bits."""
    tensors = _in_half_precision(model)
    for name, base in load(_BASE.read_bytes()).items():
        if ".matrices." in name:
            change = tensors.pop(name).float() - base.float()
            size = (_STEP * change.square().mean(1, keepdim=True).sqrt()).clamp_min(1e-6).half()
            low, high = (change / size + 8).floor().clamp(0, 15).byte().flatten().chunk(2)
            tensors |= {name + _STEPS: low + 16 * high, name + _SIZE: size}
    write_atomically(path, save(tensors))


def _in_half_precision(model: nn.Module) -> dict[str, Tensor]:
    return {name: value.half().contiguous().cpu() for name, value in model.state_dict().items()}


def _expanded(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Undo `save_as_changes`. Whole weights stay as they are."""
    if not any(name.endswith(_STEPS) for name in tensors):
        return tensors
    for name, base in load(_BASE.read_bytes()).items():
        if name + _STEPS in tensors and name + _SIZE in tensors:
            packed = tensors.pop(name + _STEPS)
            steps = torch.cat([packed % 16, packed // 16]).view_as(base) - 7.5
            tensors[name] = base.float() + steps * tensors.pop(name + _SIZE)
    return tensors


def load_weights(build: Callable[[], Model], name: str, path: Path | str | None, device: torch.device) -> Model:
    """Return the model for the solver `name`, with the weights at `path` or else the shipped ones. Loaded once."""
    path = Path(path or SHIPPED / f"{name}.safetensors")
    if not path.is_file():
        raise InputError(f"There is no file of weights at {path}", "`codedlight train` makes one")
    return _load(build, name, path.resolve(), path.stat().st_mtime_ns, device)  # type: ignore[return-value]


@lru_cache(maxsize=8)
def _load(build: Callable[[], nn.Module], name: str, path: Path, _changed: int, device: torch.device) -> nn.Module:
    with torch.random.fork_rng(devices=[]):  # drawing the initial weights must not disturb the user's seed
        model = build()
    try:
        model.load_state_dict(_expanded(load(path.read_bytes())))
    except (SafetensorError, RuntimeError) as error:
        raise InputError(f"{path} holds no weights for the solver {name!r}", "`codedlight train` makes them") from error
    return model.to(device).eval().requires_grad_(False)
