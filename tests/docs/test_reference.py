"""The generated pages are those of the source, and leave nothing unexplained."""

import re

import pytest

import codedlight as cl
from codedlight.cameras import catalogue
from docs import generate


def test_the_generated_pages_are_up_to_date():
    for path, text in generate.pages().items():
        assert path.read_text("utf-8") == text, "Run: python -m docs.generate"


@pytest.mark.parametrize("camera", generate.KINDS)
def test_every_key_has_a_description(camera):
    assert [row.name for row in generate.keys_of(generate.KINDS[camera].config_model) if not row.meaning] == []


def test_every_driver_is_listed_and_every_setting_has_a_description():
    drivers = generate.drivers()
    shipped = {name for each in vars(catalogue).values() if isinstance(each, catalogue.Catalogue) for name in each}
    assert shipped <= drivers.keys()
    for name, uses in drivers.items():
        for _, model in uses:
            assert [row.name for row in generate.settings_of(model) if not row.meaning] == [], name


def test_every_argument_and_option_has_help():
    for name, command in generate.commands().items():
        assert [each.name for each in command.params if not generate.option_row(each).meaning] == [], name


def test_the_api_page_has_every_public_call_and_class():
    page = (generate.FOLDER / "api.md").read_text("utf-8")
    listed = set(re.findall(r"^\.\. auto\w+:: [\w.]+\.(\w+)", page, re.MULTILINE))
    public = {*cl.__all__, *cl.operators.__all__}
    assert public - listed == {"operators", "CameraKind", "SolverName"}  # a heading, a member of `cameras`, and a type
