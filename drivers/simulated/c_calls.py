"""What the emulators of vendors' C libraries share."""

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any


def argument_values(name: str, arguments: Sequence[Any], signature: str, kinds: Mapping[str, Any]) -> list[Any]:
    """Check a call of the function `name` as ctypes does, and return the values of all but the pointers.

    `signature` has a letter for each argument, and `kinds` the C types of each letter. A pointer is ``p``.
    """
    typed = list(zip(arguments, signature, strict=True))
    if not all(isinstance(each, kinds[kind]) for each, kind in typed):
        raise ctypes.ArgumentError(f"{name} takes {signature}, and was given {arguments}")
    return [each if kind == "p" else each.value for each, kind in typed]
