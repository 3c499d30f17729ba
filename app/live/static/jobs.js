// Starts, stops and resumes a capture or a calibration, and shows its progress.
// Each action has a button and a place of its own, so that a second click never meets the opposite one.

import { byId, disable, hide, onPress, setText, timeText, write } from "./dom.js";
import { order, state, watch } from "./link.js";
import { isLocked, isStopping } from "./status.js";

function progressText({ name, path, state, done, total, resumable }, unit, sequence) {
  const taken = total ? `${done} of ${total} ${unit}${total === 1 ? "" : "s"}` : "starting";
  if (state === "running") return `${name}: ${taken}${sequence ? `, pattern ${sequence.done} of ${sequence.total}` : ""}`;
  if (state === "finished") return `Saved ${path}`;
  const ending = state === "failed" ? "Failed" : "Stopped";
  return resumable ? `${ending}. ${name} is kept${total ? `, with ${taken}` : ""}.` : `${ending}. Nothing was taken.`;
}

function jobPanel(part, mode, unit) {
  const inside = (name) => byId(part).querySelector(`[data-job="${name}"]`);
  const [start, stop, resume, bar, sequenceBar] = ["start", "stop", "resume", "bar", "sequence"].map(inside);

  watch([part, "connected", "order", "activity", "sequence"], (state) => {
    const job = state[part];
    const sequence = job?.state === "running" && state.sequence;
    disable(start, isLocked(state));
    disable(stop, !state.connected || state.order.mode !== mode);
    disable(resume, isLocked(state));
    hide(resume, !job?.resumable, start);
    bar.hidden = !job;
    sequenceBar.hidden = !sequence;
    if (!job) return;
    Object.assign(bar, { max: job.total || 1, value: job.done });
    if (sequence) Object.assign(sequenceBar, { max: sequence.total, value: sequence.done });
    setText(inside("text"), progressText(job, unit, sequence));
  });

  onPress(start, () => order({ mode }));
  onPress(stop, () => order({ mode: "pause" }));
  onPress(resume, () => order({ mode, resume: state[part].name }));
}

jobPanel("calibration", "calibrate", "step");
jobPanel("capture", "capture", "block");

watch(["in_use", "passed_over"], ({ in_use: used, passed_over: unused }) => {
  write("in-use", used ? `Using ${used.name ?? "the one that was given"}, made ${timeText(used.created)}.` : "");
  write("passed-over", unused ? `${unused.name} is not used. ${unused.reason.seen}` : "");
});

watch(["connected", "order", "activity", "capture"], (state) => {
  const offered = state.connected && state.capture?.state === "running" && isStopping(state) && !state.order.at_once;
  hide(byId("abandon"), !offered, byId("capture").querySelector('[data-job="stop"]'));
});

onPress(byId("abandon"), () => order({ mode: "pause", at_once: true }));
