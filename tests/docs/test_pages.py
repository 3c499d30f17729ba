import re

import pytest

from codedlight.cameras import catalogue
from tests.docs.reader import PAGES, ROOT, name_of

FOR_USERS = [page for page in PAGES if page.parent.name != "development"]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_users_pages_name_none_of_our_tests():
    ours = {
        name
        for file in ROOT.glob("tests/**/test_*.py")
        for name in re.findall(r"def (test_\w+)", file.read_text("utf-8"))
    }
    for page in FOR_USERS:
        text = page.read_text("utf-8")
        assert not re.search(r"\btests/\w", text), page
        assert not ours & set(re.findall(r"test_\w+", text)), page


def test_the_pages_that_the_source_names_exist():
    for file in ROOT.glob("[a-z]*/**/*"):
        if file.suffix in (".py", ".yaml", ".ino") and file.relative_to(ROOT).parts[0] != "build":
            for page in re.findall(r"docs/[\w/-]+\.md", file.read_text("utf-8")):
                assert (ROOT / page).exists(), file


def test_the_files_that_the_architecture_names_exist():
    for name in re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs/development/architecture.md").read_text("utf-8")):
        assert any(ROOT.glob(name)) or any(ROOT.glob(f"[a-z]*/**/{name}")), name


def test_every_driver_is_in_a_table_of_the_drivers_page():
    page = (ROOT / "docs/reference/drivers.md").read_text("utf-8")
    listed = " ".join(re.findall(r"^\| (\[?`[^|]+)", page, re.MULTILINE))
    names = {name for each in vars(catalogue).values() if isinstance(each, catalogue.Catalogue) for name in each}
    assert [name for name in names if f"`{name}`" not in listed] == []
