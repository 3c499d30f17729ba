"""Lays a report out as one HTML page, and as figures for a paper."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from importlib.resources import files

import jinja2
import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import codedlight
from codedlight.app import facts
from codedlight.app.report import charts, glossary, measurements
from codedlight.app.report.analysis import Analysis
from codedlight.app.report.pictures import grid_pictures, main_pictures, uncertainty_pictures
from codedlight.app.report.reference import describe_registration
from codedlight.app.report.spectra import spectra_chart
from codedlight.app.report.verdict import INVENTING, verdict_on, worst_first
from codedlight.app.spelling import shown
from codedlight.cameras import Fact
from codedlight.cameras.registry import camera_kind
from codedlight.findings import Finding
from codedlight.formats import Run
from codedlight.formats.figures import picture_grid, png_address
from codedlight.pictures.lengths import aspect_of, scale_bar


class Page:
    """The report of `run`. A run that gives no image has no `analysis`."""

    def __init__(self, run: Run, analysis: Analysis | None, findings: Sequence[Finding]) -> None:
        self._run = run
        self._analysis = analysis
        self._findings = findings
        self._kind = camera_kind(run.header.camera)
        self._pictures = main_pictures(analysis) if analysis else []
        self._grid = list(zip(analysis.comparison.grid, grid_pictures(analysis), strict=True)) if analysis else []
        self._uncertainty = uncertainty_pictures(analysis) if analysis else []
        self._pixel_um = run.header.view.turned_pixel_um
        calibration = run.header.calibration
        self._quality = facts.describe_quality(calibration) if calibration else {}
        self._charts = {}
        if analysis:
            self._charts["readings"] = charts.readings_chart(run, self._kind)
        if analysis and (chart := spectra_chart(analysis.main)):
            self._charts["spectra"] = chart
        if analysis and analysis.comparison.predictions:
            self._charts["held-out"] = charts.prediction_chart(analysis.comparison.predictions)
        if analysis and (chart := analysis.measurements.chart(analysis.unit)):
            self._charts["resolution"] = chart
        if calibration and (chart := charts.calibration_chart(calibration, self._quality, self._kind)):
            self._charts["calibration"] = chart

    def html(self) -> str:
        run = self._run
        analysis = self._analysis
        match = analysis and analysis.match
        return _template().render(
            version=codedlight.__version__,
            run=run,
            camera=self._kind.title,
            made=facts.readable_time(run.header.created),
            verdict=verdict_on(run, analysis, self._findings),
            findings=[shown(finding) for finding in worst_first(self._findings)],
            analysis=analysis,
            pictures=self._pictures,
            uncertainty=self._uncertainty,
            measured=list(analysis.measurements.facts()) if analysis else [],
            measured_captions=measurements.CAPTIONS,
            aspect_of=partial(aspect_of, size=self._pixel_um),
            scale_bar=partial(scale_bar, size=self._pixel_um),
            headline=list(_headline(analysis)) if analysis else [],
            registration=describe_registration(match, analysis.main.image) if analysis and match else [],
            grid=self._grid,
            inventing=INVENTING,
            glossary=glossary,
            charts={
                name: [(charts.title_of(each), each) for each in one.apart()] for name, one in self._charts.items()
            },
            caption_of=partial(self._kind.vocabulary.caption, reading_unit=facts.reading_unit(run.header)),
            quality=self._quality.values(),
            facts=facts.describe_run(run),
        )

    def figures(self) -> Iterator[tuple[str, Figure]]:
        """Yield each figure that this report has, with its name."""
        if self._analysis:
            laid_out = partial(picture_grid, pixel_um=self._pixel_um)
            for name, pictures in (("image", self._pictures), ("uncertainty", self._uncertainty)):
                if pictures:
                    panels = [(each.title, each.image, each.bar) for each in pictures]
                    yield name, laid_out([panels], self._run.header.sample)
            rows = [
                [(f"{row.label}, {cell.title}\n{cell.caption}".strip(), cell.image, cell.bar) for cell in cells]
                for row, cells in self._grid
            ]
            yield "grid", laid_out(rows)
            steps = [
                [(f"{each.name}: {title.lower()}", image) for title, image, *_ in each.pictures]
                for each in self._analysis.corrections
            ]
            if steps:
                yield "corrections", laid_out(steps)
        for name, chart in self._charts.items():
            yield name, chart.together()


def _headline(analysis: Analysis) -> Iterator[Fact]:
    main = analysis.main
    height, width, *channels = main.image.shape
    meaning = "Height and width in pixels"
    if channels == [3]:
        meaning += ", in colour"
    elif channels:
        meaning += f". Each has {channels[0]:,} channels, and a grey picture shows their mean"
    yield Fact("Size", f"{height} \N{MULTIPLICATION SIGN} {width}", f"{meaning}.")
    yield Fact("Solver", main.solver, "The method that turns the readings into an image.")
    if analysis.match:
        psnr, ssim = analysis.match.scores(main.image)
        yield Fact("PSNR", f"{psnr:.2f} dB", "Peak signal-to-noise ratio. 6 dB more is half the error.")
        yield Fact("SSIM", f"{ssim:.3f}", "Structural similarity to the reference. 1 is a perfect match.")


@cache
def _template() -> jinja2.Template:
    folder = files("codedlight.app.report")
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (folder / name).read_text("utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["png"] = png_address
    environment.filters["gradient"] = lambda name: ", ".join(map(to_hex, colormaps[name](np.linspace(0, 1, 17))))
    return environment.get_template("report.html")
