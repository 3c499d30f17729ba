// The controls for aligning and focusing, and the sample's name.

import { byId, disable, isDisabled, onPress } from "./dom.js";
import { isSettled, order, state, watch } from "./link.js";
import { isLocked } from "./status.js";

const patternButtons = [...document.querySelectorAll("[data-pattern]")];
const lockable = [...patternButtons, ...["raw", "preview", "pause", "size", "solver", "sample"].map(byId)];

// While this tab's own changes are on their way, the state is older than what the fields hold.
function showChoices() {
  if (!state.order || !isSettled()) return;
  byId("size").value = state.order.size;
  byId("solver").value = state.order.solver;
  if (byId("sample").value !== state.sample) byId("sample").value = state.sample;
}

watch(["bench"], ({ bench: { patterns, sizes, solvers } }) => {
  document.querySelector(".patterns").hidden = !patterns;
  byId("raw").hidden = patterns;
  byId("size-label").hidden = !sizes.length;
  byId("size").replaceChildren(...sizes.map((size) => new Option(`${size} px`, size)));
  byId("solver").replaceChildren(...solvers.map((solver) => new Option(solver)));
});

watch(["bench", "order", "sample", "refusal"], showChoices);

watch(["connected", "order", "activity"], (state) => {
  const { mode, pattern } = state.order ?? {};
  const press = (button, pressed) => button.setAttribute("aria-pressed", pressed);
  for (const button of patternButtons) press(button, mode === "align" && button.dataset.pattern === pattern);
  press(byId("raw"), mode === "align");
  for (const id of ["preview", "pause"]) press(byId(id), mode === id && !isLocked(state));
  for (const control of lockable) disable(control, isLocked(state));
  byId("sample").readOnly = isLocked(state);
});

for (const button of patternButtons) onPress(button, () => order({ mode: "align", pattern: button.dataset.pattern }));
onPress(byId("raw"), () => order({ mode: "align" }));
onPress(byId("preview"), () => order({ mode: "preview" }));
onPress(byId("pause"), () => order({ mode: "pause" }));
byId("size").onchange = ({ target }) => (isDisabled(target) ? showChoices() : order({ size: +target.value }));
byId("solver").onchange = ({ target }) => (isDisabled(target) ? showChoices() : order({ solver: target.value }));
byId("sample").oninput = ({ target }) => order({ sample: target.value });
