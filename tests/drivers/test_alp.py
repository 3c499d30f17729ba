"""The ALP driver on an emulator of ViALUX's C calls."""

import ctypes
import ctypes.util
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from codedlight.drivers.alp import Alp, AlpSettings, open_transport
from codedlight.drivers.alp_library import AlpLink
from codedlight.drivers.contracts import Placement
from codedlight.drivers.simulated import Flaws, VirtualBench
from codedlight.drivers.simulated.alp import AlpEmulator
from codedlight.errors import ConfigError, DeviceError, InputError

XGA = (768, 1024)


def board(shape=XGA, faults=()):
    bench = VirtualBench(np.ones((2, 2)), Flaws.none(), 0, Placement(0, 0, (1, 1)), (2, 2), array_shape=shape)
    return AlpEmulator(bench, faults, record=True), bench.clock


def opened(shape=XGA, faults=(), **settings):
    library, clock = board(shape, faults)
    return library, Alp(library, AlpSettings(**settings), clock=clock)


def mirrors(playback, index):
    picture, bit = divmod(int(playback.planes[index]), 24)
    return (playback.pictures[picture].expanded() >> bit & 1).astype(bool)


def expected(frame, placement, shape):
    array = np.zeros(shape, bool)
    array[placement.region(frame.shape, shape)] = np.kron(frame, np.ones(placement.pitch, bool))
    return array


@pytest.mark.parametrize("shape", [XGA, (1050, 1400), (1080, 1920), (800, 1280), (1600, 2560)])
def test_every_array_shows_its_frames_up_to_the_corners(shape, random_frames):
    library, dmd = opened(shape)
    frames = random_frames(2) | np.eye(6, 8, 2, bool) | np.eye(6, 8, dtype=bool)
    with dmd:
        for placement in (Placement(0, 0, (1, 1)), Placement(shape[0] - 18, shape[1] - 40, (3, 5))):
            dmd.play(frames, 1e-3, placement)
            assert_array_equal(mirrors(library.played[-1], 1), expected(frames[1], placement, shape))


@given(st.integers(0, 700), st.integers(0, 900), st.integers(1, 11), st.integers(1, 15), st.integers(0, 99))
def test_any_placement_reaches_its_mirrors(top, left, rows, columns, seed):
    frames, placement = np.random.default_rng(seed).random((1, 6, 8)) < 0.5, Placement(top, left, (rows, columns))
    library, dmd = opened()
    with dmd:
        dmd.play(frames, 1e-3, placement)
    assert_array_equal(mirrors(library.played[0], 0), expected(frames[0], placement, XGA))


@pytest.mark.parametrize("shape", [XGA, (800, 1280)], ids=["packed", "a byte for each mirror"])
def test_all_value_conventions_give_the_same_mirrors(shape, random_frames):
    frames, placement = random_frames(1), Placement(3, 5, (2, 3))
    library, dmd = opened(shape)
    with dmd:
        for values in (frames, frames.astype(np.uint8), frames * 255, frames * 1.0):
            dmd.play(values, 1e-3, placement)
            assert_array_equal(mirrors(library.played[-1], 0), expected(frames[0], placement, shape))
        with pytest.raises(InputError, match="0 and 255"):
            dmd.play(frames * 128, 1e-3)


def test_strided_cast_and_temporary_arrays_arrive_intact():
    library, _ = board()
    link, source = AlpLink(library, None), np.random.default_rng(0).integers(0, 256, (1, 768, 256), np.uint8)
    sequence = link.allocate(1)
    link.call("AlpSeqControl", sequence, 2110, 2)
    put = library.AlpSeqPut

    def put_after_reusing_freed_memory(*arguments):
        litter = [np.full((1, 768, 128), 7, np.uint8) for _ in range(8)]
        return put(*arguments) + 0 * len(litter)

    library.AlpSeqPut = put_after_reusing_freed_memory
    for form in (lambda a: a, lambda a: a.astype(np.int64), np.asfortranarray, lambda a: a + 0):
        link.put(sequence, 0, form(source[..., ::2]))
        assert_array_equal(library.sequences[sequence.value].pictures[0].bits, source[0, :, ::2])


@pytest.mark.parametrize("chunk", [1, 7, 25, 64])
def test_any_chunking_fills_the_memory_alike(chunk, random_frames):
    frames, (library, dmd) = random_frames(25), opened()
    with dmd:
        dmd.pictures_per_put = chunk
        dmd.play(frames, 1e-3, Placement(0, 0, (1, 1)))
    planes = np.concatenate(
        [each.at(range(6), range(8)) >> np.arange(24)[:, None, None] & 1 for each in library.played[0].pictures]
    )
    assert_array_equal(planes[:25], frames)


def test_more_frames_than_one_load_leave_no_sequence_behind(random_frames):
    library, dmd = opened()
    with dmd:
        dmd.play(random_frames(401), 1e-3)
        assert [playback.triggered.sum() for playback in library.played] == [400, 1]
        assert len(library.sequences) == 1


@pytest.mark.parametrize("dwell_s", [56e-6, 1e-3, 10])
def test_each_picture_has_a_synch_pulse_of_its_own(dwell_s, random_frames):
    library, dmd = opened()
    with dmd:
        dmd.play(random_frames(5), dwell_s)
        (sequence,) = library.sequences
        dmd._link.call("AlpSeqTiming", ctypes.c_uint32(sequence), 0, 1000, 0, 0, 0)  # the default width
        dmd.start()
    assert [playback.triggered.sum() for playback in library.played] == [5, 1]
    assert library.played[0].pulse_s == pytest.approx(dwell_s / 2)


def test_the_calls_survive_real_c_function_pointers(random_frames):
    library, clock = board()
    i, u = ctypes.c_int32, ctypes.c_uint32
    value, number = ctypes.POINTER(i), ctypes.POINTER(u)
    header = {
        "AlpDevAlloc": (i, i, number),
        "AlpDevInquire AlpProjInquire": (u, i, value),
        "AlpDevControl AlpProjControl": (u, i, i),
        "AlpDevHalt AlpDevFree": (u,),
        "AlpSeqAlloc": (u, i, i, number),
        "AlpSeqControl": (u, u, i, i),
        "AlpSeqInquire": (u, u, i, value),
        "AlpSeqTiming": (u, u, i, i, i, i, i),
        "AlpSeqPut": (u, u, i, i, ctypes.c_void_p),
        "AlpSeqFree AlpProjStart": (u, u),
    }

    def exported(name, types):
        def body(*values):
            return getattr(library, name)(
                *(t(v) if isinstance(v, int) else v for t, v in zip(types, values, strict=True))
            )

        return ctypes.CFUNCTYPE(i, *types)(body)

    dll = SimpleNamespace(**{name: exported(name, types) for names, types in header.items() for name in names.split()})
    frames, placement = random_frames(20), Placement(9, 9, (4, 4))
    with Alp(dll, AlpSettings(), clock=clock) as dmd:
        dmd.play(frames, 1e-3, placement)
    assert_array_equal(mirrors(library.played[0], 19), expected(frames[19], placement, XGA))
    assert not library.allocated


@pytest.mark.parametrize(("trigger", "step_s"), [("leader", 0.015), ("follower", 0.02)])
def test_a_leader_keeps_its_own_time_and_a_follower_that_of_its_pulses(trigger, step_s, random_frames):
    library, dmd = opened(trigger=trigger)
    with dmd:
        dmd.play(random_frames(5), 0.015)
    assert np.diff(library.played[0].starts_s[:5]) == pytest.approx(step_s)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("absent", "1001.*USB cable"),
        ("held", "1001.*close any program"),
        ("no-dmd", "no DMD"),
        ("memory-full", "1007.*memory is full"),
        ("transfer-error", "1011.*transfer failed"),
        ("unplugged", "USB cable"),
        ("no-trigger", "waiting for pulses.*`trigger: leader`"),
    ],
)
def test_each_fault_is_named_and_the_board_is_freed(fault, words, random_frames):
    library, clock = board(faults=[fault])
    with pytest.raises(DeviceError, match=words), Alp(library, AlpSettings(trigger="follower"), clock=clock) as dmd:
        dmd.play(random_frames(2), 1e-3)
    assert not library.allocated
    library.faults.clear()
    Alp(library, AlpSettings(), clock=clock).close()


def test_unplugging_keeps_the_first_error():
    library, dmd = opened()
    library.faults.add("unplugged")
    with pytest.raises(DeviceError, match="AlpDevHalt with code 1012"), dmd:
        dmd.show([[1]])
    assert not library.allocated


def test_parking_floats_the_mirrors_until_the_next_opening():
    library, dmd = opened()
    dmd.show([[1]])
    dmd.park()
    assert (library.parked, library.allocated) == (True, False)
    with Alp(library, AlpSettings()):
        assert not library.parked


def test_unused_mirrors_float_and_wake_for_the_next_block(random_frames):
    library, clock = board()
    with Alp(library, AlpSettings(), clock=clock) as dmd:
        clock.sleep(11)
        assert library.parked
        dmd.load(dmd.prepare(random_frames(3)), 10)
        dmd.start()
        clock.sleep(29)
        assert library.running
        clock.sleep(15)  # nobody calls `wait`, so the last picture would stay for good
        assert library.parked
        dmd.start()
        dmd.wait()
        assert not library.parked
        assert [playback.triggered.sum() for playback in library.played] == [3, 3]
        dmd.show([[1]], duration_s=600)
        dmd.stop()
        clock.sleep(11)
        assert library.parked
        dmd.show([[1]])
    assert library.parked


def test_a_missing_or_wrong_library_is_named(tmp_path):
    with pytest.raises(DeviceError, match=r"`version` \(4.1, 4.2, 4.3, 4.4\) or give the file"):
        open_transport(AlpSettings(version=4.2, library=str(tmp_path / "absent.dll")))
    with pytest.raises(DeviceError, match="not the ALP-4"):
        open_transport(AlpSettings(library=ctypes.util.find_library("c") or "kernel32"))


def test_an_unknown_fault_lists_the_known():
    with pytest.raises(ConfigError, match="no-trigger"):
        board(faults=["on-fire"])
