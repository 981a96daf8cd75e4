// The chart of one timeline: its points, noise band, changes and errors, from `start` up to `stop`.

const CHANGE_SYMBOLS = { "▲": "triangle-up", "▼": "triangle-down", "◆": "diamond" };
// Heights on a second axis, which runs from 0 to 1.
const CHANGE_HEIGHT = 0.97;
const ERROR_HEIGHT = 0.035;
const LABEL_PIXELS = 52;

function drawHistory(chart, timeline, { start, stop, cursor, scale }) {
  const { points } = timeline;
  const xs = indexesFrom(start, stop);
  const values = points.values.slice(start, stop);
  const levels = points.levels.filter((level) => level.stop > start && level.start < stop);
  const changes = timeline.changes.filter(
    (change) => change.index >= start && firstIndexOf(change) < stop,
  );
  const edges = levels.flatMap((level) => [level.low, level.high]);
  const axis = valueAxis([...values, ...edges], timeline.unit, scale);
  const pixelsPerPoint = chart.clientWidth / xs.length;
  const traces = [
    ...levelTraces(levels, axis, start, stop),
    {
      name: "values",
      x: xs,
      y: values.map(axis.shown),
      mode: xs.length <= 1000 ? "lines+markers" : "lines",
      line: { color: colour("series-1"), width: pixelsPerPoint < 2 ? 0.7 : 1.2 },
      marker: { size: Math.min(7, Math.max(2, pixelsPerPoint)), line: { width: 0 } },
      // A dense line would hide the band.
      opacity: pixelsPerPoint < 0.4 ? 0.45 : 1,
      hoverinfo: "skip",
    },
    marksTrace(
      "breaks",
      xs.filter((x) => x in points.breaks),
      CHANGE_HEIGHT,
      {
        symbol: "diamond-open",
        color: colour("muted"),
        size: 8,
      },
    ),
    marksTrace(
      "changes",
      changes.map((change) => change.index),
      CHANGE_HEIGHT,
      {
        symbol: changes.map((change) => CHANGE_SYMBOLS[changeSign(change)]),
        color: changes.map((change) => colour(changeTone(change))),
      },
    ),
    marksTrace(
      "errors",
      xs.filter((x) => x in points.errors),
      ERROR_HEIGHT,
      {
        symbol: "x",
        color: colour("bad"),
        size: 9,
      },
    ),
    tooltipTrace(timeline, xs, changes, axis),
  ];
  return plot(chart, traces, {
    xaxis: commitAxis(chart, points, start, stop),
    yaxis: axis.layout,
    yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
    shapes: [cursorShape(cursor), ...changes.map(changeShape)],
    annotations: changeLabels(changes, pixelsPerPoint),
    hoverdistance: -1,
    // A finger must scroll the page.
    dragmode: matchMedia("(pointer: fine)").matches && "zoom",
  });
}

function moveCursorShape(chart, cursor) {
  return Plotly.relayout(chart, { "shapes[0].x0": cursor, "shapes[0].x1": cursor });
}

function levelTraces(levels, axis, start, stop) {
  const spans = levels.map((level) => [
    Math.max(level.start, start) - 0.5,
    Math.min(level.stop, stop) - 0.5,
  ]);
  const stairs = (field) => levels.flatMap((level) => Array(2).fill(axis.shown(level[field])));
  const edge = { x: spans.flat(), mode: "lines", hoverinfo: "skip", line: { width: 0 } };
  return [
    { ...edge, name: "band low", y: stairs("low") },
    { ...edge, name: "band high", y: stairs("high"), fill: "tonexty", fillcolor: colour("band") },
    {
      ...edge,
      name: "level",
      opacity: 0.8,
      x: spans.flatMap((span) => [...span, null]),
      y: levels.flatMap((level) => Array(3).fill(axis.shown(level.value))),
      line: { width: 1, color: colour("text") },
    },
  ];
}

function marksTrace(name, x, height, marker) {
  const y = x.map(() => height);
  return {
    name,
    x,
    y,
    yaxis: "y2",
    mode: "markers",
    hoverinfo: "skip",
    marker: { size: 11, ...marker },
  };
}

// An unseen line through every point and mark, so that each can be pointed at.
function tooltipTrace(timeline, xs, changes, axis) {
  const { values, times, commits, errors, breaks } = timeline.points;
  const changeAt = new Map(changes.map((change) => [change.index, change]));
  const spots = [
    ...xs.map((x) => [x, values[x] === null ? ERROR_HEIGHT : axis.place(values[x])]),
    ...xs.filter((x) => changeAt.has(x) || x in breaks).map((x) => [x, CHANGE_HEIGHT]),
  ];
  const lines = (x, change = changeAt.get(x)) => [
    x in errors ? "✕ failed" : quantity(values[x], timeline.unit) || "no value",
    `${shortCommit(commits[x])} · ${dayOf(times[x])}`,
    change && `${changeSign(change)} ${changeText(change)}`,
    OTHER_CAUSES[breaks[x]?.[0].cause ?? change?.group.cause],
  ];
  return {
    name: "tooltips",
    x: spots.map(([x]) => x),
    y: spots.map(([, y]) => y),
    yaxis: "y2",
    mode: "lines",
    line: { width: 0 },
    hoverinfo: "text",
    hovertext: spots.map(([x]) => lines(x).filter(Boolean).map(plotText).join("<br>")),
  };
}

function cursorShape(x) {
  const line = { color: colour("cursor"), width: 7 };
  return { type: "line", layer: "below", yref: "paper", x0: x, x1: x, y0: 0, y1: 1, line };
}

// A line at a step, and a bar along a drift.
function changeShape(change) {
  const dash = change.group.cause === "commit" ? "solid" : "dot";
  const line = { color: colour(changeTone(change)), width: 1, dash };
  const from = { x0: firstIndexOf(change), y0: change.group.kind === "drift" ? CHANGE_HEIGHT : 0 };
  const to = { x1: change.index, y1: CHANGE_HEIGHT };
  return { type: "line", yref: "paper", ...from, ...to, line };
}

const firstIndexOf = (change) => (change.group.kind === "drift" ? change.lastBefore : change.index);

// Where labels would overlap, the largest change keeps its own.
function changeLabels(changes, pixelsPerPoint) {
  const labelled = [];
  for (const change of [...changes].sort((a, b) => b.size - a.size)) {
    const isClear = (other) => Math.abs(other.index - change.index) * pixelsPerPoint > LABEL_PIXELS;
    if (change.amount && labelled.every(isClear)) labelled.push(change);
  }
  return labelled.map((change) => ({
    x: change.index,
    y: 1,
    yref: "paper",
    yanchor: "bottom",
    showarrow: false,
    text: change.amount,
    font: { color: colour(changeTone(change)) },
  }));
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
