"""Who may reach the bench. Every request goes to the test's own server."""

import json
import socket
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import quote, urlsplit

import numpy as np

import codedlight as cl


def send(served, method, path, body=None, **headers):
    """Act as the page does, unless `headers` say otherwise. A path that starts with a slash replaces the secret."""
    address = urlsplit(served.address)
    headers = {"Host": address.netloc, "Origin": f"http://{address.netloc}"} | headers
    with closing(HTTPConnection(address.hostname, address.port)) as connection:
        given = {name: value for name, value in headers.items() if value is not None}
        connection.request(method, path if path.startswith("/") else address.path + path, body, given)
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers


def test_only_the_page_itself_can_look_or_give_orders(live):
    served, pause = live("binary"), json.dumps({"mode": "pause"})
    address = urlsplit(served.address)
    assert address.hostname == "127.0.0.1"
    rebound = f"other.example:{address.port}"
    strangers = [
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1"},
        {"Host": rebound, "Origin": f"http://{rebound}"},
    ]
    for headers in strangers:
        assert send(served, "POST", "order", pause, **headers)[0] == 403
        assert {send(served, "GET", path, **headers)[0] for path in ("news/0", "runs")} == {403}
    assert send(served, "POST", "order", pause, Origin=None)[0] == 403
    for path in ("/", "/order", "/wrong/order", "/%C3%A9/order", "/wrong/news/0"):
        assert {send(served, method, path, pause)[0] for method in ("GET", "POST")} == {403}
    assert send(served, "GET", "order")[0] == send(served, "GET", "cli.py")[0] == 404
    assert served.session.board.since()["order"]["mode"] == "align"

    status, _, headers = send(served, "GET", "", Origin=None)
    assert status == 200
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert send(served, "POST", "order", pause)[0] == 204
    assert json.loads(send(served, "GET", "news/0")[1])["order"]["mode"] == "pause"


def test_a_bad_order_is_explained_and_changes_nothing(live):
    served = live()
    before = served.session.board.since()["order"]
    for body in ("{", "[]", '{"mode": "dance"}', '{"size": 4096}', '{"solver": "pixelcnn"}', '{"path": "x"}',
                 '{"mode": "capture", "resume": "run-001.h5"}',
                 '{"sample": "\\u0000"}', '{"sample": "\\ud800"}'):  # fmt: skip
        status, text, _ = send(served, "POST", "order", body)
        assert (status, bool(text)) == (400, True), body
    assert send(served, "POST", "order", json.dumps({"sample": "x" * 10_000}))[0] == 413
    assert served.session.board.since()["order"] == before


def test_only_the_runs_of_the_folder_are_listed_and_served(live, small, tmp_path):
    with small("binary") as bench:
        bench.capture(tmp_path / "my {odd} #1.h5")
        bench.capture(tmp_path / "elsewhere" / "run.h5")
        bench.calibrate(tmp_path / "calibration.h5")
    (tmp_path / "notes.h5").write_text("no run")
    served = live("binary")
    assert [run["name"] for run in json.loads(send(served, "GET", "runs")[1])] == ["my {odd} #1.h5"]
    assert send(served, "GET", f"runs/{quote('my {odd} #1.h5')}/picture")[1].startswith("data:image/png")
    for name in ("notes.h5", "calibration.h5", "elsewhere%2Frun.h5"):
        status, text, _ = send(served, "GET", f"runs/{name}/picture")
        assert (status, ".h5" in text) == (409, True)
    for name in ("my {odd} #1.h5", "notes.h5", "elsewhere/run.h5"):
        assert send(served, "POST", "order", json.dumps({"mode": "capture", "resume": name}))[0] == 400


def test_a_stalled_browser_costs_no_reading(live, small, tmp_path):
    """The stalled one asks again and again, and never reads an answer."""
    served = live(patterns={"ratio": 0.5})
    address = urlsplit(served.address)
    served.until(lambda state: state.get("meter"))
    with socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.connect((address.hostname, address.port))
        stalled.sendall(f"GET {address.path}news/0 HTTP/1.1\r\nHost: {address.netloc}\r\n\r\n".encode() * 200)
        assert send(served, "POST", "order", '{"mode": "capture"}')[0] == 204
        served.until(lambda state: state["capture"] and state["capture"]["state"] == "finished")
    with small(patterns={"ratio": 0.5}) as bench:
        unwatched = bench.capture(tmp_path / "unwatched.h5")
    watched = cl.Run.open(tmp_path / "run-001.h5")
    assert np.array_equal(watched.column("pattern"), unwatched.column("pattern"))
    assert np.abs(watched.readings - unwatched.readings).max() < 5


def test_the_command_prints_its_address_and_ends_on_ctrl_c(cli, monkeypatch):
    def interrupt(session):
        raise KeyboardInterrupt

    monkeypatch.setattr("codedlight.app.live.session.Session.run", interrupt)
    printed = [cli("live", "sim-binary", "--no-browser") for _ in range(2)]
    secrets = [urlsplit(text.split()[4]).path for text in printed]
    assert len(secrets[0]) > 30
    assert secrets[0] != secrets[1]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "choose another" in cli.fails("live", "sim-binary", "--no-browser", "--port", taken.getsockname()[1])
