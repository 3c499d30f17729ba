import shutil

import pytest

from codedlight.pipeline.bench import Bench

SMALL = {
    "spc": {"region": {"size": 32, "pitch": 4}},
    "lisens": {"region": {"size": 16, "pitch": 8}},
    "flatcam": {"region": {"size": 16}, "calibration": {"pictures": 0}},
    "binary": {"detector": {"rows": 160, "columns": 160}},
    "scan": {"region": {"size": 8}},
    "counter": {"region": {"size": 8}},
    "projector-webcam": {"region": {"size": 8}},
}
FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync"
)


@pytest.fixture
def small():
    """Opens a small simulated bench of a camera, with these sections replaced."""
    return lambda camera="spc", **changes: Bench.open(f"sim-{camera}", SMALL[camera] | changes, ask=None)


@pytest.fixture
def live(small, serve):
    """Starts a session on a small bench."""
    return lambda camera="spc", calibrate=False, **changes: serve(small(camera, **changes), calibrate)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="the browser tests need playwright")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("the browser tests need `chromium` on PATH")
    playwright.expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=FLAGS.split())


@pytest.fixture
def page(browser):
    """A tab in which any error of a script fails the test."""
    errors = []
    with browser.new_context(viewport={"width": 1280, "height": 760}) as context:
        tab = context.new_page()
        tab.on("pageerror", lambda error: errors.append(error))
        yield tab
    assert errors == []
