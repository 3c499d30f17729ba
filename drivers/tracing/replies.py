"""What a transport returns, stored whole as JSON data."""

import base64
import dataclasses
import math
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from codedlight.drivers.tracing.failures import ErrorClasses, lineage
from codedlight.drivers.tracing.tap import Proxy

MAX_VALUE_BYTES = 256 << 20
_MOST_HEX_BYTES = 256
_TEXT = re.compile(rb"[ -~\r\n\t]*")
_NUMBER_TYPE = re.compile(r"[<>|][biufc](1|2|4|8|16)")


def packed_bytes(data: bytes) -> dict[str, str]:
    if _TEXT.fullmatch(data):
        return {"text": data.decode()}
    if len(data) <= _MOST_HEX_BYTES:
        return {"hex": data.hex()}
    return {"zlib": base64.b64encode(zlib.compress(data, 1)).decode()}


def unpacked_bytes(stored: dict[str, Any]) -> bytes:
    if "text" in stored:
        return str.encode(stored["text"])
    if "hex" in stored:
        return bytes.fromhex(stored["hex"])
    stream = zlib.decompressobj()
    data = stream.decompress(base64.b64decode(stored["zlib"], validate=True), MAX_VALUE_BYTES)
    if not stream.eof:
        raise ValueError(f"its data are cut short, or over {MAX_VALUE_BYTES >> 20} MB")
    return data


def stored(value: Any, stand_for: Callable[[object], Proxy]) -> tuple[Any, Any]:
    """Return a reply as JSON data, and as the driver gets it: with a proxy for each object that is not plain data."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value, value
    if kind in (bytes, bytearray):
        return packed_bytes(bytes(value)), value
    if isinstance(value, np.ndarray | np.generic) and _NUMBER_TYPE.fullmatch(value.dtype.str):
        return {"array": value.dtype.str, "shape": value.shape, **packed_bytes(value.tobytes())}, value
    if kind in (list, tuple):
        pairs = [stored(item, stand_for) for item in value]
        items = [data for data, _ in pairs]
        return items if kind is list else {"tuple": items}, kind(given for _, given in pairs)
    if kind is dict and all(type(key) is str for key in value):
        entries = {key: stored(item, stand_for) for key, item in value.items()}
        return {"dict": {key: pair[0] for key, pair in entries.items()}}, {k: pair[1] for k, pair in entries.items()}
    if isinstance(value, Path):
        return {"path": str(value)}, value
    if isinstance(value, type) and issubclass(value, BaseException):
        return {"class": lineage(value)}, value
    if _is_record(value):
        data, fields = stored(dict(vars(value)), stand_for)
        return {"record": data["dict"]}, SimpleNamespace(**fields)
    proxy = stand_for(value)
    return {"object": proxy._name_in_trace}, proxy


def _is_record(value: Any) -> bool:
    """Whether it is a frozen dataclass with nothing but its fields, such as a camera's `Grab`."""
    if isinstance(value, type) or not dataclasses.is_dataclass(value) or not hasattr(value, "__dict__"):
        return False
    public = {name for name in dir(value) if not name.startswith("_")}
    return value.__dataclass_params__.frozen and public == set(vars(value))  # type: ignore[union-attr]


def restored(data: Any, stand_for: Callable[[str], Proxy], classes: ErrorClasses) -> Any:
    """Undo `stored`. Data that it cannot have written raise one of `DAMAGE`."""

    def inner(item: Any) -> Any:
        return restored(item, stand_for, classes)

    match data:
        case list():
            return [inner(item) for item in data]
        case {"array": str(kind), "shape": list(shape)}:
            if not _NUMBER_TYPE.fullmatch(kind):
                raise ValueError(f"an array cannot hold {kind!r}")
            numbers = np.frombuffer(unpacked_bytes(data), kind)
            if numbers.size != math.prod(map(int, shape)):
                raise ValueError("an array's data do not fill its shape")
            return numbers.reshape(shape).copy()[()]
        case {"text": _} | {"hex": _} | {"zlib": _}:
            return unpacked_bytes(data)
        case {"tuple": list(items)}:
            return tuple(inner(items))
        case {"dict": dict(entries)}:
            return {key: inner(item) for key, item in entries.items()}
        case {"record": dict(fields)}:
            return SimpleNamespace(**inner({"dict": fields}))
        case {"path": str(path)}:
            return Path(path)
        case {"class": list(names)}:
            return classes.named(names)
        case {"object": str(name)}:
            return stand_for(name)
        case dict():
            raise ValueError("its value is of no known kind")
    return data


DAMAGE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError, zlib.error)
