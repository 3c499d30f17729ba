// Says what the bench is doing, what has gone wrong, and what it needs from the person. All of it stays in view.

import { byId, disable, findingText, hide, onPress, write } from "./dom.js";
import { order, state, watch } from "./link.js";

const DOING = { pause: "Paused", align: "Aligning", preview: "Previewing", capture: "Capturing", calibrate: "Calibrating" };
const LOST = "The bench does not answer. If codedlight live has ended, start it again and open its new address.";
let focusBeforePrompt = null;

export const isJob = (mode) => mode === "capture" || mode === "calibrate";
export const isStopping = ({ activity, order }) => isJob(activity.mode) && order.mode !== activity.mode;
export const isLocked = ({ connected, activity, order }) => !connected || isJob(activity.mode) || isJob(order.mode);

function statusOf(state) {
  const { connected, activity, prompt } = state;
  if (!connected) return ["Disconnected", "bad"];
  if (prompt) return ["Waiting for you", "waiting"];
  if (activity.state === "reconnecting") return ["Reconnecting", "bad"];
  if (activity.state === "retrying") return ["Fault: trying again", "bad"];
  if (isStopping(state) && state[activity.mode === "capture" ? "capture" : "calibration"]?.state === "running") {
    return [activity.mode === "capture" && !state.order.at_once ? "Stopping after this block" : "Stopping", "waiting"];
  }
  return [DOING[activity.mode], activity.mode === "pause" ? "paused" : "busy"];
}

function banner(id, text) {
  byId(id).hidden = !text;
  write(id, text || "");
}

watch(["bench"], ({ bench: { camera, simulated, calibrated } }) => {
  const facts = [camera, simulated && "simulated", calibrated ? "calibrated" : "no calibration"];
  write("about", facts.filter(Boolean).join(" · "));
});

watch(["connected", "activity", "order", "prompt", "capture", "calibration"], (state) => {
  const [text, tone] = statusOf(state);
  write("status", text);
  document.body.dataset.tone = tone;
});

watch(["connected", "fault", "refusal", "notice"], ({ connected, fault, refusal, notice }) => {
  banner("fault", connected ? fault && findingText(fault) : LOST);
  banner("refusal", refusal);
  banner("notice", connected && notice);
});

// The focus goes to the prompt and not to its button, so that a second Enter does not answer it unread.
watch(["prompt", "connected"], ({ prompt, connected }) => {
  const box = byId("prompt");
  const appears = prompt && box.hidden;
  hide(box, !prompt, focusBeforePrompt);
  write("prompt-text", prompt ? `${prompt.text}.` : "");
  disable(byId("done"), !connected);
  if (appears) {
    focusBeforePrompt = document.activeElement;
    box.focus();
  }
});

onPress(byId("done"), () => state.prompt && order({ done: state.prompt.number }));

// Whatever gets the focus is scrolled clear of the banners.
new ResizeObserver(([{ target }]) => {
  document.documentElement.style.scrollPaddingTop = `${target.offsetHeight + 8}px`;
}).observe(byId("top"));
