"""`reconstruct --scheduler`, on a cluster of one worker that listens on loopback."""

import socket
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import codedlight as cl
from codedlight.pipeline import cluster

pytestmark = pytest.mark.usefixtures("distributed")
LINEAR = ("--solver", "linear")


@pytest.fixture(scope="module")
def address(tmp_path_factory, distributed):
    """The worker is a process of its own, and stays in the folder in which it started."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("worker"))
        local = distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            worker_dashboard_address=None,
        )
    with local:
        yield local.scheduler_address


@pytest.fixture
def runs(cli):
    def stop(done, total):
        if done:
            raise KeyboardInterrupt

    with cl.Bench.open("sim-spc", {"region": {"size": 16}, "patterns": {"ratio": 1}}) as bench:
        bench.capture("whole.h5")
        with suppress(KeyboardInterrupt):
            bench.capture("begun.h5", progress=stop)
    assert not cl.Run.open("begun.h5").complete


def test_workers_give_the_same_images_and_a_failure_stops_no_other(cli, runs, address):
    Path("broken.h5").write_text("no run")
    remote = ("--scheduler", address, *LINEAR)
    message = cli.fails("reconstruct", "whole.h5", "broken.h5", "begun.h5", "-o", "there.npy", *remote)
    assert "broken.h5 is not a run file" in message
    cli("reconstruct", "whole.h5", "begun.h5", "-o", "stack.npy", "--video", *remote)
    for name, frame in zip(("whole", "begun"), np.load("stack.npy"), strict=True):
        assert_array_equal(np.load(f"{name}-there.npy"), frame)
        assert np.allclose(frame, cl.reconstruct(f"{name}.h5", solver="linear").image, atol=1e-4)
    message = cli.fails("reconstruct", "whole.h5", "--weights", "broken.h5", "--scheduler", address)
    assert message.startswith("broken.h5 holds no weights")


def test_a_scheduler_that_does_not_answer_is_named(cli, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_S", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*silent.getsockname())
        assert f"No Dask scheduler answers at {address}" in cli.fails("reconstruct", "run.h5", "--scheduler", address)
