// The list of the runs in the folder. It is read again whenever a capture starts or ends.

import { byId, disable, findingText, hide, onPress, setText, timeText } from "./dom.js";
import { order, state, watch } from "./link.js";
import { isLocked } from "./status.js";

const rows = new Map(); // by name; a row is kept, so that it keeps the keyboard's focus
let listed = [];
let listedFor = null;
let lastListing = Promise.resolve();
let lastPicture = Promise.resolve();

const partOf = (row, name) => row.querySelector(`[data-run="${name}"]`);
const addressOf = (name, what) => `runs/${encodeURIComponent(name)}/${what}`;

async function loadPicture(row) {
  const response = await fetch(addressOf(row.dataset.name, "picture"));
  const text = await response.text();
  const picture = partOf(row, "picture");
  picture.hidden = !response.ok;
  picture.parentElement.title = response.ok ? "" : text;
  if (response.ok) picture.src = text;
}

// Pictures are made only for rows that come into view. They are fetched one by one, so that an order never queues.
const nearView = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    nearView.unobserve(target);
    lastPicture = lastPicture.then(() => loadPicture(target)).catch(() => delete target.dataset.version);
  }
}, { rootMargin: "300px" });

function newRow(name) {
  const row = byId("run-template").content.firstElementChild.cloneNode(true);
  row.dataset.name = name;
  partOf(row, "picture").alt = `The image of ${name}`;
  partOf(row, "report").setAttribute("aria-label", `Report of ${name}`);
  partOf(row, "report").href = addressOf(name, "report");
  partOf(row, "report").onclick = ({ detail }) => detail < 2 && state.connected;
  partOf(row, "resume").setAttribute("aria-label", `Resume ${name}`);
  onPress(partOf(row, "resume"), () => order({ mode: "capture", resume: name }));
  rows.set(name, row);
  return row;
}

function stateText({ resumable, done, total, reason }) {
  if (!resumable) return "Finished";
  const cause = reason && reason.code !== "interrupted" ? `. ${findingText(reason)}` : "";
  return `Unfinished: ${done} of ${total} blocks${cause}`;
}

function fill(row, run, running) {
  setText(partOf(row, "sample"), run.sample || run.name);
  setText(partOf(row, "path"), run.path);
  setText(partOf(row, "time"), timeText(run.created));
  setText(partOf(row, "state"), running ? "Being captured" : stateText(run));
  row.classList.toggle("unfinished", run.resumable);
  disable(partOf(row, "resume"), isLocked(state));
  disable(partOf(row, "report"), !state.connected);
  hide(partOf(row, "report"), running, row);
  hide(partOf(row, "resume"), !run.resumable, row);
  if (!running && row.dataset.version !== run.version) {
    row.dataset.version = run.version;
    nearView.observe(row);
  }
}

const runningName = () => state.capture?.state === "running" && state.capture.name;

function showRuns() {
  const list = byId("run-list");
  for (const [name, row] of rows) {
    if (listed.some((run) => run.name === name)) continue;
    row.remove();
    rows.delete(name);
  }
  listed.forEach((run, place) => {
    const row = rows.get(run.name) ?? newRow(run.name);
    if (list.children[place] !== row) list.insertBefore(row, list.children[place] ?? null);
    fill(row, run, run.name === runningName());
  });
  byId("no-runs").hidden = listed.length > 0;
}

// The server leaves out the run that it is writing. One that is being resumed keeps its row.
async function readList() {
  const resumed = runningName();
  const runs = await (await fetch("runs")).json();
  const place = listed.findIndex(({ name }) => name === resumed);
  if (place >= 0 && !runs.some(({ name }) => name === resumed)) runs.splice(place, 0, listed[place]);
  listed = runs;
  showRuns();
}

watch(["connected", "capture"], ({ connected, capture }) => {
  const occasion = JSON.stringify([connected, runningName() || capture]);
  if (connected && occasion !== listedFor) lastListing = lastListing.then(readList).catch(() => (listedFor = null));
  listedFor = occasion;
});

watch(["connected", "order", "activity"], showRuns);
