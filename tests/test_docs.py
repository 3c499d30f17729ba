import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import codedlight as cl
from codedlight.cameras import catalogue

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page",
    [
        "api.md",
        "binary.md",
        "calibrate-once.md",
        "compare.md",
        "exchange.md",
        "findings.md",
        "import.md",
        "own-method.md",
        "own-patterns.md",
        "together.md",
        "units.md",
        "video.md",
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


def test_every_driver_is_in_a_table_of_the_drivers_page():
    listed = " ".join(re.findall(r"^\| (`[^|]+)", (ROOT / "docs/drivers.md").read_text("utf-8"), re.MULTILINE))
    names = {name for each in vars(catalogue).values() if isinstance(each, catalogue.Catalogue) for name in each}
    assert [name for name in names if f"`{name}`" not in listed] == []
