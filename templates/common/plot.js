// Draws a chart with two axes, as SVG. Its colours are those of page.css, so it follows the theme.

// Seven shapes and eight colours, so that they pair up anew.
const SHAPES = [
  "M-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0",
  "M0-6L6 0L0 6L-6 0Z",
  "M-4-4h8v8h-8Z",
  "M0-5.5L6 4.5H-6Z",
  "M-2-6h4v4h4v4h-4v4h-4v-4h-4v-4h4Z",
  "M0 5.5L6-4.5H-6Z",
  "M5.5 0L-4.5 6V-6Z",
];
const [CIRCLE, DIAMOND, , UP, , DOWN, RIGHT] = SHAPES;
const SERIES_COLOURS = 8;
const CHARACTER_PIXELS = 7;
const LINE_PIXELS = 15;
const SHORTEST_DRAG = 8;

function seriesLook(number) {
  const style = `color: var(--series-${(number % SERIES_COLOURS) + 1})`;
  return { style, shape: SHAPES[number % SHAPES.length] };
}

function mark(shape, x, y, classes = "") {
  const transform = `translate(${x.toFixed(1)} ${y.toFixed(1)})`;
  return svgElement("path", { class: `mark ${classes}`, d: shape, transform });
}

// The sign of a series in a legend. `dash` adds its line.
function seriesKey({ style, shape, dash = null }) {
  const half = dash === null ? 7 : 18;
  const viewBox = `${-half} -7 ${2 * half} 14`;
  return svgElement(
    "svg",
    { class: "key", style, width: 2 * half, height: 14, viewBox, "aria-hidden": "true" },
    dash !== null && svgElement("path", { class: "line", d: "M-18 0H18", "stroke-dasharray": dash }),
    mark(shape, 0, 0),
  );
}

// The path through these [x, y] pixels. A null leaves a gap, and "h0" gives a lone point a dot.
function pathThrough(points) {
  const steps = points.map((point, index) => {
    if (!point) return "";
    const place = point.map((pixels) => pixels.toFixed(1)).join(" ");
    return points[index - 1] ? `L${place}` : `M${place}h0`;
  });
  return steps.join("");
}

// Shows the lines near a place in the window, and within the chart's width.
function showTooltip(chart, lines, x, y) {
  hideTooltip(chart);
  const [first, ...rest] = lines.filter(Boolean);
  const tooltip = element(
    "div",
    { class: "tooltip" },
    element("b", {}, first),
    rest.map((line) => element("div", {}, line)),
  );
  chart.append(tooltip);
  const box = chart.getBoundingClientRect();
  const [left, top] = [x - box.left, y - box.top];
  const [width, height] = [tooltip.offsetWidth, tooltip.offsetHeight];
  const beside = left + 12 + width > box.width ? left - 12 - width : left + 12;
  tooltip.style.left = `${Math.max(0, beside)}px`;
  tooltip.style.top = `${top + 12 + height > box.height ? top - 12 - height : top + 12}px`;
}

function hideTooltip(chart) {
  chart.querySelector(".tooltip")?.remove();
}

// `draw` gets the frame, which turns values into pixels. It gives `marks`, and `spots` to point
// at, each with an x, a y and a function for its `lines`. `onPick` gets the spot that was clicked,
// and `onZoom` the ends of a drag, as places on the x axis.
function drawPlot(chart, { xAxis, yAxis, headroom = 8, draw, onPick, onZoom }) {
  const svg = svgElement("svg", { class: "plot" });
  const title = (axis, side) =>
    axis.title && element("div", { class: `axis-title ${side}` }, axis.title);
  setChildren(chart, title(yAxis, "y"), svg, title(xAxis, "x"));
  const { width, height } = svg.getBoundingClientRect();
  // The least margin suits nearly all labels, so that one chart lines up with the next.
  const left = Math.max(64, ...yAxis.ticks.map((tick) => labelWidth(tick) + 8));
  const labelLines = Math.max(1, ...xAxis.ticks.map((tick) => tick.lines.length));
  const [right, top, bottom] = [width - 6, headroom, height - 8 - LINE_PIXELS * labelLines];
  const frame = {
    left,
    right,
    top,
    bottom,
    x: (value) => left + xAxis.place(value) * (right - left),
    y: (value) => bottom - yAxis.place(value) * (bottom - top),
  };
  const { marks, spots } = draw(frame);
  setChildren(svg, axisMarks(frame, xAxis, yAxis), marks);
  followPointer(chart, svg, frame, spots, { onPick, onZoom });
  return frame;
}

const labelWidth = ({ lines }) => CHARACTER_PIXELS * Math.max(...lines.map((line) => line.length));

function axisMarks(frame, xAxis, yAxis) {
  const { left, right, bottom } = frame;
  const line = (classes, x1, y1, x2, y2) => svgElement("line", { class: classes, x1, y1, x2, y2 });
  const yTick = ({ value, lines }, y = frame.y(value)) =>
    svgElement(
      "g",
      { class: "tick y" },
      line("grid", left, y, right, y),
      svgElement("text", { x: left - 6, y: y + 4 }, lines[0]),
    );
  const xTick = (tick, x = frame.x(tick.value)) =>
    svgElement(
      "g",
      { class: "tick x" },
      line("edge", x, bottom, x, bottom + 4),
      tick.lines.map((text, at) => {
        const middle = Math.min(x, right + 6 - labelWidth(tick) / 2);
        return svgElement("text", { x: middle, y: bottom + 3 + LINE_PIXELS * (at + 1) }, text);
      }),
    );
  return [
    yAxis.ticks.map((tick) => yTick(tick)),
    line("edge", left, bottom, right, bottom),
    xAxis.ticks.map((tick) => xTick(tick)),
  ];
}

function followPointer(chart, svg, { left, right, top, bottom }, spots, { onPick, onZoom }) {
  const ring = svgElement("circle", { class: "ring", r: 7 });
  const selection = svgElement("rect", { class: "selection", y: top, height: bottom - top });
  let dragStart = null;

  function pixels({ clientX, clientY }) {
    const box = svg.getBoundingClientRect();
    return [Math.max(left, Math.min(clientX - box.left, right)), clientY - box.top];
  }

  function pointAt(event) {
    const [x, y] = pixels(event);
    // Readers aim at a commit or a size, so a miss along x counts for more.
    const distance = (spot) => Math.hypot(4 * (spot.x - x), spot.y - y);
    const spot = spots.reduce((best, one) => (distance(one) < distance(best) ? one : best), spots[0]);
    if (!spot) return null;
    const box = svg.getBoundingClientRect();
    svg.append(fill(ring, { cx: spot.x, cy: spot.y }, []));
    showTooltip(chart, spot.lines(), box.left + spot.x, box.top + spot.y);
    return spot;
  }

  function clear() {
    ring.remove();
    hideTooltip(chart);
  }

  function dragged(event) {
    const [x] = pixels(event);
    const isDrag = dragStart !== null && Math.abs(x - dragStart) >= SHORTEST_DRAG;
    return isDrag && [Math.min(x, dragStart), Math.max(x, dragStart)];
  }

  svg.addEventListener("pointerdown", (event) => {
    // A finger must scroll the page.
    if (!onZoom || event.pointerType !== "mouse" || event.button !== 0) return;
    [dragStart] = pixels(event);
    svg.setPointerCapture(event.pointerId);
  });
  svg.addEventListener("pointermove", (event) => {
    const ends = dragged(event);
    if (ends) {
      clear();
      svg.append(fill(selection, { x: ends[0], width: ends[1] - ends[0] }, []));
    } else if (event.pointerType === "mouse") {
      selection.remove();
      pointAt(event);
    }
  });
  svg.addEventListener("pointerup", (event) => {
    const ends = dragged(event);
    dragStart = null;
    selection.remove();
    if (ends) return onZoom(...ends.map((x) => (x - left) / (right - left)));
    const spot = event.button === 0 && pointAt(event);
    if (spot) onPick?.(spot);
  });
  svg.addEventListener("pointercancel", clear);
  svg.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && clear());
}
