"""The layout of a report, in Chromium."""

import re
from dataclasses import replace

import pytest

import codedlight as cl

A4_TEXT_WIDTH = 680  # CSS pixels between the margins
OVERFLOWING = """[...document.body.querySelectorAll("*")].filter(each =>
    each.getBoundingClientRect().right > innerWidth + 0.5 || each.scrollWidth > each.clientWidth + 1 && each.clientWidth
).map(each => each.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """A report with long words and lines wherever the user can put them. Returns its address and its bench file."""
    folder = tmp_path_factory.mktemp("report")
    changes = {"region": {"size": 16, "pitch": 8}, "sample": "wing_" * 30, "simulation": {"flaws": {"lag": 1}}}
    with cl.Bench.open("sim-spc", changes) as bench:
        run = bench.capture(folder / "run.h5", bench.calibrate())
    run.header = replace(run.header, bench=f"{run.header.bench}# {'<path>/' * 60}\n" + "# a line\n" * 80)
    cl.report(run, folder / "report.html", solvers=["linear", "tv"], ratios=[0.125])
    return (folder / "report.html").as_uri(), run.header.bench


@pytest.mark.parametrize(("media", "width"), [("screen", 320), ("print", A4_TEXT_WIDTH)])
def test_nothing_is_cut_off(page, report, media, width):
    address, bench = report
    page.set_viewport_size({"width": width, "height": 667})
    page.emulate_media(media=media)
    page.goto(address)
    assert page.evaluate(OVERFLOWING) == []
    assert page.locator("#bench pre").is_visible()
    assert page.locator("#bench pre").text_content() == bench
    findings = page.locator("#findings").bounding_box()
    assert page.locator("#verdict").bounding_box()["y"] < findings["y"] < 667
    assert findings["y"] < page.locator("img").first.bounding_box()["y"]
    widths = page.eval_on_selector_all(".charts img", "charts => charts.map(chart => chart.width)")
    assert min(widths) > 280  # at which their letters are 8 pixels high


def test_it_prints_on_a4(page, report):
    page.goto(report[0])
    sizes = re.findall(rb"/MediaBox \[0 0 ([\d.]+) ([\d.]+)\]", page.pdf(prefer_css_page_size=True))
    assert {(round(float(width)), round(float(height))) for width, height in sizes} == {(595, 842)}
    assert 4 < len(sizes) < 10
