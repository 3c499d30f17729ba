"""Reads the YAML of a bench file, without the automatic conversions of YAML 1.1."""

import json
import re
from contextlib import suppress
from typing import Any

import yaml

from codedlight.errors import ConfigError

_TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    """Keeps what is written: ``007``, ``12:30``, ``no`` and dates stay text, for the schema to convert if it must."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Refuse a key that is given twice, and leave out one that has no value, so that its default holds."""
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"`{key.value}` is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        node.value = [(key, value) for key, value in node.value if (value.tag, value.value) != (f"{_TAG}null", "")]
        return super().construct_mapping(node, deep)

    def construct_written(self, node: yaml.ScalarNode) -> Any:
        text = self.construct_scalar(node)
        like_a_path = re.match(r"[A-Za-z]:|\S*$", text)
        if node.style == '"' and like_a_path and re.search(r"[\x00-\x1f]", text.rstrip("\r\n")):
            raise yaml.MarkedYAMLError(problem="a backslash starts an escape here", problem_mark=node.start_mark)
        if node.tag == f"{_TAG}bool" and text.lower() in ("true", "false"):
            return text.lower() == "true"
        if node.tag == f"{_TAG}int" and text.startswith("0x"):
            return self.construct_yaml_int(node)
        for kind in (int, float):
            with suppress(ValueError):
                if text[-1:].isdigit() and str(kind(text)) == text:
                    return kind(text)
        return text


for _kind in ("bool", "int", "float", "timestamp", "value", "str"):
    _Loader.add_constructor(_TAG + _kind, _Loader.construct_written)


def parsed(content: bytes, source: str) -> tuple[str, Any]:
    """Return the text of a bench file, and what it holds."""
    try:
        text = content.decode(json.detect_encoding(content))
        return text, _Loader(text.replace("\N{NO-BREAK SPACE}", " ")).get_single_data()
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line if error.problem_mark else 0
        if "expected ':'" in str(error.problem) and error.context_mark:  # found only on the line after the mistake
            number = error.context_mark.line
        line = "".join(text.splitlines()[number : number + 1])
        raise ConfigError(f"{source}, line {number + 1}: {error.problem}. {_advice(line)}") from error
    except (UnicodeDecodeError, yaml.YAMLError) as error:
        raise ConfigError(f"{source} is not UTF-8 text", "save the bench file as UTF-8") from error
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{source} is not plain YAML ({error})", "start again from `codedlight init`") from error


def _advice(line: str) -> str:
    if line.startswith("```"):
        return "Delete the lines of ``` that were copied with the text."
    if '"' in line and "\\" in line:
        return "Write a path in single quotes, or with forward slashes."
    if line.partition("#")[0].count(": ") > 1:
        return "Put text that holds a colon in single quotes."
    return "Correct the YAML: indent with spaces, and put a space after each colon."
