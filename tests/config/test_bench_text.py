"""A bench file means what a person would read in it."""

import pytest

from codedlight.cameras.registry import load_bench
from codedlight.errors import ConfigError

PLAIN = "camera: spc\nmodulator: {driver: dlpc900}\ndetector: {driver: serial-photodiode}\n"


@pytest.fixture
def read(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "bench.yaml").write_text(text, encoding)
        return load_bench(tmp_path / "bench.yaml").config

    return load


@pytest.mark.parametrize("name", ["007", "1.10", "12:30", "2024-03-05", "2024-13-45", "no", "=", "1_000", "3", ""])
def test_a_sample_keeps_its_name(read, name):
    assert read(f"{PLAIN}sample: {name}\n").sample == name


@pytest.mark.parametrize(
    "line",
    [
        "timing: {samples: 016, settle_s: 5e-4}",
        'view: {turn_degrees: "0", flip_vertical: no}',
        "timing:\n  # samples: 4",
        "patterns:\N{NO-BREAK SPACE}{order: Zigzag, pairs: TRUE}",
    ],
)
def test_spellings_of_the_defaults(read, line):
    assert read(PLAIN.replace("spc", "SPC") + line, "utf-16") == read(PLAIN)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sample: wing: left", "line 4.*single quotes"),
        ('patterns: {file: "C:\\temp\\new.npy"}', "line 4.*forward slashes"),
        ("```", "line 4.*copied"),
        ("patterns:\n  ratio: 0,25", "with a point"),
        ("patterns:\n  seed: 1\n  ratio:0.25\n  pairs: true", "line 6.*space after each colon"),
        ("view:\n  white_balance: 1, 2, 3", "in brackets"),
        ("timing: {samples: yes}", "timing.samples"),
        ("sample: !!binary é", "line 4"),
    ],
    ids=range(8),
)
def test_mistakes_are_named(read, line, message):
    with pytest.raises(ConfigError, match=message):
        read(PLAIN + line)


def test_changes_may_have_dotted_keys():
    config = load_bench("sim-spc", {"region.size": 8, "region": {"pitch": 2}}).config
    assert (config.region.size, config.region.pitch) == ((8, 8), (2, 2))
