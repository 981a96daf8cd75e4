// What both charts share. They count points along x, since commits come at uneven times.

const colour = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const indexesFrom = (start, stop) =>
  Array.from({ length: stop - start }, (_, offset) => start + offset);

// Stretched to the full height, a steady case would look wild.
const LEAST_SPAN = 0.08;

// Plotly reads tags and entities in every label.
function plotText(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

// The y axis for these values. `place` gives a value's height, from 0 at the bottom to 1.
function valueAxis(values, unit, scale) {
  const finite = values.filter((value) => value !== null);
  let low = finite.reduce((a, b) => Math.min(a, b), finite[0] ?? 0);
  let high = finite.reduce((a, b) => Math.max(a, b), finite[0] ?? 1);
  const isLog = low > 0 && (scale === "log" || (!scale && high > 10 * low));
  const [name, size] = unitFor(isLog ? Math.sqrt(low * high) : high, unit);
  const shown = (value) => (value === null ? null : value / size);
  const height = (value) => (isLog ? Math.log10(shown(value)) : shown(value));
  if (scale === "zero") [low, high] = [Math.min(low, 0), Math.max(high, 0)];
  const least = isLog ? Math.log10(1 + LEAST_SPAN) : LEAST_SPAN * Math.abs(height(high));
  const span = Math.max(height(high) - height(low), least) || 1;
  const middle = (height(low) + height(high)) / 2;
  // The margins hold the marks of errors below, and of changes above.
  const range = [middle - 0.6 * span, middle + 0.64 * span];
  return {
    shown,
    place: (value) => (height(value) - range[0]) / (range[1] - range[0]),
    layout: {
      type: isLog ? "log" : "linear",
      range,
      visible: finite.length > 0,
      fixedrange: true,
      automargin: true,
      zeroline: false,
      gridcolor: colour("grid"),
      nticks: 8,
      ...(isLog && span > 0.5 && { dtick: span > 3 ? 1 : "D2", tickformat: ",~r" }),
      ticklabelstandoff: 4,
      title: { text: plotText(isLog ? `${name} (logarithmic)` : name), standoff: 8 },
    },
  };
}

// `points` has the times and commits of x from `start` up to `stop`.
function commitAxis(chart, points, start, stop) {
  const count = Math.min(stop - start, Math.max(2, Math.floor(chart.clientWidth / 130)));
  const ticks = indexesFrom(0, count).map(
    (tick) => start + Math.floor(((tick + 0.5) * (stop - start)) / count),
  );
  const margin = Math.max(0.5, (stop - start) / 80);
  return {
    range: [start - margin, stop - 1 + margin],
    tickvals: ticks,
    ticktext: ticks.map(
      (x) => `${dayOf(points.times[x])}<br>${plotText(shortCommit(points.commits[x]))}`,
    ),
    tickangle: 0,
    ticks: "outside",
    tickcolor: colour("border"),
    showline: true,
    linecolor: colour("border"),
    showgrid: false,
    zeroline: false,
  };
}

function plot(chart, traces, layout) {
  const common = {
    margin: { l: 44, r: 8, t: 22, b: 44 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: colour("sans"), size: 12, color: colour("muted") },
    hoverlabel: {
      align: "left",
      bgcolor: colour("surface"),
      bordercolor: colour("border"),
      font: { family: colour("sans"), color: colour("text") },
    },
    hovermode: "closest",
    showlegend: false,
    dragmode: false,
  };
  const config = {
    displayModeBar: false,
    responsive: true,
    doubleClick: false,
    showTips: false,
    showAxisDragHandles: false,
  };
  return Plotly.react(chart, traces, { ...common, ...layout }, config);
}
