"""The place between the drivers and their transports."""

import operator
from collections.abc import Callable
from typing import Any, Self

from codedlight.drivers.contracts import Clock

OPERATIONS: dict[str, Callable[..., Any]] = {
    "call": lambda function, /, *arguments, **named: function(*arguments, **named),
    "getitem": operator.getitem,
    "setitem": operator.setitem,
    "contains": operator.contains,
    "eq": operator.eq,
    "index": operator.index,
    "len": len,
    "iter": iter,
    "next": next,
    "bool": bool,
    "int": int,
    "float": float,
    "bytes": bytes,
    "str": str,
    "enter": lambda manager: manager.__enter__(),
    "exit": lambda manager, *exception: manager.__exit__(*exception),
}
"""What a driver can do with an object of its transport, besides getting and setting its attributes."""


class Tap:
    """Every transport and the bench's clock pass through it. This one leaves them as they are."""

    def transport(self, role: str, connect: Callable[[], object]) -> object:
        """Return the transport for the device of a `role`, which `connect` opens."""
        return connect()

    def clock(self, clock: Clock) -> Clock:
        """Return the clock to use in place of this one."""
        return clock

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        pass


class Proxy:
    """Stands for an object of a transport: the transport itself, a method, a task or a constant.

    Its own attributes have long names, since they hide those of the object.
    """

    def __init__(self, name: str) -> None:
        vars(self).update(_name_in_trace=name, _known_objects={})

    def _exchange_traced(self, verb: str, target: str, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
        """Carry out ``get``, ``set`` or one of the `OPERATIONS`."""
        raise NotImplementedError

    def _known_object(self, attribute: str) -> "Proxy":
        return self._known_objects[attribute]

    def __getattr__(self, attribute: str) -> Any:
        """That an attribute is a method or an object is traced once. Plain data are traced each time."""
        if attribute.startswith("__"):  # NumPy and others probe for these
            raise AttributeError(attribute)
        if attribute in self._known_objects:
            return self._known_object(attribute)
        value = self._exchange_traced("get", f"{self._name_in_trace}.{attribute}", (), {})
        if isinstance(value, Proxy):
            self._known_objects[attribute] = value
        return value

    def __setattr__(self, attribute: str, value: object) -> None:
        self._known_objects.pop(attribute, None)
        self._exchange_traced("set", f"{self._name_in_trace}.{attribute}", (value,), {})

    def __hash__(self) -> int:
        return hash(self._name_in_trace)

    def __repr__(self) -> str:
        return f"<traced {self._name_in_trace}>"


def _special_method(verb: str) -> Callable[..., Any]:
    def method(proxy: Proxy, /, *arguments: Any, **named: Any) -> Any:
        return proxy._exchange_traced(verb, proxy._name_in_trace, arguments, named)

    return method


for _verb in OPERATIONS:
    setattr(Proxy, f"__{_verb}__", _special_method(_verb))
