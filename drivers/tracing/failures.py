"""Errors as data. A trace can raise only the classes listed here, and empty subclasses of them."""

import builtins
from typing import Any

from codedlight import errors

_BUILT_IN = (
    "BaseException Exception KeyboardInterrupt StopIteration AttributeError LookupError KeyError IndexError "
    "TypeError ValueError RuntimeError NotImplementedError MemoryError EOFError ImportError OSError TimeoutError "
    "PermissionError FileNotFoundError ConnectionError BrokenPipeError"
)
_OURS = (
    "CodedlightError InputError ConfigError DeviceError CaptureError TriggerError ClippingError UnsteadyError "
    "CalibrationError WriteError"
)
_LISTED: dict[str, type[BaseException]] = {
    **{name: getattr(builtins, name) for name in _BUILT_IN.split()},
    **{name: getattr(errors, name) for name in _OURS.split()},
}
_SCALARS = (bool, int, float, str)
_LONGEST_LINEAGE = 16


def lineage(kind: type[BaseException]) -> list[str]:
    """Name a class and its bases, down to the first that is listed."""
    names: list[str] = []
    for base in kind.__mro__:
        if _LISTED.get(base.__name__) is base:
            return [*names, base.__name__]
        names.append(f"{base.__module__}.{base.__name__}")
    raise AssertionError("BaseException is listed")


def described(error: BaseException) -> dict[str, Any]:
    """Return the class, the message, and such attributes as `errno` or a vendor's `error_code`."""
    values = {name: getattr(error, name, None) for name in dir(error) if not name.startswith("_")}
    attributes = {name: value for name, value in values.items() if isinstance(value, _SCALARS)}
    return {"class": lineage(type(error)), "message": str(error), "attributes": attributes}


class ErrorClasses:
    """Makes one empty class for each of a vendor's, so that a driver's ``except library.Error`` still catches it."""

    def __init__(self) -> None:
        self._stand_ins: dict[str, type[BaseException]] = {}

    def named(self, names: list[str]) -> type[BaseException]:
        if names[-1] not in _LISTED or len(names) > _LONGEST_LINEAGE:
            raise ValueError(f"a trace cannot raise {names[-1]!r}")
        kind = _LISTED[names[-1]]
        for name in reversed(names[:-1]):
            if name not in self._stand_ins:
                self._stand_ins[name] = type(name.rpartition(".")[2], (kind,), {})
            kind = self._stand_ins[name]
        return kind

    def rebuilt(self, description: dict[str, Any]) -> BaseException:
        kind = self.named(description["class"])
        attributes = description["attributes"]
        if issubclass(kind, OSError) and "errno" in attributes and "strerror" in attributes:
            error: BaseException = kind(attributes["errno"], attributes["strerror"])
        else:
            error = kind(str(description["message"]))
        for name, value in attributes.items():
            if name.startswith("_") or callable(getattr(kind, name, None)) or not isinstance(value, _SCALARS):
                raise ValueError(f"an error cannot have this {name!r}")
            vars(error)[name] = value
        if isinstance(error, errors.CodedlightError):
            vars(error).update({name: str(getattr(error, name)) for name in ("seen", "remedy", "code")})
        return error
