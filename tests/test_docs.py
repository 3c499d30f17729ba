import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import codedlight as cl

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page",
    [
        "api.md",
        "binary.md",
        "calibrate-once.md",
        "exchange.md",
        "findings.md",
        "import.md",
        "measuring.md",
        "own-patterns.md",
        "units.md",
    ],
)
def test_the_examples_run(tmp_path, monkeypatch, page):
    monkeypatch.chdir(tmp_path)
    np.savetxt("readings.txt", np.random.default_rng(0).random(512))
    names = {"cl": cl}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL):
        if "deepinv" not in example or find_spec("deepinv"):
            exec(example, names)
    assert names["run"].complete if page == "import.md" else np.isfinite(names["result"].image).all()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_files_that_the_architecture_names_exist():
    for name in re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs/architecture.md").read_text("utf-8")):
        assert any(ROOT.glob(name)) or any(ROOT.glob(f"[a-z]*/**/{name}")), name
