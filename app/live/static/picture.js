// The picture with its caption and findings, or the figures of a calibration.

import { byId, element, findingText, write } from "./dom.js";
import { watch } from "./link.js";

let arrivals = [];

function findingItem(finding) {
  const item = element("li", { className: finding.severity, title: finding.code });
  item.append(element("strong", { textContent: finding.severity }), ` ${findingText(finding)}`);
  return item;
}

const factItems = ([name, value]) => [element("dt", { textContent: name }), element("dd", { textContent: value })];

watch(["picture"], ({ picture: { source, caption, findings, facts = [] } }) => {
  byId("picture").hidden = !source;
  if (source) byId("picture").src = source;
  write("caption", caption);
  byId("notes").replaceChildren(...findings.map(findingItem));
  byId("facts").replaceChildren(...facts.flatMap(factItems));
});

watch(["focus", "order", "connected"], ({ focus, order, connected }) => {
  arrivals = focus && connected && order.mode === "preview" ? [...arrivals.slice(-9), performance.now()] : [];
  const perSecond = (1000 * (arrivals.length - 1)) / (arrivals.at(-1) - arrivals[0]);
  write("rate", arrivals.length > 1 ? `${perSecond.toFixed(1)} updates a second` : "");
});
