// Small helpers. Text from the bench only ever goes into `textContent` or `value`.

export const byId = (id) => document.getElementById(id);
export const percent = (share) => `${Math.min(Math.max(100 * share, 0), 100)}%`;
export const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
export const timeText = (iso) => new Date(iso).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const findingText = ({ seen, remedy }) => `${seen} ${remedy}`.trim();

// A reading may be microwatts or millions of photons. It keeps three digits or more, and seven characters or fewer.
export function figure(value) {
  const size = Math.abs(value);
  if (size >= 1e6 || (size > 0 && size < 0.01)) return value.toExponential(2);
  return size < 10 ? value.toPrecision(3) : value.toFixed(size >= 1000 ? 0 : 1);
}

// Unchanged text is left alone, so that it can be selected and a screen reader does not repeat it.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export const write = (id, text) => setText(byId(id), text);

// A control with the `disabled` attribute would drop the keyboard's focus.
export const isDisabled = (control) => control.getAttribute("aria-disabled") === "true";
export const disable = (control, disabled) => control.setAttribute("aria-disabled", Boolean(disabled));

// An element that is hidden hands the focus on to `heir`.
export function hide(node, hidden, heir) {
  if (hidden && node.contains(document.activeElement)) heir?.focus();
  node.hidden = Boolean(hidden);
}

// One action for a double click or a held key, and none while the button is disabled.
export function onPress(button, action) {
  button.addEventListener("click", ({ detail }) => {
    if (detail < 2 && !isDisabled(button)) action();
  });
  button.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.repeat) event.preventDefault();
  });
}
