// The level, the contrast, the sharpness and the plots.

import { byId, figure, percent, write } from "./dom.js";
import { state, watch } from "./link.js";
import { plot } from "./plot.js";

function showFigures(meter) {
  const { level = 0, peak = 0, full_scale: top = 1, unit = "", clipping = false } = meter ?? {};
  const headroom = clipping ? "Clipping: dim the light" : `Peak at ${Math.round((100 * peak) / top)} % of full scale`;
  write("level", meter ? figure(level) : "–");
  write("unit", unit);
  write("headroom", meter ? headroom : "");
  byId("level-card").classList.toggle("clipping", clipping);
  byId("level-bar").style.width = percent(level / top);
  byId("peak-mark").style.left = percent(peak / top);
  write("contrast", meter ? (100 * meter.contrast).toFixed(1) : "–");
  write("between", meter ? `${meter.between[0]} ${figure(meter.bright)} · ${meter.between[1]} ${figure(meter.dark)}` : "");
}

function showPlots(meter) {
  const { times = [], values = [], frequencies = [], amplitudes = [], timed, line, flicker } = meter ?? {};
  const rate = timed ? "Hz" : "cycles per frame";
  write("flicker", flicker ? `a line at ${+flicker.toPrecision(3)} ${rate}` : "");
  byId("line-card").hidden = !line;
  plot(byId("trace"), times, values, timed ? "seconds" : "frames");
  plot(byId("spectrum"), frequencies, amplitudes, rate, [0, 1.1 * Math.max(...amplitudes, 0) || 1]);
  if (!line) return;
  write("line-title", meter.line_nm ? "By wavelength" : "Across the sensor");
  const places = meter.line_nm ?? line.map((_, k) => (100 * k) / (line.length - 1));
  plot(byId("line"), places, line, meter.line_nm ? "nm" : "% of its length", [0, meter.full_scale]);
}

watch(["meter"], ({ meter }) => {
  showFigures(meter);
  showPlots(meter);
});

watch(["focus"], ({ focus }) => {
  write("sharpness", focus ? focus.sharpness.toFixed(2) : "–");
  write("best", focus ? `Best so far ${focus.best.toFixed(2)}` : "Shown during a preview");
  byId("sharpness-bar").style.width = percent(focus?.best ? focus.sharpness / focus.best : 0);
});

addEventListener("resize", () => showPlots(state.meter));
