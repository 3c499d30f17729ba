"""The area cameras on their emulators, and on whatever their libraries offer in place of a camera."""

import ast
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import codedlight as cl
from codedlight.cameras.catalogue import AREA_CAMERAS
from codedlight.drivers import gentl, micro_manager, pi_camera, webcam
from codedlight.drivers.simulated.clock import VirtualClock
from codedlight.drivers.simulated.pi_camera import PiEmulator
from codedlight.drivers.simulated.webcam import TONE_CURVE, WebcamEmulator
from codedlight.errors import CaptureError, ConfigError, DeviceError

RED_GREEN_BLUE = np.array([0.6, 0.3, 0.1])


class Card:
    """A `VirtualSensor` in front of an orange card, with no noise. It is as bright as `level` in 1/60 s."""

    sensor_shape = (6, 10)
    incomplete_frames = ()

    def __init__(self):
        self.clock = VirtualClock()
        self.level = 1.0

    def expose(self, exposure_s, gain, bits):
        self.clock.sleep(exposure_s)
        light = np.tile(RED_GREEN_BLUE[[[2, 1], [1, 0]]], (3, 5)) * self.level * gain * exposure_s * 60
        return np.rint(light.clip(0, 1) * (2**bits - 1)).astype(np.uint16)


def opened(name, bench=None, **settings):
    """Open a driver on its emulator, or without a `bench` on its real library."""
    driver = AREA_CAMERAS[name]
    settings = driver.settings(**{"exposure_s": 1 / 60, **settings})
    return driver.build(driver.connect(settings, bench), settings, bench.clock if bench else VirtualClock())


@pytest.mark.parametrize(
    ("name", "settings", "bayer", "rgb", "full_scale"),
    [
        ("pylon", {"pixel_format": "Mono12"}, "", False, 4095),
        ("pylon", {"pixel_format": "BayerGR12p"}, "GRBG", False, 4095),
        ("genicam", {}, "BGGR", False, 4095),
        ("genicam", {"pixel_format": "BayerGB8"}, "GBRG", False, 255),
        ("genicam", {"pixel_format": "BGRa8"}, "", True, 255),
        ("micro-manager", {}, "", False, 4095),
        ("micro-manager", {"bayer": "RGGB"}, "RGGB", False, 4095),
        ("micro-manager", {"properties": {"PixelType": "32bitRGB"}}, "", True, 255),
        ("pi-camera", {}, "RGGB", False, 4095),
    ],
)
def test_each_layout_has_its_colours_where_it_says(name, settings, bayer, rgb, full_scale):
    with opened(name, Card(), **settings) as camera:
        frame = camera.grab()
        assert (camera.bayer, camera.rgb, camera.full_scale) == (bayer, rgb, full_scale)
        assert (frame.shape, frame.dtype) == (camera.frame_shape, np.uint16)
    expected = RED_GREEN_BLUE if rgb else 0.325
    if bayer:
        expected = np.tile(RED_GREEN_BLUE[["RGB".index(colour) for colour in bayer]].reshape(2, 2), (3, 5))
    assert_allclose(frame / full_scale, np.broadcast_to(expected, frame.shape), atol=0.005)


def test_a_webcam_is_locked_and_never_gives_a_queued_frame():
    card = Card()
    with opened("webcam", card) as camera:
        assert_allclose(camera.grab()[0, 0], TONE_CURVE[np.rint(4095 * RED_GREEN_BLUE).astype(int)], atol=1)
        card.clock.sleep(1)
        card.level = 0
        assert camera._transport.read().any()  # what a bare `read` gives
        assert not camera.grab().any()


@pytest.mark.parametrize("fault", ["auto-exposure", "auto-gain"])
def test_a_webcam_that_only_pretends_to_be_locked_is_refused_once_there_is_light(fault):
    card = Card()
    card.level = 0
    with opened("webcam", card, simulated_faults=[fault]) as camera:
        assert not camera.grab().any()
        if fault == "auto-gain":
            card.level = 0.02  # so dim that the gain stays at its limit, and the test is passed
            camera.grab()
            assert camera._proof
        card.level = 0.5
        camera._transport.read()
        card.clock.sleep(2)
        with pytest.raises(CaptureError, match="still sets its own exposure"):
            camera.grab()


def test_a_webcam_without_controls_needs_to_be_fixed_elsewhere():
    with pytest.raises(DeviceError, match="keep_settings"):
        opened("webcam", Card(), simulated_faults=["no-controls"])
    with opened("webcam", Card(), simulated_faults=["no-controls"], keep_settings=True) as camera:
        assert camera.grab().any()
        assert not camera.sets_exposure


@pytest.mark.parametrize("backend", ["dshow", "msmf"])
def test_windows_takes_exposures_as_powers_of_two(backend):
    card = Card()
    transport = WebcamEmulator(card)
    transport.backend = backend
    sent = {}
    transport.set = lambda name, value: sent.update({name: value}) is None
    transport.get = sent.get
    with webcam.Webcam(transport, webcam.WebcamSettings(), clock=card.clock) as camera:
        assert (sent["EXPOSURE"], sent["AUTO_EXPOSURE"], camera.exposure_s) == (-6, 0, 1 / 64)


def test_a_pi_4_aligns_its_counts_to_the_right_and_a_changed_exposure_is_refused():
    transport = PiEmulator(Card(), left_aligned=False)
    with pi_camera.PiCamera(transport, pi_camera.PiCameraSettings(exposure_s=1 / 60)) as camera:
        assert camera.grab()[0, 0] == pytest.approx(0.6 * 4095, rel=0.002)
        del transport.controls["ExposureTime"]
        with pytest.raises(DeviceError, match="its own exposure"):
            camera.grab()


@pytest.mark.parametrize(
    ("detector", "named"),
    [({"driver": "webcam"}, "`webcam` gives RGB"), ({"driver": "pylon", "pixel_format": "Mono12"}, "gives mono")],
)
def test_a_flatcam_refuses_other_cameras_by_name(detector, named):
    with pytest.raises(ConfigError, match=rf"{named}.*`camera: lensless`"):
        cl.Bench.open("sim-flatcam", {"region": {"size": 16}, "detector": {"simulated": True, **detector}})


def test_devices_are_listed_without_loading_a_producer_or_opening_a_webcam(tmp_path, monkeypatch):
    pytest.importorskip("cv2")
    pytest.importorskip("harvesters")
    for node, index in (("video0", "0"), ("video1", "1")):
        (tmp_path / node).mkdir()
        (tmp_path / node / "index").write_text(index)
        (tmp_path / node / "name").write_text("A camera\n")
    (tmp_path / "maker.cti").write_text("no library")
    monkeypatch.setattr(webcam, "VIDEO_NODES", tmp_path)
    monkeypatch.setenv(gentl.PRODUCER_PATH, str(tmp_path))
    assert [each for each in webcam.attached() if "/dev" in each[1]] == [
        ("A camera", "driver: webcam, device: /dev/video0")
    ]
    assert list(gentl.attached()) == [("GenTL producer", f"driver: genicam, producer: {tmp_path / 'maker.cti'}")]


# The real libraries


def test_opencv_gives_the_frame_after_the_queue_in_red_green_and_blue(tmp_path):
    cv2 = pytest.importorskip("cv2")
    pictures = np.random.default_rng(0).integers(0, 256, (17, 6, 10, 3), np.uint8)
    for number, picture in enumerate(pictures):
        Image.fromarray(picture).save(tmp_path / f"{number:02d}.png")
    source = {"device": str(tmp_path / "%02d.png"), "backend": "images"}
    with opened("webcam", **source, keep_settings=True) as camera:
        assert_array_equal(list(camera.burst(2)), pictures[15:])  # opening takes ten, and the queue five
        with pytest.raises(DeviceError, match="no frame"):
            camera.grab()
    with pytest.raises(DeviceError, match="refuses an exposure"):
        opened("webcam", **source)
    with pytest.raises(DeviceError, match="could not be opened"):
        opened("webcam", device=str(tmp_path / "none-%02d.png"), backend="images")
    assert all(hasattr(cv2, f"CAP_{name.upper()}") for name in webcam.Backend.__args__)


@pytest.fixture
def viky():
    """The simulated producer in the `genicam` wheel. No test loads another."""
    pytest.importorskip("harvesters")
    return {"producer": str(Path(find_spec("genicam").origin).with_name("viky.cti")), "keep_settings": True}


def test_harvesters_gives_mono_and_colour_frames_of_a_simulated_camera(viky):
    with opened("genicam", **viky, serial="0", size=(100, 120)) as camera:
        assert (camera.identity["model"], camera.rgb, camera.grab().shape) == ("Viky", False, (100, 120))
    with opened("genicam", **viky, serial="0", size=(100, 120), pixel_format="RGBa8") as camera:
        frame = camera.grab()
        assert frame[..., 0].min() > frame[..., 2].min()  # its ball is red
    with pytest.raises(DeviceError, match="set `serial`"):
        opened("genicam", **viky)
    with pytest.raises(DeviceError, match="does not let ExposureTime"):
        opened("genicam", **viky | {"keep_settings": False}, serial="0")


@pytest.mark.parametrize("link", [{"tl_type": "GEV"}, {"tl_type": "Mixed"}, {"model": "of an unknown link"}])
def test_a_producer_for_the_network_is_refused_before_it_searches(viky, monkeypatch, link):
    for name, value in link.items():
        monkeypatch.setattr(f"genicam.gentl.System.{name}", value)
    monkeypatch.setattr("harvesters.core.Harvester.update", lambda self: pytest.fail("It searched."))
    with pytest.raises(DeviceError, match="`network: true`"):
        opened("genicam", **viky)
    with pytest.raises(DeviceError, match="No `producer`"):
        opened("genicam")


def test_micro_managers_demo_camera_follows_its_exposure_and_gives_mono_and_colour(tmp_path):
    pytest.importorskip("pymmcore")
    adapters = pytest.importorskip("mm_test_adapters").device_adapter_path()
    lines = ["Device,Camera,DemoCamera,DCam", "Property,Core,Initialize,1", "Property,Core,Camera,Camera"]
    (tmp_path / "camera.cfg").write_text("\n".join(lines))
    source = {"configuration": str(tmp_path / "camera.cfg"), "adapters": adapters, "exposure_s": 0.02}
    small = {"OnCameraCCDXSize": 40, "OnCameraCCDYSize": 24, "FastImage": 0}
    with opened("micro-manager", **source, properties=small | {"PixelType": "16bit", "BitDepth": 12}) as camera:
        assert (camera.grab().shape, camera.full_scale, camera.linear) == ((24, 40), 4095, True)
        bright = camera.grab().mean()
        camera.set_exposure(0.01)
        assert (camera.exposure_s, camera.grab().mean() / bright) == (0.01, pytest.approx(0.5, abs=0.1))
    colour = small | {"PixelType": "32bitRGB", "Mode": "Color Test Pattern"}
    with opened("micro-manager", **source, properties=colour) as camera:
        assert next(camera._frames(1)).shape == (24, 40, 3)
    with pytest.raises(DeviceError, match="could not set Nonsense"):
        opened("micro-manager", **source, properties={"Nonsense": 1})
    with pytest.raises(DeviceError, match="`adapters`"):
        opened("micro-manager", **source | {"adapters": None})
    assert "Device API version" in next(micro_manager.attached())[0]


class LikeTheSource:
    """Answers from `replies`, but only to names and arguments that a class has in picamera2's source."""

    def __init__(self, source, name, replies):
        (self._class,) = (node for node in ast.parse(source).body if getattr(node, "name", "") == name)
        self._replies = replies
        self.calls = {}

    def __getattr__(self, name):
        methods = [node for node in self._class.body if getattr(node, "name", "") == name]
        if not methods or "property" in map(ast.unparse, methods[-1].decorator_list):
            assert methods or f"self.{name} = " in ast.unparse(self._class), name
            return self._replies[name]

        def call(*arguments, **named):
            parameters = [each.arg for each in methods[-1].args.args if each.arg != "self"]
            self.calls[name] = dict(zip(parameters[: len(arguments)], arguments, strict=True)) | named
            assert self.calls[name].keys() <= set(parameters), name
            reply = self._replies.get(name)
            if isinstance(reply, Exception):
                raise reply
            return reply

        return call


def test_the_pis_driver_uses_only_names_and_arguments_that_picamera2_has(monkeypatch):
    """The package cannot be imported without a Pi's libcamera, so its source is read."""
    spec = find_spec("picamera2")
    if spec is None:
        pytest.skip("`pip install --no-deps picamera2` gives its source")
    sources = {path.stem: path.read_text("utf-8") for path in Path(spec.origin).parent.rglob("*.py")}
    counts = np.arange(4 * 8, dtype="<u2").reshape(4, 8)
    metadata = {"ExposureTime": 16660, "AnalogueGain": 1.0, "FrameDuration": 33000}
    frame = {"get_metadata": metadata, "make_array": (counts << 6).view(np.uint8)}
    request = LikeTheSource(sources["request"], "CompletedRequest", frame)
    replies = {
        "camera_properties": {"Model": "imx219"},
        "sensor_format": "SRGGB10_CSI2P",
        "sensor_resolution": (6, 4),
        "camera_configuration": {"raw": {"format": "SBGGR16", "size": (6, 4)}, "sensor": {"bit_depth": 10}},
        "capture_request": request,
        "global_camera_info": [{"Model": "imx219", "Num": 0}],
    }
    library = LikeTheSource(sources["picamera2"], "Picamera2", replies)
    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=lambda number: library))
    with opened("pi-camera") as camera:
        assert_array_equal(camera.grab(), counts[:, :6])
        assert (camera.bayer, camera.full_scale) == ("BGGR", 1023)
        replies["capture_request"] = TimeoutError()
        with pytest.raises(DeviceError, match="no answer in time"):
            camera.grab()
    assert library.calls["create_still_configuration"]["raw"] == {"format": "SRGGB10", "size": (6, 4)}
    assert library.calls["capture_request"]["flush"] is True
    assert {"release"} <= request.calls.keys()
    assert {"cancel_all_and_flush", "stop", "close"} <= library.calls.keys()
    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=library))
    assert list(pi_camera.attached()) == [("imx219", "driver: pi-camera, camera: 0")]
    everything = "".join(sources.values())
    keys = ("ExposureTime", "AnalogueGain", "bit_depth", "Model", "Num")  # it passes libcamera's others on unnamed
    assert [key for key in keys if key not in everything] == []
