import copy

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import codedlight as cl
from codedlight.calibration.registration import psnr
from codedlight.cameras.catalogue import AREA_CAMERAS
from codedlight.drivers.pylon import PylonCamera, PylonSettings
from codedlight.drivers.pylon_device import EMULATOR_SERIAL, PylonDevice
from codedlight.drivers.simulated.pylon import PylonEmulator
from codedlight.drivers.simulated.pylon_features import PROCESSING
from codedlight.errors import CaptureError, DeviceError


class FedByTheBench(PylonDevice):
    """The vendor's emulator, which plays the files that the virtual bench writes before each trigger."""

    def __init__(self, virtual, folder):
        super().__init__(EMULATOR_SERIAL)
        self._virtual, self._folder = virtual, folder
        folder.mkdir()
        self._expose()
        for name, value in {"TestImageSelector": "Off", "ImageFileMode": "On", "ImageFilename": str(folder)}.items():
            self.set(name, value)

    def _expose(self):
        self.sent = self._virtual.expose(0.05, 1, 10)
        for name in ("0.png", "1.png"):  # the emulator would read a lone file only once
            Image.fromarray(self.sent << 6).save(self._folder / name, compress_level=0)

    def trigger(self, timeout_s):
        self._expose()
        super().trigger(timeout_s)

    def break_next_frame(self):
        self.set("ForceFailedBufferCount", 1)
        self._camera.ForceFailedBuffer.Execute()


@pytest.fixture
def small_bench():
    return lambda **changes: cl.Bench.open("sim-flatcam", {"region": {"size": 16}, **changes})


@pytest.fixture
def virtual(small_bench):
    with small_bench() as bench:
        return bench.virtual


@pytest.fixture
def vendor():
    pytest.importorskip("pypylon", reason="the extra `basler` is not installed")


@pytest.fixture(params=["ours", "vendor's"])
def transport(request, virtual, tmp_path):
    if request.param == "ours":
        return PylonEmulator(virtual)
    request.getfixturevalue("vendor")
    return FedByTheBench(virtual, tmp_path / "frames")


def camera_on(transport, **settings):
    return PylonCamera(transport, PylonSettings(**{"size": (96, 112), "exposure_s": 0.001, **settings}))


def test_the_camera_is_set_up_raw_linear_and_triggered(transport):
    with camera_on(transport, pixel_format="BayerBG12", gain_db=6) as camera:
        assert (camera.bayer, camera.full_scale, camera.exposure_s) == ("BGGR", 4095, pytest.approx(0.001))
        assert [transport.get(name) for name in ("ExposureAuto", "GainAuto", "TriggerMode")] == ["Off", "Off", "On"]
        assert transport.get("Gain") == pytest.approx(6, abs=0.1)
        assert transport.retrieve(0.02) is None
        frame = camera.grab()
    assert (frame.shape, frame.dtype) == ((96, 112), np.uint16)
    with pytest.raises(DeviceError, match="closed"):
        camera.grab()


@pytest.mark.parametrize(
    ("switch", "curved", "linear"),
    [
        ("LightSourcePreset", "Daylight5000K", "Off"),
        ("GammaEnable", True, False),
        ("BslColorSpace", "sRgb", "Off"),
        ("BslColorSpaceMode", "sRGB", "RGB"),
        ("BslLightSourcePreset", "Daylight5000K", "Off"),
        ("LightSourceSelector", "Daylight", "Off"),
        ("BslContrastMode", "SCurve", "Linear"),
    ],
)
def test_the_srgb_curve_of_each_family_is_switched_off(virtual, switch, curved, linear):
    """The names and values are those of Basler's manuals."""
    transport = PylonEmulator(virtual)
    transport._choices, transport.features[switch] = {**transport._choices, switch: (curved, linear)}, curved
    with camera_on(transport):
        assert transport.get(switch) == linear


@pytest.mark.parametrize("switch", PROCESSING)
def test_processing_that_is_left_on_changes_the_frames(virtual, switch):
    transport = PylonEmulator(virtual)
    with camera_on(transport, exposure_s=0.05) as camera:
        raw = camera.grab().astype(float)
        noise = np.abs(camera.grab() - raw).mean()
        transport.set(switch, PROCESSING[switch][0])
        assert np.abs(camera.grab() - raw).mean() > 2 * noise


def test_a_size_that_the_camera_lacks_is_named(transport):
    with pytest.raises(DeviceError, match=r"Width.*9999"):
        camera_on(transport, size=(96, 9999))


def test_a_frame_that_comes_after_its_time_out_is_not_taken_for_the_next(virtual, monkeypatch):
    transport = PylonEmulator(virtual)
    with camera_on(transport, exposure_s=0.05) as camera:
        with monkeypatch.context() as patch:
            patch.setattr(transport, "retrieve", lambda timeout_s: None)
            with pytest.raises(DeviceError, match="no frame in time"):
                camera.grab()
        virtual.target = "white"  # a black screen
        assert camera.grab().mean() < 60
    assert (transport.grabbing, transport.features["TriggerMode"], transport.closed) == (False, "Off", True)


def test_the_vendors_emulator_delivers_each_frame_bit_for_bit_and_retakes_broken_ones(vendor, virtual, tmp_path):
    transport = FedByTheBench(virtual, tmp_path / "frames")
    with camera_on(transport) as camera:
        for _ in range(3):
            assert_array_equal(camera.grab(), transport.sent)
        transport.break_next_frame()
        assert_array_equal(camera.grab(), transport.sent)
        transport.break_next_frame()
        transport.trigger(1)
        with pytest.raises(CaptureError, match="incomplete"):
            transport.retrieve(2)


def test_a_flatcam_is_calibrated_through_the_vendors_emulator(vendor, small_bench, tmp_path, monkeypatch):
    fed = copy.copy(AREA_CAMERAS["pylon"])
    fed.emulate = lambda virtual, settings: FedByTheBench(virtual, tmp_path / "frames")
    monkeypatch.setitem(AREA_CAMERAS, "pylon", fed)
    detector = {"size": [96, 112], "exposure_s": 0.0001}
    with small_bench(detector=detector, calibration={"pictures": 0, "frames": 1}) as bench:
        run = bench.capture(tmp_path / "run.h5", bench.calibrate())
    assert run.header.devices["detector"] == {"model": "Emulation", "serial": EMULATOR_SERIAL}
    assert psnr(cl.reconstruct(run, solver="linear").image, run.header.scene) > 24


def test_the_vendors_emulator_gives_mono_frames(vendor):
    transport = PylonDevice(EMULATOR_SERIAL)
    assert "Mono12" in transport.choices("PixelFormat")
    with camera_on(transport, pixel_format="Mono12") as camera:
        frame = camera.grab()
        assert (camera.bayer, camera.full_scale, frame.shape, frame.dtype) == ("", 4095, (96, 112), np.uint16)
