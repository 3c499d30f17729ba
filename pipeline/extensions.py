"""Adds a script's own camera, pattern set, driver or function, with no package to install."""

import inspect
from collections.abc import Callable
from typing import Any

from codedlight.cameras import CameraKind, Driver
from codedlight.cameras.devices import ADDED_DRIVERS
from codedlight.cameras.registry import CAMERAS
from codedlight.config.schema import Role
from codedlight.drivers.contracts import Modulator
from codedlight.drivers.functions import FUNCTIONS
from codedlight.drivers.motor import Motor
from codedlight.errors import InputError
from codedlight.patterns import ORDERS, PatternSet
from codedlight.patterns.registry import PATTERN_SETS
from codedlight.reconstruction.names import ADDED_SOLVERS

_ROLES: dict[type | None, Role] = {Modulator: "modulator", Motor: "motor"}


def register(extension: CameraKind[Any] | type[PatternSet] | Driver[Any] | Callable[..., object]) -> None:
    """Make `extension` known by its name to every bench and run of this process.

    The name is the `name` of a `CameraKind`, the `kind` of a `PatternSet` class, or the default of the field `driver`
    in the settings of a `Driver`. A plain function has its own name, which a bench file gives beside
    ``driver: function``, or a script as `solver`. The commands know an extension from a plugin, or from an entry point
    of an installed package.
    """
    if isinstance(extension, CameraKind):
        CAMERAS.register(getattr(extension, "name", ""), extension)
    elif isinstance(extension, Driver):
        name = getattr(extension.settings.model_fields.get("driver"), "default", None)
        if not isinstance(name, str):
            raise InputError(f"{extension.settings.__name__} needs a field such as `driver: str = 'my-meter'`.")
        ADDED_DRIVERS[_ROLES.get(extension.contract, "detector")].register(name, extension)
    elif inspect.isroutine(extension):
        FUNCTIONS[extension.__name__] = ADDED_SOLVERS.known[extension.__name__] = extension
    elif isinstance(extension, type) and PATTERN_SETS.accepts(extension):
        kind = getattr(extension, "kind", "")
        if kind in ORDERS:
            raise InputError(f"`{kind}` is an order of Walsh patterns", "choose another `kind`")
        PATTERN_SETS.register(kind, extension)
    else:
        raise InputError(
            f"{extension!r} cannot be registered",
            f"give a function, a Driver, {CAMERAS.wanted}, or {PATTERN_SETS.wanted}",
        )
