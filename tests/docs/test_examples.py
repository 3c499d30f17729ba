"""Every example of the manual runs.

A page that needs files or devices of the reader's has a desk: a function in `desks/` that lays them out. It may
`yield`, and then check what the page has made.
"""

import re
from importlib import import_module
from pathlib import Path

import pytest

from codedlight.app.live.session import Session
from codedlight.cameras import registry
from tests.docs.reader import PAGES, Reader, examples_of, name_of

DESKS = {
    page: desk
    for module in sorted(Path(__file__).with_name("desks").glob("*.py"))
    for page, desk in import_module(f"tests.docs.desks.{module.stem}").DESKS.items()
}


@pytest.fixture
def reader(cli, monkeypatch, request, tmp_path_factory):
    """The presets are smaller here, no device is looked for, and the live page closes as soon as it has opened."""
    folder, preset_path = tmp_path_factory.mktemp("presets"), registry.preset_path

    def small_preset(name):
        preset = preset_path(name)
        text = re.sub(r"(?m)^  size: (128x128|64x64|32x32)", "  size: 16x16", preset.read_text("utf-8"))
        (folder / preset.name).write_text(re.sub(r"(rows|columns): 640", r"\1: 80", text), "utf-8")
        return folder / preset.name

    monkeypatch.setattr(registry, "preset_path", small_preset)
    monkeypatch.setattr(Session, "run", Session.close)
    monkeypatch.setattr("codedlight.pipeline.discovery.discover", lambda network: [])
    monkeypatch.setattr("webbrowser.open", lambda address: None)
    return Reader(cli, monkeypatch, request)


@pytest.mark.parametrize("page", [page for page in PAGES if examples_of(page)], ids=name_of)
def test_the_examples_run(reader, page):
    checks = DESKS.get(name_of(page), lambda reader: None)(reader) or iter(())
    next(checks, None)
    reader.follow(page)
    next(checks, None)


def test_every_desk_has_a_page():
    assert set(DESKS) <= {name_of(page) for page in PAGES if examples_of(page)}
