"""What a driver sends, in a form that is short enough to read and exact enough to compare."""

import ctypes
import dataclasses
import hashlib
from enum import Enum
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.drivers.tracing.replies import packed_bytes
from codedlight.drivers.tracing.tap import Proxy

_MOST_WHOLE_BYTES = 256
_FIRST_BYTES = 32
_REFERENCE = type(ctypes.byref(ctypes.c_int()))


def memory_of(argument: Any) -> NDArray[np.uint8] | None:
    """Return the bytes that a library could read or fill through this argument, or None if there are none."""
    if isinstance(argument, ctypes.c_void_p | ctypes._Pointer):
        # The pointer that `array.ctypes.data_as` returns holds on to its array. A bare address has no known length.
        for held in vars(argument).values():
            if isinstance(held, np.ndarray):
                return memory_of(held)
    if isinstance(argument, ctypes._Pointer) and argument:
        return np.frombuffer(argument.contents, np.uint8)
    if isinstance(argument, _REFERENCE):
        return np.frombuffer(argument._obj, np.uint8)  # type: ignore[attr-defined]
    if isinstance(argument, np.ndarray) and argument.flags.c_contiguous and not argument.dtype.hasobject:
        return argument.reshape(-1).view(np.uint8)
    if isinstance(argument, bytearray | memoryview | ctypes.Array | ctypes.Structure):
        return np.frombuffer(argument, np.uint8)  # type: ignore[arg-type]
    return None


def summary(value: Any) -> Any:
    """Return an argument as JSON data. A large payload becomes its size, its digest and its first bytes."""
    if isinstance(value, Proxy):
        return {"object": value._name_in_trace}
    if isinstance(value, Enum):
        return summary(value.value)
    if isinstance(value, np.generic):
        return summary(value.item())
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, bytes):
        return _payload(np.frombuffer(value, np.uint8))
    if isinstance(value, list | tuple):
        return [summary(item) for item in value]
    if isinstance(value, dict):
        return {str(key): summary(item) for key, item in value.items()}
    if isinstance(value, PurePath):
        return {"file": value.name}
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        data = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
        return {"array": value.dtype.name, "shape": list(value.shape), **_payload(data)}
    if (memory := memory_of(value)) is not None:
        return {"pointer": _payload(memory)}
    if isinstance(value, ctypes._SimpleCData) and not isinstance(value, ctypes.c_void_p):
        return summary(value.value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: summary(getattr(value, field.name)) for field in dataclasses.fields(value)}
    return {"type": type(value).__name__}


def _payload(data: NDArray[np.uint8]) -> dict[str, Any]:
    if data.size <= _MOST_WHOLE_BYTES:
        return packed_bytes(data.tobytes())
    digest = hashlib.sha256(data.data).hexdigest()[:32]
    return {"bytes": data.size, "sha256": digest, "begins": data[:_FIRST_BYTES].tobytes().hex()}


def listed(arguments: tuple[Any, ...], named: dict[str, Any]) -> tuple[list[Any], list[Any]]:
    """Return all arguments of a call in one list, and their summaries, where a named one is ``{"name=": ...}``."""
    summaries = [*map(summary, arguments), *({f"{name}=": summary(value)} for name, value in named.items())]
    return [*arguments, *named.values()], summaries
