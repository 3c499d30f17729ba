"""The base of every section of the bench file, and the wording of its mistakes."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, PositiveInt, ValidationError

from codedlight.abridging import abridged
from codedlight.errors import ConfigError
from codedlight.registry import suggestion

Model = TypeVar("Model", bound=BaseModel)


class Settings(BaseModel):
    """Immutable settings that refuse unknown keys and values that are not finite."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    def __repr_str__(self, join_str: str) -> str:
        return abridged(super().__repr_str__(join_str))  # type: ignore[misc]


def validated(model: type[Model], content: object, source: str, section: str = "") -> Model:
    """Check `content` against `model`, or raise one `ConfigError` that names each wrong key."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        unknown_first = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        problems = " ".join(_explained(problem, model, section) for problem in unknown_first)
        raise ConfigError(f"{source}: {problems}") from None


def _explained(problem: Mapping[str, Any], model: type[BaseModel], section: str) -> str:
    *parents, last = [str(part) for part in problem["loc"]] or [""]
    key = ".".join(part for part in (section, *parents, last) if part)
    if problem["type"] == "extra_forbidden":
        return f"`{key}` is not a setting; {suggestion(last, _keys(model, parents))}"
    if problem["type"] == "missing":
        return f"`{key}` is missing."
    given = "" if isinstance(problem["input"], dict) else f" is {problem['input']!r}"
    if problem["type"] == "model_type" and key and (keys := _keys(model, [*parents, last])):
        return f"`{key}`{given}, but it is a section; give some of its settings: {', '.join(keys)}."
    reason = problem["msg"].removeprefix("Value error, ")
    fact = f"`{key}`{given}: {reason}" + ("" if reason.endswith((".", "?")) else ".")
    if problem["type"].endswith("_parsing") and "," in str(problem["input"]):
        return f"{fact} Write decimals with a point, and a size as 64x48."
    if problem["type"] in ("tuple_type", "list_type"):
        return f"{fact} Write a list in brackets, such as [1.2, 1, 0.8]."
    return fact


def _keys(model: Any, parents: list[str]) -> list[str]:
    for parent in parents:
        field = getattr(model, "model_fields", {}).get(parent)
        model = section_of(field.annotation) if field else None
    return list(getattr(model, "model_fields", {}))


def section_of(annotation: Any) -> Any:
    """An optional section is a union with None."""
    return next((each for each in (annotation, *get_args(annotation)) if hasattr(each, "model_fields")), None)


def two_numbers(value: Any) -> Any:
    """Let a size be written as 64, 64x48 or [64, 48]."""
    if isinstance(value, str):
        value = value.lower().replace("\N{MULTIPLICATION SIGN}", "x").split("x")
    parts = value if isinstance(value, list | tuple) else [value]
    return [parts[0], parts[0]] if len(parts) == 1 else parts


FrameSize = Annotated[tuple[PositiveInt, PositiveInt], BeforeValidator(two_numbers)]
"""The rows and the columns of a camera's frame."""
