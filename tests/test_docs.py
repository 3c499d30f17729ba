import re
from pathlib import Path

import numpy as np
import pytest

import codedlight as cl

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(("page", "made"), [("api.md", "result"), ("binary.md", "result"), ("import.md", "run")])
def test_the_examples_run(tmp_path, monkeypatch, page, made):
    monkeypatch.chdir(tmp_path)
    np.savetxt("readings.txt", np.random.default_rng(0).random(512))
    names = {"cl": cl}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL):
        exec(example, names)
    assert isinstance(names[made], cl.Result | cl.Run)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
