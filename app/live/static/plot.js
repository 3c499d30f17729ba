// Draws one curve with its axes on a canvas.

const MARGIN = { left: 56, right: 14, top: 8, bottom: 34 };

function ticks(low, high, most) {
  const rough = (high - low) / Math.max(most, 2);
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, k) => +((first + k) * step).toPrecision(9));
}

function range(values, padding) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const spare = high > low ? padding * (high - low) : 1;
  return [low - spare, high + spare];
}

export function plot(canvas, xs, ys, label, yRange) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  const colour = (name) => getComputedStyle(canvas).getPropertyValue(name);
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "11px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
  pen.fillStyle = colour("--muted");
  if (xs.length < 2) return pen.fillText("No readings to plot", width / 2, height / 2 - 8);

  const [[x0, x1], [y0, y1]] = [range(xs, 0), yRange ?? range(ys, 0.08)];
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  const across = (x) => MARGIN.left + ((x - x0) / (x1 - x0)) * (right - MARGIN.left);
  const up = (y) => bottom - ((y - y0) / (y1 - y0)) * (bottom - MARGIN.top);

  pen.textAlign = "right";
  for (const y of ticks(y0, y1, height / 36)) {
    pen.fillStyle = colour("--rule");
    pen.fillRect(MARGIN.left, Math.round(up(y)), right - MARGIN.left, 1);
    pen.fillStyle = colour("--muted");
    pen.fillText(y, MARGIN.left - 6, up(y));
  }
  pen.textAlign = "center";
  pen.fillStyle = colour("--muted");
  for (const x of ticks(x0, x1, width / 70)) pen.fillText(x, across(x), bottom + 11);
  pen.fillText(label, (MARGIN.left + right) / 2, bottom + 26);

  pen.strokeStyle = colour("--accent");
  pen.lineJoin = "round";
  pen.lineWidth = 1.25;
  xs.forEach((x, k) => pen.lineTo(across(x), up(ys[k])));
  pen.stroke();
}
