from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image

from codedlight.drivers.contracts import Placement
from codedlight.drivers.dlpc900 import Dlpc900, Dlpc900Settings
from codedlight.drivers.pylon_device import EMULATOR_SERIAL
from codedlight.drivers.pylon_line import PylonLine, PylonLineSettings, open_transport
from codedlight.drivers.simulated import Dlpc900Emulator
from codedlight.drivers.simulated.flaws import LineFlaws
from codedlight.drivers.simulated.line_bench import LineBench
from codedlight.drivers.simulated.pylon_features import PROCESSING
from codedlight.drivers.simulated.pylon_line import PylonLineEmulator
from codedlight.errors import TriggerError

ROWS_ON = np.array([0, 4, 1, 3, 2, 4])
FRAMES = np.broadcast_to((np.arange(4) < ROWS_ON[:, None])[:, :, None], (6, 4, 16))


@contextmanager
def line_rig(flaws=None, **settings):
    flaws = LineFlaws(vignetting=0, unevenness=0, **flaws or {})
    bench = LineBench(np.ones((4, 16)), flaws, 0, Placement(500, 900, (2, 2)), (4, 16))
    port = PylonLineEmulator(bench)
    with (
        Dlpc900(Dlpc900Emulator(bench), Dlpc900Settings(), clock=bench.clock) as dmd,
        PylonLine(port, PylonLineSettings(**settings), clock=bench.clock) as camera,
    ):

        def play(dwell_s=None):
            dmd.load(dmd.prepare(FRAMES, bench.placement), dwell_s or camera.dwell_for(1e-3, 3))
            camera.arm(len(FRAMES), 1e-3, 3)
            dmd.start()
            return camera.collect()

        yield play, port
    assert port.closed
    assert not port.grabbing


def test_every_curve_and_colour_correction_is_switched_off():
    with line_rig() as (_, port):
        assert all(port.get(name) == neutral for name, (_, neutral) in PROCESSING.items())


@pytest.mark.parametrize("bits", [8, 12])
def test_each_trigger_gives_the_linear_light_of_its_own_pattern(bits):
    with line_rig(bits=bits) as (play, _):
        readings = play()
    levels = readings.values.mean(1) - readings.values[0].mean()
    assert readings.values.shape == (6, 2048)
    assert levels / levels[1] == pytest.approx(ROWS_ON / 4, abs=0.003)
    assert not readings.clipped.any()


def test_clipping_is_flagged():
    with line_rig(exposure_s=0.018) as (play, _):
        assert play().clipped.any(1).tolist() == (ROWS_ON == 4).tolist()


@pytest.mark.parametrize(
    ("flaws", "message"), [({"lost_triggers": [0]}, "5 triggers for 6"), ({"trigger_unplugged": True}, "0 .* to Line1")]
)
def test_missing_triggers_are_counted(flaws, message):
    with line_rig(flaws) as (play, _), pytest.raises(TriggerError, match=message):
        play()


def test_a_short_dwell_and_an_incomplete_buffer_spoil_only_their_block():
    with line_rig() as (play, port):
        port.incomplete = {2}
        with pytest.raises(TriggerError, match="incomplete"):
            play()
        with pytest.raises(TriggerError, match="3 triggers for 6"):
            play(dwell_s=0.02)
        assert len(play().values) == 6


def test_a_false_trigger_is_counted_or_ignored_but_never_shifts_the_readings():
    refused = 0
    with line_rig({"extra_triggers": range(4)}) as (play, _):
        for _ in range(4):
            try:
                levels = play(dwell_s=0.05).values.mean(1)
            except TriggerError:
                refused += 1
            else:
                assert (levels - levels[0]) / (levels[1] - levels[0]) == pytest.approx(ROWS_ON / 4, abs=0.01)
    assert refused


@pytest.mark.filterwarnings("ignore:builtin type .* has no __module__")  # as an error, it crashes the import
def test_the_vendors_emulator_delivers_lines_bit_for_bit(tmp_path):
    """It has no trigger input, so a triggered block can only be seen to be set up, and to time out."""
    pytest.importorskip("pypylon")
    lines = np.random.default_rng(0).integers(1, 4000, (3, 1024))
    lines[1, 7] = 4095
    Image.fromarray((lines << 4).astype(np.uint16)).save(tmp_path / "lines.png")
    settings = PylonLineSettings(serial=EMULATOR_SERIAL, exposure_s=1e-3, timeout_s=5)
    transport = open_transport(settings)
    for feature in (("TestImageSelector", "Off"), ("ImageFileMode", "On"), ("ImageFilename", f"{tmp_path}/lines.png")):
        transport.set(*feature)
    with PylonLine(transport, settings) as camera:
        readings = camera.take(3)
        assert np.array_equal(readings.values[0], lines.mean(0))
        assert np.flatnonzero(readings.clipped).tolist() == [7]
        camera.settings = settings.model_copy(update={"timeout_s": 0.05})
        camera.arm(2, 0, 3)
        with pytest.raises(TriggerError, match="0 triggers for 2 patterns"):
            camera.collect()
