"""Runs a user's Python file, so that the commands know its functions and whatever it registers."""

import inspect
import sys
import traceback
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from codedlight.drivers.functions import FUNCTIONS, MoveSettings, ReadSettings, ShowSettings
from codedlight.errors import InputError
from codedlight.reconstruction.names import ADDED_SOLVERS

_USUAL_NAMES = [settings.model_fields["name"].default for settings in (ReadSettings, ShowSettings, MoveSettings)]
_loaded: dict[Path, ModuleType] = {}


def load_plugin(path: Path) -> None:
    """Run the file once, and offer its `read`, `show` and `move` to bench files. They can call none of its others.

    Any function that it defines, and any torch module that it holds, can be named as a solver.
    """
    resolved = path.resolve()
    if resolved not in _loaded:
        _loaded[resolved] = _run(resolved, path)
    offered = vars(_loaded[resolved])
    FUNCTIONS.update({name: offered[name] for name in _USUAL_NAMES if callable(offered.get(name))})
    ADDED_SOLVERS.known |= {name: item for name, item in offered.items() if _is_own(name, item, offered["__name__"])}


def _is_own(name: str, item: object, module: str) -> bool:
    if name.startswith("_") or name in _USUAL_NAMES or isinstance(item, type) or not callable(item):
        return False
    return not inspect.isroutine(item) or item.__module__ == module


def _run(resolved: Path, shown: Path) -> ModuleType:
    """The module gets a name of its own, so that a file called serial.py replaces no library."""
    spec = spec_from_file_location(f"codedlight_plugin_{len(_loaded)}", resolved)
    if not resolved.is_file() or spec is None or spec.loader is None:
        raise InputError(f"The plugin {shown} is no Python file", "give the path of one that ends in .py")
    module = sys.modules[spec.name] = module_from_spec(spec)
    sys.path.append(str(resolved.parent))  # for the files beside it
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        lines = [call.lineno for call in traceback.extract_tb(error.__traceback__) if call.filename == spec.origin]
        place = f" in line {lines[-1]}" if lines else ""
        seen = f"The plugin {shown} raised {type(error).__name__}{place} ({error})"
        raise InputError(seen, "correct it, or check its instruments") from error
    return module
