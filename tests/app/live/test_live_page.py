"""The live page in Chromium. The tests are in one module, so that they share one browser."""

import re
import threading
from dataclasses import dataclass, field

import numpy as np
import pytest

import codedlight as cl
from codedlight.app.live.pictures import Preview
from codedlight.cameras.live import alignment_pattern
from codedlight.drivers.simulated import Dlpc900Emulator
from codedlight.formats.figures import png_address
from codedlight.formats.journal import Journal

expect = pytest.importorskip("playwright.sync_api", reason="the browser tests need playwright").expect
HOSTILE = '"><img src=x onerror="document.title=1"><script>document.title=1</script> =1+1 {{ 7 * 7 }} $x$'
TINY = {"region": {"size": 16, "pitch": 2}, "patterns": {"ratio": 1}}  # two blocks
LEAST_CONTRAST = """() => {
  const light = (colour) => {
    const [r, g, b] = colour.match(/[\\d.]+/g).map((v) => v / 255)
      .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const styles = (node) => (node ? [getComputedStyle(node), ...styles(node.parentElement)] : []);
  const hasText = (node) => [...node.childNodes].some((child) => child.nodeType === 3 && child.data.trim());
  const texts = [...document.body.querySelectorAll("*")].filter((node) => node.checkVisibility() && hasText(node));
  return Math.min(...texts.map(styles).map((all) => {
    const behind = all.find((style) => style.backgroundColor !== "rgba(0, 0, 0, 0)").backgroundColor;
    const ratio = light(all[0].color) / light(behind);
    return all.some((style) => style.opacity < 1) ? 0 : Math.max(ratio, 1 / ratio);
  }));
}"""  # by WCAG 2; faded text counts as a failure


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def shows(page, selector, text):
    """Wait until an element has this text in it. `expect` looks too seldom for so many short steps."""
    page.locator(selector, has_text=re.compile(text)).wait_for()


def status_is(page, text):
    shows(page, "#status", f"^{text}$")


def flawed(**flaws):
    return {"simulation": {"flaws": flaws}}


@dataclass
class Gate:
    """Holds the bench or the viewer at one point, until the test has looked at the page."""

    reached: threading.Event = field(default_factory=threading.Event)
    opened: threading.Event = field(default_factory=threading.Event)

    def hold(self):
        self.reached.set()
        assert self.opened.wait(60)


@pytest.fixture
def gate_at(monkeypatch, live):
    """Makes a gate in front of the calls of a method whose arguments meet a condition."""
    gates = []

    def make(owner, name, condition):
        gate = Gate()
        method = getattr(owner, name)

        def gated(*given):
            if condition(*given):
                gate.hold()
            return method(*given)

        monkeypatch.setattr(owner, name, gated)
        gates.append(gate)
        return gate

    yield make
    for gate in gates:
        gate.opened.set()


def second_block(journal, name, arrays):
    return name == "00000001"


def test_a_day_at_the_bench(live, page, gate_at):
    served, fetched = live(sample=HOSTILE, **TINY, **flawed(ripple=0.002)), []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(served.address)
    expect(page.get_by_label("Sample")).to_have_value(HOSTILE)
    shows(page, "#headroom", "of full scale")
    assert float(page.inner_text("#contrast")) > 50
    shows(page, "#flicker", r"a line at (99|100|101)\S* Hz")
    assert page.evaluate("trace.getContext('2d').getImageData(0, 0, trace.width, trace.height).data.some(v => v)")

    button(page, "All off").click()
    shows(page, "#headroom", r"Peak at \d % ")
    expect(page.get_by_role("button", name="All off", pressed=True)).to_be_visible()
    assert page.inner_text("#flicker") == ""

    gate = gate_at(Journal, "commit", second_block)
    button(page, "Start capture").dblclick(delay=50)
    shows(page, "#caption", "1 of 2 blocks")
    status_is(page, "Capturing")
    expect(button(page, "Cross")).to_be_disabled()
    button(page, "Stop capture").dblclick(delay=50)
    status_is(page, "Stopping after this block")
    gate.opened.set()
    shows(page, "#caption", "run-001.h5: finished")
    status_is(page, "Paused")
    page.wait_for_function("() => picture.naturalWidth === 16")
    expect(page.locator(".run h3")).to_have_text([HOSTILE])
    assert page.evaluate(LEAST_CONTRAST) >= 4.5
    assert page.title() == "codedlight live"
    assert all(url.startswith((served.address, "data:")) for url in fetched)

    with page.expect_popup() as opened:
        page.get_by_role("link", name="Report of run-001.h5").click()
    report = opened.value
    report.wait_for_load_state()
    expect(report.locator("h1")).to_have_text(HOSTILE)
    assert report.title().startswith(HOSTILE)
    assert report.evaluate("document.scripts.length === 0 && document.styleSheets.length > 0")
    assert report.evaluate("document.images.length > 4 && [...document.images].every(image => image.naturalWidth)")


def test_the_runs_outlast_the_command_and_resume_by_the_keyboard(live, page, gate_at, tmp_path):
    first = live(patterns={"ratio": 0.5})
    page.goto(first.address)
    page.get_by_label("Sample").press_sequentially("Onion skin")
    first.until(lambda state: state["sample"] == "Onion skin")
    page.reload()
    other_tab = page.context.new_page()
    other_tab.goto(first.address)
    for tab in (page, other_tab):
        expect(tab.get_by_label("Sample")).to_have_value("Onion skin")

    gate = gate_at(Journal, "commit", second_block)
    button(other_tab, "Start capture").press("Enter")
    assert gate.reached.wait(60)
    status_is(other_tab, "Capturing")
    expect(button(other_tab, "Start capture")).to_be_focused()
    other_tab.keyboard.press("Enter")
    other_tab.keyboard.press("Tab")
    other_tab.keyboard.press("Enter")
    status_is(other_tab, "Stopping after this block")
    gate.opened.set()
    shows(other_tab, "#capture", r"Stopped. run-001.h5 is kept, with 2 of 3 blocks")
    expect(button(other_tab, "Stop capture")).to_be_focused()
    other_tab.close()
    page.get_by_label("Sample").fill("Leaf")
    button(page, "Start capture").click()
    shows(page, "#capture", "Saved .*run-002.h5")
    first.session.close()

    page.goto(live(patterns={"ratio": 0.5}).address)
    expect(page.locator(".run h3")).to_have_text(["Leaf", "Onion skin"])
    expect(page.locator(".run .path")).to_have_text([str(tmp_path / f"run-00{number}.h5") for number in (2, 1)])
    expect(page.locator(".run [data-run=state]")).to_have_text(["Finished", "Unfinished: 2 of 3 blocks"])
    page.wait_for_function("() => [...document.querySelectorAll('.run img')].every(image => image.naturalWidth)")
    expect(button(page, "Resume run-002.h5")).to_be_hidden()
    button(page, "Resume run-001.h5").press("Enter")
    shows(page, ".run:last-child", "Finished")
    expect(page.locator(".run:last-child")).to_be_focused()
    run = cl.Run.open(tmp_path / "run-001.h5")
    assert (run.complete, run.header.sample) == (True, "Onion skin")


@pytest.mark.parametrize("cable", ["usb", "serial"])
def test_a_preview_names_a_pulled_cable_and_reconnects(live, page, monkeypatch, cable):
    monkeypatch.setattr("codedlight.app.live.session._RETRY_S", 0.01)
    page.goto(live(**TINY, **flawed(**{f"{cable}_unplugs": [8]}, unplugged_s=0.001)).address)
    button(page, "Preview").click()
    shows(page, "#notice", f"opened again.* {cable} cable")
    shows(page, "#caption", "Preview, 16")
    status_is(page, "Previewing")
    expect(page.locator("#fault")).to_be_hidden()


def test_a_long_unplug_is_in_view_in_a_narrow_window_and_the_run_resumes(live, page, monkeypatch, tmp_path):
    monkeypatch.setattr("codedlight.app.live.session._RETRY_S", 0.05)
    served = live(patterns={"ratio": 0.5}, complements="uploaded", **flawed(serial_unplugs=[8], unplugged_s=1e6))
    page.set_viewport_size({"width": 680, "height": 600})
    page.goto(served.address)
    button(page, "Start capture").click()
    status_is(page, "Reconnecting")
    shows(page, "#capture", "Failed. run-001.h5 is kept, with 1 of 3 blocks")
    assert page.evaluate("scrollY > 0 && document.documentElement.scrollWidth <= innerWidth")
    expect(page.locator("#fault")).to_be_in_viewport(ratio=1)
    with page.expect_response("**/order"):
        button(page, "Resume capture").click()
    served.until(lambda state: state["order"]["mode"] == "pause")
    shows(page, "#fault", "serial cable")

    monkeypatch.setattr(served.bench.virtual.faults, "_flaws", served.bench.virtual.actual.none())  # plugs it in
    shows(page, "#notice", "opened again")
    status_is(page, "Paused")
    button(page, "Resume capture").click()
    shows(page, "#capture", "Saved")
    assert cl.Run.open(tmp_path / "run-001.h5").complete


def test_a_late_frame_does_not_set_the_best_sharpness(live, page, gate_at):
    served = live()
    served.session.ask({"mode": "preview", "size": 16})
    page.goto(served.address)
    shows(page, "#caption", "Preview, 16")
    coarse = served.session.board.since()["focus"]["best"]
    gate = gate_at(Preview, "of", lambda preview, problem: problem.operator.shape == (16, 16))
    assert gate.reached.wait(60)
    page.get_by_label("Size").select_option("32")
    shows(page, "#best", "Shown during a preview")
    gate.opened.set()
    page.wait_for_function("() => parseFloat(document.getElementById('sharpness-bar').style.width) > 98")
    assert "Preview, 32" in page.inner_text("#caption")
    assert float(page.inner_text("#best").split()[-1]) < 0.95 * coarse


def test_align_warns_of_every_kind_of_clipping_and_follows_the_view(live, page):
    benches = [
        ("binary", {"simulation": {"photons": [0, 60]}}),
        ("spc", TINY | flawed(inverted_polarity=True, light_level=4)),
        ("spc", TINY | flawed(rail=0.3) | {"view": {"flip_vertical": True, "turn_degrees": 90}}),
    ]
    for camera, changes in benches:
        served = live(camera, **changes)
        page.goto(served.address)
        shows(page, "#headroom", "Clipping")
        assert float(page.inner_text("#contrast")) > 20
        served.session.ask({"mode": "pause"})
    button(page, "Letter F").click()
    letter = png_address(np.rot90(alignment_pattern("letter", (16, 16))[::-1]))
    page.wait_for_function("(source) => picture.src === source", arg=letter)


def test_any_level_keeps_its_digits_and_fits_its_card(live, page):
    served = live("counter")
    page.goto(served.address)
    shows(page, "#unit", "photons")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    figures = page.evaluate("import('./dom.js').then(({ figure }) => [2.5e-6, 0.0314, 0, 433.91, 7654321].map(figure))")
    assert figures == ["2.50e-6", "0.0314", "0.00", "433.9", "7.65e+6"]


def test_a_bench_that_fails_says_so(live, page):
    page.goto(live(**TINY, **flawed(trigger_unplugged=True)).address)
    button(page, "Preview").click()
    status_is(page, "Fault: trying again")
    shows(page, "#caption", "No picture")
    button(page, "Start capture").click()
    shows(page, "#caption", "the capture failed before its first block")
    status_is(page, "Paused")
    shows(page, "#fault", "TRIG_OUT_2")
    shows(page, "#capture", "Failed. Nothing was taken")


def test_the_one_block_of_lisens_shows_its_progress_and_can_be_given_up(live, page, gate_at):
    served = live("lisens")
    gate = gate_at(served.bench.camera.rig, "progress", lambda done, total: done == 6)
    page.goto(served.address)
    button(page, "Start capture").click()
    shows(page, "#capture", "0 of 1 block, pattern 5 of")
    button(page, "Stop capture").click()
    page.get_by_role("button", name="Stop now").click()
    status_is(page, "Stopping")
    gate.opened.set()
    shows(page, "#capture", "Stopped. Nothing was taken")
    status_is(page, "Paused")


def test_a_person_calibrates_and_changes_filters_while_the_mirrors_idle(
    small, serve, page, monkeypatch, tmp_path, outcome
):
    """The camera takes its virtual bench for a real one. So it prompts, and the test does what is asked."""
    monkeypatch.setattr("codedlight.drivers.idle_timer.IDLE_AFTER_S", 0.1)
    bench = small(region={"size": 8, "pitch": 4}, patterns={"ratio": 1}, colour="filters", calibration={"cap": True})
    optics = bench.virtual
    board = bench.modulator._transport
    assert isinstance(board, Dlpc900Emulator)
    bench.camera.virtual = bench.camera.prompter.holder = None
    served = serve(bench)

    def wait_until_idle():
        for _ in range(3000):
            if board.safe:
                return
            page.wait_for_timeout(20)
        pytest.fail("The mirrors did not go idle.")

    def do(request, **change):
        shows(page, "#prompt", request)
        status_is(page, "Waiting for you")
        vars(optics).update({f"_{name}": value for name, value in change.items()})
        button(page, "Done").dblclick()

    page.goto(served.address)
    shows(page, "#headroom", "of full scale")
    assert not board.safe
    button(page, "Pause").click()
    wait_until_idle()

    button(page, "Start calibration").press("Enter")
    do("white target", target="white")
    do("red filter", filter="red")
    shows(page, "#prompt", "Cap the detector")
    wait_until_idle()
    do("Cap the detector", target="cap")
    do("white target", target="white")
    do("green filter", filter="green")
    do("blue filter", filter="blue")
    shows(page, "#facts", "Held-out error")
    shows(page, "#about", "· calibrated")
    shows(page, "#in-use", "Using calibration-00")
    expect(button(page, "Start calibration")).to_be_focused()

    button(page, "Start capture").click()
    do("sample in place", target="sample")
    do("red filter", filter="red")
    shows(page, "#caption", "1 of 3 blocks, too few for an image")
    do("green filter", filter="green")
    do("blue filter", filter="blue")
    shows(page, "#capture", "Saved")
    run = cl.Run.open(tmp_path / "run-001.h5")
    assert run.header.calibration.created == cl.Calibration.open(tmp_path / "calibration-001.h5").created
    assert outcome(run, optics.ground_truth(3))[0] < 0.03


def test_faults_and_prompts_are_text_and_a_lost_page_is_disabled(live, page):
    served = live("binary")
    served.session.ask({"mode": "pause"})
    page.goto(served.address)
    status_is(page, "Paused")
    expect(button(page, "Raw readings")).to_be_enabled()
    expect(button(page, "Cross")).to_be_hidden()
    served.session.board.post(fault={"seen": HOSTILE, "remedy": ""}, prompt={"number": 1, "text": HOSTILE})
    expect(page.locator("#fault")).to_have_text(HOSTILE)
    expect(page.locator("#prompt")).to_contain_text(HOSTILE)
    page.context.set_offline(True)
    status_is(page, "Disconnected")
    controls = page.locator(":is(button, select, input):visible").all()
    assert len(controls) > 8
    assert not any(control.is_enabled() for control in controls)
    assert page.evaluate(LEAST_CONTRAST) >= 4.5
    page.context.set_offline(False)
    expect(button(page, "Raw readings")).to_be_enabled()
    expect(page.locator("#fault")).to_have_text(HOSTILE)
    assert page.title() == "codedlight live"
