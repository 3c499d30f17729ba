// Keeps a copy of the session's board, and sends the page's orders.

const RETRY_MS = 1000;

// Beside the board's parts: whether the bench answers, and why it refused the last order.
export const state = { version: 0, connected: null, refusal: null };

const views = [];
let lastOrder = Promise.resolve();
let unanswered = 0;
let answeredVersion = 0;

// Call `draw` whenever one of these parts of the state changes.
export const watch = (parts, draw) => views.push({ parts, draw });

// Whether the state shows the effect of every order that this tab has sent.
export const isSettled = () => !unanswered && state.version >= answeredVersion;

function update(news) {
  Object.assign(state, news);
  for (const { parts, draw } of views) if (parts.some((part) => part in news)) draw(state);
}

async function send(changes) {
  const response = await fetch("order", { method: "POST", body: JSON.stringify(changes) }).catch(() => null);
  answeredVersion = Math.max(answeredVersion, +response?.headers.get("Board-Version") || 0);
  const refusal = !response ? "The bench did not get the last order." : response.ok ? null : await response.text();
  unanswered -= 1;
  update({ refusal });
}

// Orders go one by one, so that they arrive in their order.
export function order(changes) {
  unanswered += 1;
  lastOrder = lastOrder.then(() => send(changes));
}

export async function listen() {
  for (;;) {
    const news = await fetch(`news/${state.version}`).then((response) => response.json()).catch(() => null);
    const connected = Boolean(news);
    update(connected === state.connected ? { ...news } : { ...news, connected, refusal: null });
    await new Promise((resolve) => (connected ? requestAnimationFrame(resolve) : setTimeout(resolve, RETRY_MS)));
  }
}
