"""Follows a page of the manual as its reader would: every example in order, in one folder.

| Language of the block | What is done |
|---|---|
| `sh` | Each line is run. `pip` and benchmarks are not: what they name must exist |
| `python` | It is run, with the names of the blocks before it |
| `python` or `toml`, first line `# NAME` | It is saved under that name, for a later command |
| `yaml`, first line `# NAME` | Its settings go into that bench file, which must then open on its emulators |
| `text`, `json`, `matlab` | Nothing: it is output, a protocol or another program's language |
"""

import re
import runpy
import shlex
import sys
import tomllib
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt

import codedlight as cl
from codedlight.config.load import written_bench

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
_EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
_DEVICES = ("modulator", "detector", "motor")


def name_of(page):
    return page.relative_to(ROOT).as_posix().removeprefix("docs/")


def examples_of(page):
    """Return the language and the text of each block that can be followed."""
    blocks = [token for token in MarkdownIt().parse(page.read_text("utf-8")) if token.type in ("fence", "code_block")]
    shown_only = ("text", "json", "matlab", "{eval-rst}")
    return [(block.info, block.content) for block in blocks if block.info.partition(" ")[0] not in shown_only]


@dataclass
class Reader:
    """`shortcuts` replaces text in the examples, such as a long training's minutes. Each must find its text."""

    cli: object
    monkeypatch: pytest.MonkeyPatch
    request: pytest.FixtureRequest | None = None
    names: dict = field(default_factory=lambda: {"__name__": "__main__"})
    shortcuts: dict = field(default_factory=dict)
    printed: str = ""

    def follow(self, page):
        examples = examples_of(page)
        assert [old for old in self.shortcuts if not any(old in text for _, text in examples)] == []
        for language, text in examples:
            for old, new in self.shortcuts.items():
                text = text.replace(old, new)
            saved_as = re.match(r"# ([\w/.-]+\.(?:py|toml|yaml))\b", text)
            if language == "sh":
                for line in text.replace("\\\n", "").splitlines():
                    for command in line.split(" && "):
                        self._command(shlex.split(command, comments=True))
            elif language == "yaml" and saved_as:
                self._edit_bench(Path(saved_as[1]), yaml.safe_load(text))
            elif language in ("python", "toml") and saved_as:
                Path(saved_as[1]).write_text(text, "utf-8")
            else:
                assert language == "python", f"{__doc__}\nThis block is none of those:\n{text}"
                exec(compile(text, name_of(page), "exec"), self.names)

    def _command(self, words):
        match words:
            case []:
                pass
            case ["codedlight", *arguments]:
                self.printed += self.cli(*arguments)
            case ["pip", "install", *wanted] | ["uv", "pip", "install", *wanted]:
                extras = ",".join(re.findall(r"\.\[(.*)\]", " ".join(wanted)))
                assert set(filter(None, extras.split(","))) <= set(_EXTRAS)
            case ["python", "-m", module, *_]:  # .ci/run runs pytest and sphinx
                assert module == "sphinx" or find_spec(module)
            case ["python", script, *arguments]:
                self.monkeypatch.setattr(sys, "argv", [script, *arguments])
                runpy.run_path(script if Path(script).exists() else str(ROOT / script), run_name="__main__")
            case [program, *_]:
                assert (ROOT / program).is_file(), f"The reader cannot run {shlex.join(words)}"

    def _edit_bench(self, path, changes):
        before = yaml.safe_load(path.read_text("utf-8")) if path.exists() else {}
        content = written_bench(before, changes)[1]
        simulated = {device: {"simulated": True} for device in _DEVICES if device in content}
        path.write_text(written_bench(content, simulated)[0], "utf-8")
        cl.Bench.open(path, ask=None).close()
