// The chart of one timeline: its points, noise band, changes and errors, from `start` up to `stop`.

const CHANGE_SHAPES = { "▲": UP, "▼": DOWN, "◆": DIAMOND };
const CROSS = "M-4-4L4 4M-4 4L4-4";
const LABEL_PIXELS = 52;
const MOST_DOTS = 1000;
// How far inside the frame the marks of changes and errors stand.
const INSET_PIXELS = 8;

// Gives a function that moves the cursor to a point.
function drawHistory(chart, timeline, view, onPick) {
  const { points } = timeline;
  const { start, stop } = view;
  const indexes = indexesFrom(start, stop);
  const levels = points.levels.filter((level) => level.stop > start && level.start < stop);
  const changes = timeline.changes.filter(
    (change) => change.index >= start && firstIndexOf(change) < stop,
  );
  const cursor = svgElement("line", { class: "cursor" });
  const draw = (frame) => ({
    marks: [
      cursor,
      levels.map((level) => levelMarks(level, frame, view)),
      changes.map((change) => changeMarks(change, frame, view)),
      valueMarks(points.values, indexes, frame),
      eventMarks(points, indexes, frame),
      changeLabels(changes, frame, view),
    ],
    spots: historySpots(timeline, indexes, changes, frame),
  });
  const edges = levels.flatMap((level) => [level.low, level.high]);
  const values = [...points.values.slice(start, stop), ...edges];
  const frame = drawOverCommits(chart, timeline, view, values, { headroom: 20, draw, onPick });
  return (index) => {
    const x = frame.x(index);
    fill(cursor, { x1: x, x2: x, y1: frame.top, y2: frame.bottom }, []);
  };
}

function levelMarks(level, frame, { start, stop }) {
  const x1 = frame.x(Math.max(level.start, start) - 0.5);
  const x2 = frame.x(Math.min(level.stop, stop) - 0.5);
  const [top, y, bottom] = [level.high, level.value, level.low].map(frame.y);
  return [
    svgElement("rect", { class: "band", x: x1, width: x2 - x1, y: top, height: bottom - top }),
    svgElement("line", { class: "level", x1, x2, y1: y, y2: y }),
  ];
}

function valueMarks(values, indexes, frame) {
  const pixels = indexes.map((at) => values[at] !== null && [frame.x(at), frame.y(values[at])]);
  const room = (frame.right - frame.left) / indexes.length;
  const path = (classes, d, width) =>
    svgElement("path", { class: `line ${classes}`, d, style: `stroke-width: ${width}` });
  const dots = () => pathThrough(pixels.flatMap((one) => [one, null]));
  return svgElement(
    "g",
    // A dense line would hide the band.
    { class: "values", opacity: room < 0.4 ? 0.45 : 1 },
    path("", pathThrough(pixels), room < 2 ? 0.7 : 1.2),
    indexes.length <= MOST_DOTS && path("dots", dots(), Math.min(7, Math.max(2, room))),
  );
}

function eventMarks({ breaks, errors }, indexes, frame) {
  const marks = (found, shape, y, classes) =>
    indexes.filter((at) => at in found).map((at) => mark(shape, frame.x(at), y, classes));
  return [
    marks(breaks, DIAMOND, frame.top + INSET_PIXELS, "break muted"),
    marks(errors, CROSS, frame.bottom - INSET_PIXELS, "error bad"),
  ];
}

// A line at a step, and a bar along a drift, which may go on beyond either edge.
function changeMarks(change, frame, { start, stop }) {
  const x1 = frame.x(Math.max(firstIndexOf(change), start));
  const x2 = frame.x(Math.min(change.index, stop - 1));
  const y2 = frame.top + INSET_PIXELS;
  const y1 = change.group.kind === "drift" ? y2 : frame.bottom;
  const dash = change.group.cause !== "commit" && "2 3";
  return svgElement(
    "g",
    { class: `step ${changeTone(change)}` },
    svgElement("line", { x1, x2, y1, y2, "stroke-dasharray": dash }),
    change.index < stop && mark(CHANGE_SHAPES[changeSign(change)], x2, y2),
  );
}

const firstIndexOf = (change) => (change.group.kind === "drift" ? change.lastBefore : change.index);

// Where labels would overlap, the largest change keeps its own.
function changeLabels(changes, frame, { stop }) {
  const labels = [];
  for (const change of [...changes].sort((a, b) => b.size - a.size)) {
    const x = Math.min(frame.x(change.index), frame.right - LABEL_PIXELS / 3);
    const isClear = labels.every((other) => Math.abs(other.x - x) > LABEL_PIXELS);
    if (change.amount && change.index < stop && isClear) labels.push({ x, change });
  }
  return labels.map(({ x, change }) =>
    svgElement("text", { class: `size ${changeTone(change)}`, x, y: frame.top - 4 }, change.amount),
  );
}

// Every point can be pointed at, and so can the marks above it.
function historySpots(timeline, indexes, changes, frame) {
  const { values, times, commits, errors, breaks } = timeline.points;
  const changeAt = new Map(changes.map((change) => [change.index, change]));
  const spot = (index, y, change = changeAt.get(index)) => ({
    index,
    x: frame.x(index),
    y,
    lines: () => [
      index in errors ? "✕ failed" : quantity(values[index], timeline.unit) || "no value",
      `${shortCommit(commits[index])} · ${dayOf(times[index])}`,
      change && `${changeSign(change)} ${changeText(change)}`,
      OTHER_CAUSES[breaks[index]?.[0].cause ?? change?.group.cause],
    ],
  });
  const heightOf = (value) => (value === null ? frame.bottom - INSET_PIXELS : frame.y(value));
  const marked = indexes.filter((index) => changeAt.has(index) || index in breaks);
  return [
    ...indexes.map((index) => spot(index, heightOf(values[index]))),
    ...marked.map((index) => spot(index, frame.top + INSET_PIXELS)),
  ];
}

function historyLegend({ changes, points }) {
  const key = (sign, classes, text) =>
    element("li", {}, element("span", { class: classes, "aria-hidden": "true" }, sign), ` ${text}`);
  const kinds = groupedBy(changes, changeSign).map(([change]) =>
    key(
      changeSign(change),
      changeTone(change),
      change.group.cause === "commit" ? change.verdict : "changed, but not by the commit",
    ),
  );
  return element(
    "ul",
    { class: "legend muted" },
    points.levels.length > 0 && key("", "band", "level and noise band"),
    kinds,
    changes.some((change) => change.group.kind === "drift") && key("──", "", "drift"),
    Object.keys(points.breaks).length > 0 && key("◇", "", "new fingerprint or benchmark source"),
    Object.keys(points.errors).length > 0 && key("✕", "bad", "error"),
  );
}
