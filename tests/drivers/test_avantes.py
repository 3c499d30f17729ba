"""The Avantes driver on its emulated library."""

import ctypes

import numpy as np
import pytest

import codedlight as cl
from codedlight.drivers.avantes import AvantesSettings, open_transport
from codedlight.drivers.avantes_library import Identity, Measurement
from codedlight.errors import ConfigError, DeviceError, TriggerError


def opened(**detector):
    return cl.Bench.open("sim-spectral", {"region": {"size": 4, "pitch": 4}, "detector": detector})


def play(bench, lit):
    dwell_s = bench.detector.dwell_for(1e-3, 1)
    bench.modulator.load(bench.modulator.prepare(np.array(lit)[:, None, None]), dwell_s)
    bench.detector.arm(len(lit), 1e-3, 1)
    bench.modulator.start()
    return dwell_s


def test_the_structures_are_laid_out_as_in_avantess_own_wrapper():
    def layout(structure):
        return [getattr(structure, name).offset for name, _ in structure._fields_], ctypes.sizeof(structure)

    assert layout(Identity) == ([0, 10, 74], 75)
    assert layout(Measurement) == ([0, 2, 4, 8, 12, 16, 17, 18, 20, 21, 22, 23, 24, 25, 27, 31, 35, 39], 41)
    spas = Measurement(last_pixel=2047, exposure_ms=1.0, averages=1, trigger_mode=2)
    assert bytes(spas).hex() == "0000ff070000803f0000000001000000" + "00" * 6 + "02" + "00" * 18


def test_time_stamps_outlast_the_counters_wrap_and_old_scans_are_dropped():
    with opened() as bench:
        bench.camera.clock.sleep(4.9)
        dwell_s = play(bench, [1] * 20)
        lit = bench.detector.collect()
        assert np.diff(lit.times_s) == pytest.approx(dwell_s, abs=2e-5)
        play(bench, [1] * 5)
        bench.modulator.wait()  # and nobody collects
        assert bench.detector.read().mean() < lit.values.mean() / 2


def test_an_old_converter_has_its_own_full_scale():
    with opened(simulated_faults=["14-bit"], saturation=0.9) as bench:
        assert bench.detector.full_scale == round(0.9 * 16383)


def test_triggers_that_cannot_work_are_refused():
    with opened(simulated_faults=["no-trigger"]) as bench:
        with pytest.raises(ConfigError, match=r"`timing\.samples` is 4.*`trigger: false`"):
            bench.detector.arm(3, 0.0, 4)
        play(bench, [1, 0])
        with pytest.raises(TriggerError, match=r"0 triggers for 2 patterns.*trigger input"):
            bench.detector.collect()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"simulated_faults": ["absent"]}, "No Avantes spectrometer is on USB"),
        ({"simulated_faults": ["held"]}, "is in use"),
        ({"simulated_faults": ["unplugged"]}, "code -3.*USB cable"),
        ({"serial": "2011126U1X"}, "has the `serial` 2011126U1X; USB has 2011126U1"),
        ({"exposure_s": 1e-6}, "code -11.*`exposure_s`"),
    ],
)
def test_a_failure_to_open_names_its_cause(settings, words):
    with pytest.raises(DeviceError, match=words):
        opened(**settings)


def test_a_missing_library_is_named(tmp_path):
    with pytest.raises(DeviceError, match=r"Cannot load the AvaSpec library.*`library`"):
        open_transport(AvantesSettings(library=str(tmp_path / "absent")))
