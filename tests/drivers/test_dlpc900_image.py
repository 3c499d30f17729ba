import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codedlight.drivers.contracts import Placement
from codedlight.drivers.dlpc900_image import encode_image
from codedlight.drivers.simulated.dlpc900_decoder import BadStream, decode_image


def stream(body_hex, width, height, compression=2):
    header = struct.pack("<4sHH17xB22x", b"Spld", width, height, compression)
    return header + bytes.fromhex(body_hex)


def mirrors(frames, placement, shape):
    values = np.zeros(shape, np.uint32)
    packed = sum(frame.astype(np.uint32) << plane for plane, frame in enumerate(frames))
    values[placement.region(packed.shape, shape)] = np.kron(packed, np.ones(placement.pitch, np.uint32))
    return values


def test_bytes_worked_out_by_hand():
    frames = np.zeros((24, 1, 3), bool)
    frames[0, 0, 0] = frames[8, 0, 1] = frames[23, 0, 2] = True
    header = "53706c64 8c00 0300 1e000000 ffffffffffffffff 00000000 01 02 01 0000 01" + "00" * 18
    body = "8c01 000000   000102 0003 000001 000100 800000 00018701   00018c01   000100"
    assert encode_image(frames, Placement(1, 2, (2, 1)), (3, 140)) == bytes.fromhex(header + body)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    size=st.tuples(st.integers(1, 24), st.integers(1, 6), st.sampled_from([1, 2, 3, 9, 140])),
    pitch=st.tuples(st.integers(1, 3), st.sampled_from([1, 1, 2, 127, 128])),
    margins=st.tuples(*[st.sampled_from([0, 1, 2, 130])] * 4),
    density=st.sampled_from([0.0, 0.02, 0.5, 1.0]),
    seed=st.integers(0, 99),
)
def test_round_trip(size, pitch, margins, density, seed):
    frames = np.random.default_rng(seed).random(size) < density
    placement = Placement(margins[0], margins[1], pitch)
    shape = (margins[0] + size[1] * pitch[0] + margins[2], margins[1] + size[2] * pitch[1] + margins[3])
    decoded = decode_image(encode_image(frames, placement, shape))
    assert np.array_equal(decoded.expanded(), mirrors(frames, placement, shape))


def test_incompressible_image_goes_raw():
    frames = np.random.default_rng(0).random((24, 20, 64)) < 0.5
    encoded = encode_image(frames, Placement(0, 0, (1, 1)), (20, 64))
    assert (encoded[25], len(encoded)) == (0, 48 + 20 * 64 * 3)
    assert np.array_equal(decode_image(encoded).expanded(), mirrors(frames, Placement(0, 0, (1, 1)), (20, 64)))


@pytest.mark.parametrize(
    "body", ["02000007 000102 000100", "02000007 0000 000102 0000 000100 0000", "01000007 01000007 02000007 000100"]
)
def test_decoder_accepts_ends_of_line_padding_and_lone_pixels(body):
    assert decode_image(stream(body, 2, 2)).expanded().tolist() == [[7, 7], [7, 7]]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("02000007 000102", "no end"),
        ("02000007 000102 0001", "no end"),
        ("02000007 000100", "2 pixels for"),
        ("03000007 000101 000100", "crosses"),
        ("000102 02000007 000100", "first row"),
        ("01000007 0000 01000007 000102 000100", "ends early"),
    ],
)
def test_decoder_refuses_bad_streams(body, reason):
    with pytest.raises(BadStream, match=reason):
        decode_image(stream(body, 2, 2))
