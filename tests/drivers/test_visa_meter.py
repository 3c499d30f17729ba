"""Meters that answer a query, through PyVISA on PyVISA-sim and on the emulator."""

import pytest
import yaml

import codedlight as cl
from codedlight.drivers.visa_meter import KeithleySettings, Pm100Settings, VisaMeter, open_transport
from codedlight.errors import ClippingError, ConfigError, DeviceError

ADDRESS = "USB0::0x1313::0x8078::P1::INSTR"
# The commands are spelled as PyMeasure 0.16 has them for the PM100USB and the Keithley 2000, and as the package
# ThorlabsPM100 has the range. Any other one puts an error in the queue.
PM100 = {"*IDN?": "Thorlabs,PM100D,P1,2.8.0", "MEAS:POW?": "1.53820000E-07", "SENS:CORR:WAV?": "5.320000E+02"}
PM100 |= dict.fromkeys(["SENS:CORR:WAV 532", "SENS:CORR:WAV 9000", "SENS:POW:RANG:AUTO OFF", "SENS:POW:RANG:UPP 0.001"])
KEITHLEY = {"*IDN?": "KEITHLEY INSTRUMENTS INC.,MODEL 2000,1,A20 /A02", ":READ?": "+3.14150000E+00\r"}
KEITHLEY |= dict.fromkeys(["*RST", ":CONF:VOLT:DC", ":SENS:VOLT:RANG:AUTO 0", ":SENS:VOLT:RANG 10"])
KEITHLEY |= {":SENS:VOLT:NPLC 1": None}


@pytest.fixture
def open_meter(tmp_path):
    pytest.importorskip("pyvisa_sim")

    def opened(exchanges, model, **settings):
        dialogues = [{"q": query} | ({"r": reply} if reply else {}) for query, reply in exchanges.items()]
        queue = {"q": "SYST:ERR?", "default": '0,"No error"', "command_error": '-113,"Undefined header"'}
        device = {"eom": {"USB INSTR": {"q": "\n", "r": "\n"}}, "error": {"error_queue": [queue]}}
        device["dialogues"] = [*dialogues, {"q": "*CLS"}]
        path = tmp_path / "meter.yaml"
        path.write_text(yaml.dump({"spec": "1.1", "devices": {"m": device}, "resources": {ADDRESS: {"device": "m"}}}))
        checked = model(address=ADDRESS, visa_library=f"{path}@sim", **settings)
        return VisaMeter(open_transport(checked), checked)

    return opened


def test_a_pm100_gives_watts(open_meter):
    with open_meter(PM100, Pm100Settings, wavelength_nm=532, range_w=1e-3) as meter:
        assert (meter.read(3), meter.identity["model"]) == (1.5382e-7, "PM100D")
    with pytest.raises(ConfigError, match="not 9000"):
        open_meter(PM100, Pm100Settings, wavelength_nm=9000)


def test_a_keithley_gives_volts_and_its_refusals_are_seen(open_meter):
    with open_meter(KEITHLEY, KeithleySettings) as meter:
        assert meter.read() == 3.1415
    with pytest.raises(ConfigError, match=r"refused 'NO:SUCH 1'.*Undefined header"):
        open_meter(KEITHLEY, KeithleySettings, setup=["NO:SUCH 1"])


@pytest.mark.parametrize(
    ("entry", "error", "words"),
    [
        ({"simulated_faults": ["no-sensor"]}, DeviceError, "which is no reading"),
        ({"simulated_faults": ["silent"]}, DeviceError, "does not answer"),
        ({"simulated_faults": ["refuses-setup"]}, ConfigError, "refused 'SENS:CORR:WAV 532'"),
        ({"simulated_faults": ["stale-reply"], "range_w": 1e-7}, ClippingError, "upper limit"),
    ],
)
def test_faults_are_named(tmp_path, entry, error, words):
    changes = {"detector": entry, "region": {"size": 4, "pitch": 4}}
    with pytest.raises(error, match=words), cl.Bench.open("sim-meter", changes) as bench:
        bench.capture(tmp_path / "run.h5")
