from pathlib import Path

import pytest

import codedlight as cl
from codedlight.cameras.registry import load_bench

FAULTS = {
    "no-triggers": ({"trigger_unplugged": True}, "triggers", "cable"),
    "lost-trigger": ({"lost_triggers": [1]}, "triggers", "399 triggers for 400"),
    "lag": ({"lag": 1}, "lag", "1 patterns late"),
    "polarity": ({"inverted_polarity": True}, "polarity", "reads less"),
    "slow": ({"settling_s": 1e-3}, "settling", "settles fully at up to"),
    "stray-light": ({"contrast": 2}, "contrast", "stray light"),
    "dark": ({"light_level": 0}, "contrast", "lens cap"),
    "adc-clips": ({"light_level": 3}, "clipping", "dim the light"),
    "rail": ({"rail": 0.35}, "clipping", "amplifier clips"),
    "bend": ({"nonlinearity": 0.3}, "nonlinearity", "two halves"),
    "mains": ({"ripple": 0.02, "ripple_hz": 120}, "flicker", "120 Hz"),
    "warming": ({"warm_up": 0.2}, "drift", "warm up"),
    "ac": ({"ac_coupling_s": 0.5, "offset": 0.4}, "coupling", "DC"),
    "transient": ({"upload_transient": 0.1}, "transient", "upload"),
    "narrow-beam": ({"vignetting": 1 - 1e-12, "light_level": 0.5}, "lit-region", "centre the beam"),
    "cable": ({"usb_unplugs": [5]}, "devices", "cable"),
}
SMALL = {
    "sim-lisens": {"region": {"size": 16, "pitch": 4}},
    "sim-flatcam": {"region": {"size": 16}},
    "sim-binary": {"detector": {"rows": 80, "columns": 80}},
}


def faults_of(bench):
    with bench:
        return {finding.code: str(finding).lower() for finding in bench.findings() if not finding.sound}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_alone_and_has_a_remedy(bench_with, fault):
    flaws, name, words = FAULTS[fault]
    found = faults_of(bench_with(flaws))
    assert list(found) == [name]
    assert words.lower() in found[name]


def test_the_ripple_of_the_mirrors_shows_in_short_readings(bench_with):
    assert "a ripple of" in faults_of(bench_with({"ripple": 0.05, "ripple_hz": 9524}, timing={"samples": 2}))["flicker"]


def test_the_remedy_for_mains_flicker_works(bench_with):
    assert "`timing.samples: 78`" in faults_of(bench_with({"ripple": 0.05}))["flicker"]
    assert faults_of(bench_with({"ripple": 0.05}, timing={"samples": 78})) == {}


@pytest.mark.parametrize(("scene", "seed"), [("camera", 1), ("bars", 2), ("points", 3), ("text", 4)])
def test_a_healthy_bench_passes(bench_with, scene, seed):
    assert faults_of(bench_with({"vignetting": 0.3}, scene, seed, size=32)) == {}


@pytest.mark.parametrize(
    ("preset", "simulation", "names"),
    [
        *((preset, {}, []) for preset in SMALL),
        ("sim-lisens", {"flaws": {"light_level": 3}}, ["clipping"]),
        ("sim-lisens", {"flaws": {"nonlinearity": 0.5}}, ["nonlinearity"]),
        ("sim-flatcam", {"flaws": {"light_level": 2}}, ["clipping"]),
        ("sim-flatcam", {"flaws": {"stray_light": 0.8, "light_level": 0.4}}, ["contrast"]),
        ("sim-binary", {"photons": [100, 1000]}, ["clipping"]),
    ],
    ids=str,
)
def test_the_other_cameras(preset, simulation, names):
    assert list(faults_of(cl.Bench.open(preset, SMALL[preset] | {"simulation": simulation}))) == names


def test_the_command(cli):
    for name, flaws in (("good.yaml", {}), ("bad.yaml", {"lag": 1})):
        changes = {"region": {"size": 16, "pitch": 2}, "simulation": {"flaws": flaws}}
        Path(name).write_text(load_bench("sim-spc", changes).text)
    assert "The bench is ready" in cli("check", "good.yaml")
    assert "fault with: lag." in cli.fails("check", "bad.yaml")
