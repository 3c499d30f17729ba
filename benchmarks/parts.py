"""The command line of a benchmark that prints several tables."""

import argparse
from collections.abc import Callable


def run_parts(*parts: Callable[[], None]) -> None:
    """Run the parts that the command line names, or else all of them."""
    named = {part.__name__.replace("_", "-"): part for part in parts}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", choices=[*named, "all"], default="all")
    asked = parser.parse_args().parts
    for name in named if "all" in asked else asked:
        named[name]()
