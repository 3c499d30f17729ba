"""Messages name options as Python does. The terminal and the pages show them as they are typed in a command."""

import re
from dataclasses import replace

from codedlight.findings import Finding

_OPTION = re.compile(r"(?<![^\s(])`([a-z_]+)=([^`]*)`(?=$|[\s.,;:)])")  # a word of its own, never a part of a path
_RENAMED = {"ratios": "ratio"}


def for_commands(text: str) -> str:
    """Turn `overwrite=True` into --overwrite, and `meaning='masks'` into --meaning masks."""
    return _OPTION.sub(_flag, text).replace("`reconstruct_series`", "--video")


def _flag(option: re.Match[str]) -> str:
    flag = "--" + _RENAMED.get(option[1], option[1]).replace("_", "-")
    value = option[2].strip("'")
    return flag if value in ("", "True") else f"{flag} {value}"


def shown(finding: Finding) -> Finding:
    """Return a finding with the options of commands in its text."""
    return replace(finding, seen=for_commands(finding.seen), remedy=for_commands(finding.remedy))
