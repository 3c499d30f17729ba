"""Our bytes against those that other drivers were recorded sending."""

import base64
import hashlib
import zlib

import numpy as np

from codedlight.drivers import dlpc900_protocol as protocol
from codedlight.drivers.contracts import Placement
from codedlight.drivers.dlpc900_image import encode_image
from codedlight.drivers.dlpc900_protocol import Command, Link
from codedlight.drivers.simulated.dlpc900_decoder import decode_image


class Obliging:
    """A controller that records messages and agrees to all of them."""

    def __init__(self):
        self.sent = []

    def write(self, reports):
        self.sent.append(reports)

    def read(self):
        return self.sent[-1][:2] + b"\x01\x00" + bytes(60)


def without_sequence_and_padding(reports):
    return reports[2 : 4 + int.from_bytes(reports[2:4], "little")]


def our_command(name, args):
    """Our command and data for a recorded one. Data is None for a read."""
    match name:
        case "display_mode" if args["mode"] == 3:
            return Command.DISPLAY_MODE, protocol.ON_THE_FLY
        case "lut_config":
            return Command.LUT_CONFIG, protocol.lut_config(args["entries"], args["patterns_to_display"])
        case "lut_define":
            same = {
                key: args[key]
                for key in ["index", "exposure_us", "dark_us", "leds", "image", "bit", "clear", "wait_for_trigger"]
            }
            entry = protocol.lut_entry(**same, depth=args["bit_depth"], trigger_out=not args["byte9_bit0"])
            return Command.LUT_ENTRY, entry
        case "init_image_load":
            begin, _ = protocol.IMAGE_COMMANDS[args["controller"] == "secondary"]
            return begin, protocol.begin_image(args["image"], args["total_bytes"])
        case "trigger_out":
            data = protocol.trigger_out(args["invert"], args["rising_us"], args["falling_us"])
            return Command[f"TRIGGER_OUT_{args['output']}"], data
        case "dmd_blocks":
            return Command.ACTIVE_BLOCKS, protocol.active_blocks(*args.values())
    if name.startswith("read_") and name[5:].upper() in Command.__members__:
        return Command[name[5:].upper()], None
    return {
        "stop": (Command.RUN, protocol.STOP),
        "start": (Command.RUN, protocol.START),
        "idle_off": (Command.IDLE, protocol.OFF),
        "idle_on": (Command.IDLE, protocol.ON),
        "power_wakeup": (Command.POWER, protocol.POWER_NORMAL),
        "power_standby": (Command.POWER, protocol.STANDBY),
        "invert_data": (Command.INVERT, protocol.ON),
    }.get(name)


def test_every_command_of_the_driver_equals_the_recorded_one(vectors):
    compared = set()
    for vector in vectors["commands"]:
        if ours := our_command(vector["name"], vector["args"]):
            command, data = ours
            wire = Obliging()
            Link(wire).read(command) if data is None else Link(wire).write(command, data)
            for theirs in vector["messages"].values():
                assert wire.sent[0][2:] == bytes.fromhex(theirs).ljust(64, b"\0")[2:], vector["name"]
            assert wire.sent[0][0] == (0xC0 if data is None else 0x40)
            compared.add(command)
    # Image data is compared below, and no driver was recorded sending the others.
    unrecorded = {Command.LED_ENABLE, Command.PARK, Command.LONG_FLIP, Command.SHORT_FLIP}
    unrecorded |= {Command.INPUT_SOURCE, Command.RECEIVER, Command.PIXEL_FORMAT, Command.PORTS}  # see test_video.py
    assert set(Command) - compared == {Command.IMAGE_DATA, Command.SECONDARY_IMAGE_DATA, *unrecorded}


def test_image_data_is_cut_into_the_recorded_reports(vectors):
    for vector in vectors["chunking"]:
        wire = Obliging()
        Link(wire).stream(Command.IMAGE_DATA, bytes(i % 251 for i in range(vector["stream_bytes"])))
        ours = b"".join(message[:1] + b"\0" + message[2:] for message in wire.sent[:-1])
        assert ours.hex() == "".join(vector["reports"]["mcsim"])


def stream_of(encoding):
    if "body" in encoding:
        return bytes.fromhex(encoding["header"] + encoding["body"])
    packed = encoding.get("stream_zlib_base64")
    return packed and zlib.decompress(base64.b64decode(packed))


def test_every_recorded_stream_decodes_to_its_pixels(vectors):
    decoded = 0
    for image in vectors["images"]:
        for stream in filter(None, map(stream_of, image["encodings"].values())):
            pixels = decode_image(stream).expanded().astype(">u4")[..., None].view(np.uint8)[..., 1:]
            assert hashlib.sha256(pixels.tobytes()).hexdigest() == image["pixels_sha256"], image["name"]
            decoded += 1
    assert decoded == 34
    halves = vectors["uploads"][1]["halves"]
    expected = np.zeros((1600, 2560), np.uint32)
    expected[:800, 1000:1500] = 1
    for driver in halves["primary"]:
        left, right = (decode_image(stream_of(halves[half][driver])) for half in ("primary", "secondary"))
        assert np.array_equal(left.beside(right).expanded(), expected)


def test_encoder_writes_the_same_bytes_as_tis(vectors):
    for image in vectors["images"]:
        theirs = stream_of(image["encodings"]["ti_api"])
        picture = decode_image(theirs)
        pitch = tuple(int(np.gcd.reduce(edges)) for edges in (picture.row_edges, picture.column_edges))
        values = picture.expanded()[:: pitch[0], :: pitch[1]]
        frames = np.stack([(values & 1 << plane).astype(bool) for plane in range(image["planes"])])
        assert encode_image(frames, Placement(0, 0, pitch), picture.shape) == theirs, image["name"]


def transcript(monkeypatch, rig, frames, placement):
    """An upload as the recordings list it: messages from byte 2 on, and chunk sizes for image data."""
    sent, write = [], rig.board.write
    monkeypatch.setattr(rig.board, "write", lambda reports: (sent.append(reports), write(reports)))
    rig.dmd.load(rig.dmd.prepare(frames, placement), 1e-3, "red")
    rig.dmd.start()
    pulse = sent.pop([message[4:6] for message in sent].index(b"\x1e\x1a"))  # mcSIM leaves TRIG_OUT_2 alone
    assert pulse[6:11] == bytes.fromhex("00 0000 f401")  # not inverted, from 0 to 500 µs
    steps = []
    for message in sent:
        command = f"0x{message[5]:02X}{message[4]:02X}"
        if command in ("0x1A2B", "0x1A2D"):
            if isinstance(steps[-1], str):
                steps.append({"command": command, "flag": f"0x{message[0]:02X}", "chunk_sizes": []})
            steps[-1]["chunk_sizes"].append(int.from_bytes(message[6:8], "little"))
        elif command != "0x0100":
            steps.append(without_sequence_and_padding(message).hex())
    return steps


def recorded(upload):
    """mcSIM's transcript, after the stop and change of mode that our driver sends once, on opening."""
    return [step[4:] if isinstance(step, str) else step for step in upload["transcripts"]["mcsim"][2:]]


def test_upload_equals_the_recorded_one(vectors, make_rig, monkeypatch):
    frames = np.eye(26, 30, dtype=bool)[:, None, :]
    assert transcript(monkeypatch, make_rig(), frames, Placement(0, 0, (1080, 64))) == recorded(vectors["uploads"][0])


def test_dual_upload_equals_the_recorded_one_but_ends(vectors, make_rig, monkeypatch):
    rig = make_rig(array_shape=(1600, 2560))
    endless, once = "0800311a010000000000", "0800311a010001000000"
    expected = [once if step == endless else step for step in recorded(vectors["uploads"][1])]
    assert transcript(monkeypatch, rig, np.ones((1, 1, 1), bool), Placement(0, 1000, (800, 500))) == expected
