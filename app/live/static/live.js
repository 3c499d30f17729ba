// Shows the session's news and sends its orders. Text from the bench only ever goes into `textContent` or `value`.

import { plot } from "./plot.js";

const MODES = { pause: "Paused", align: "Aligning", preview: "Previewing", capture: "Capturing" };
const byId = (id) => document.getElementById(id);
const patternButtons = document.querySelectorAll("[data-pattern]");
const state = { version: 0 };
let best = 0;
let arrivals = [];

const write = (id, text) => (byId(id).textContent = text);
const figure = (value) => value.toFixed(Math.abs(value) >= 1000 ? 0 : 1);
const percent = (share) => `${Math.min(Math.max(100 * share, 0), 100)}%`;

function findingItem({ code, severity, seen, remedy }) {
  const item = Object.assign(document.createElement("li"), { className: severity, title: code });
  item.append(Object.assign(document.createElement("strong"), { textContent: severity }), ` ${seen} ${remedy}`);
  return item;
}

async function order(changes) {
  const response = await fetch("order", { method: "POST", body: JSON.stringify(changes) });
  show.fault(response.ok ? null : { seen: await response.text(), remedy: "" });
}

function showControls() {
  const { mode, pattern, size, solver } = state.order;
  const capturing = mode === "capture";
  document.body.dataset.mode = mode;
  write("status", MODES[mode]);
  for (const button of patternButtons) button.ariaPressed = mode === "align" && button.dataset.pattern === pattern;
  byId("raw").ariaPressed = mode === "align";
  for (const id of ["preview", "pause"]) byId(id).ariaPressed = mode === id;
  [byId("size").value, byId("solver").value] = [size, solver];
  for (const id of ["align", "focus", "sample", "pause"]) byId(id).disabled = capturing;
  byId("start").hidden = capturing;
  byId("stop").hidden = !capturing;
  byId("resume").hidden = capturing || state.capture?.state !== "unfinished" || !state.capture.done;
}

const show = {
  bench({ camera, sample, simulated, calibrated, patterns, sizes, solvers }) {
    const facts = [camera, simulated && "simulated", calibrated ? "calibrated" : "no calibration"];
    write("about", facts.filter(Boolean).join(" · "));
    byId("sample").value = sample;
    document.querySelector(".patterns").hidden = !patterns;
    byId("raw").hidden = patterns;
    byId("size-label").hidden = !sizes.length;
    byId("size").replaceChildren(...sizes.map((size) => new Option(`${size} px`, size)));
    byId("solver").replaceChildren(...solvers.map((solver) => new Option(solver)));
  },

  order() {
    [best, arrivals] = [0, []];
    write("rate", "");
    showControls();
  },

  capture(capture) {
    showControls();
    byId("progress").hidden = !capture;
    if (!capture) return;
    const { path, done, total } = capture;
    Object.assign(byId("progress"), { max: total || 1, value: done });
    const texts = {
      running: `${path}: ${done} of ${total || "…"} blocks`,
      unfinished: done ? `${path} is kept, with ${done} of ${total} blocks.` : "Nothing was taken.",
      finished: `Saved ${path}`,
    };
    write("saved", texts[capture.state]);
  },

  fault(finding) {
    byId("fault").hidden = !finding;
    write("fault", finding ? `${finding.seen} ${finding.remedy}` : "");
  },

  request(request) {
    byId("request").hidden = !request;
    byId("request").firstChild.textContent = request ? `${request}.` : "";
  },

  meter(meter) {
    if (!meter) {
      for (const id of ["level", "contrast"]) write(id, "–");
      for (const id of ["headroom", "between"]) write(id, "");
      return;
    }
    const { level, peak, full_scale: top, unit, timed, amplitudes, frequencies, line } = meter;
    const clips = peak >= top;
    write("level", figure(level));
    write("unit", unit);
    write("headroom", clips ? "Clipping: dim the light" : `Peak at ${Math.round((100 * peak) / top)} % of full scale`);
    byId("level-card").classList.toggle("clipping", clips);
    byId("level-bar").style.width = percent(level / top);
    byId("peak-mark").style.left = percent(peak / top);
    write("contrast", figure(100 * meter.contrast));
    write("between", `${meter.between[0]} ${figure(meter.bright)} · ${meter.between[1]} ${figure(meter.dark)}`);

    byId("line-card").hidden = !line;
    const rate = timed ? "Hz" : "cycles per frame";
    const highest = Math.max(...amplitudes, 0);
    write("strongest", highest ? `strongest at ${+frequencies[amplitudes.indexOf(highest)].toPrecision(3)} ${rate}` : "");
    plot(byId("trace"), meter.times, meter.values, timed ? "seconds" : "frames");
    plot(byId("spectrum"), frequencies, amplitudes, rate, [0, 1.1 * highest || 1]);
    if (!line) return;
    const places = meter.line_nm ?? line.map((_, k) => (100 * k) / (line.length - 1));
    plot(byId("line"), places, line, meter.line_nm ? "nm" : "% of its length", [0, top]);
  },

  picture({ source, caption, sharpness, findings = [] }) {
    byId("picture").hidden = !source;
    if (source) byId("picture").src = source;
    write("caption", caption);
    byId("notes").replaceChildren(...findings.map(findingItem));
    const measured = sharpness !== undefined;
    best = Math.max(best, sharpness ?? 0);
    write("sharpness", measured ? sharpness.toFixed(2) : "–");
    byId("sharpness-card").classList.toggle("idle", !measured);
    write("best", measured ? `Best so far ${best.toFixed(2)}` : "Shown during a preview");
    byId("sharpness-bar").style.width = percent(measured && best ? sharpness / best : 0);
    arrivals = measured ? [...arrivals.slice(-9), performance.now()] : [];
    const perSecond = (1000 * (arrivals.length - 1)) / (arrivals.at(-1) - arrivals[0]);
    write("rate", arrivals.length > 1 ? `${perSecond.toFixed(1)} updates a second` : "");
  },
};

for (const button of patternButtons) button.onclick = () => order({ mode: "align", pattern: button.dataset.pattern });
byId("raw").onclick = () => order({ mode: "align" });
byId("preview").onclick = () => order({ mode: "preview" });
byId("pause").onclick = byId("stop").onclick = () => order({ mode: "pause" });
byId("size").onchange = ({ target }) => order({ size: +target.value });
byId("solver").onchange = ({ target }) => order({ solver: target.value });
byId("start").onclick = () => order({ mode: "capture", sample: byId("sample").value });
byId("resume").onclick = () => order({ mode: "capture", resume: true });
byId("done").onclick = () => order({ done: true });
addEventListener("resize", () => show.meter(state.meter));

for (let lost = false; ; ) {
  const news = await fetch(`news/${state.version}`).then((response) => response.json()).catch(() => null);
  if (!news) {
    lost = true;
    document.body.dataset.mode = "closed";
    write("status", "Disconnected");
    const remedy = "If codedlight live has ended, start it again and open its new address.";
    show.fault({ seen: "The bench does not answer.", remedy });
    await new Promise((resolve) => setTimeout(resolve, 2000));
    continue;
  }
  Object.assign(state, news);
  for (const part in show) if (part in news || (lost && part !== "bench" && part in state)) show[part](state[part]);
  lost = false;
  await new Promise(requestAnimationFrame);
}
