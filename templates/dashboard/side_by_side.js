// One measure of a case on every backend and runner, in one chart. The table is its legend.

const SERIES_MARKS = [
  ["circle", "●"],
  ["square", "■"],
  ["triangle-up", "▲"],
  ["diamond", "◆"],
  ["star", "★"],
  ["cross", "✚"],
  ["triangle-down", "▼"],
  ["circle-open", "○"],
  ["square-open", "□"],
  ["triangle-up-open", "△"],
  ["diamond-open", "◇"],
];
const SERIES_COLOURS = 8;

function seriesStyle(number) {
  const [symbol, sign] = SERIES_MARKS[number % SERIES_MARKS.length];
  return { symbol, sign, color: colour(`series-${(number % SERIES_COLOURS) + 1}`) };
}

function sideBySideSection(chosen, lineup, state) {
  const chart = element("div", {
    id: "side-by-side",
    class: "chart",
    role: "img",
    "aria-label": "Chart of the backends in the table below",
  });
  const rows = lineup.map((timeline, number) => {
    const { sign, color } = seriesStyle(number);
    return [
      [
        element("span", { style: `color: ${color}`, "aria-hidden": "true" }, `${sign} `),
        element(
          "a",
          { href: Address.ofChart(timeline), "aria-current": timeline === chosen },
          targetName(timeline),
        ),
        timeline.case !== chosen.case && secondLine(timeline.case.file),
      ],
      [quantity(timeline.level, timeline.unit), stateNote(timeline)],
      standing(timeline, lineup),
      noiseText(timeline.noise),
    ];
  });
  const columns = [
    ["Backend"],
    ["Level", "number"],
    ["Compared", "number"],
    ["Noise", "number wide"],
  ];
  const section = element(
    "section",
    {},
    element("h2", {}, "Side by side"),
    chart,
    table("Backends", columns, rows),
  );
  return [section, () => drawSideBySide(chart, lineup, state)];
}

function drawSideBySide(chart, lineup, state) {
  const shared = sharedCommits(lineup);
  const stop = shared.commits.length;
  const start = stop - pointsShown(state.points, stop);
  const visible = lineup.map(({ points }) =>
    points.positions
      .map((position, index) => ({ x: shared.xOf.get(position), value: points.values[index] }))
      .filter(({ x }) => x >= start),
  );
  const axis = valueAxis(
    visible.flat().map(({ value }) => value),
    lineup[0].unit,
    state.scale,
  );
  const traces = lineup.map((timeline, number) => {
    const { symbol, color } = seriesStyle(number);
    const tooltip = ({ x, value }) => [
      targetName(timeline),
      quantity(value, timeline.unit),
      shortCommit(shared.commits[x]),
    ];
    return {
      x: visible[number].map(({ x }) => x),
      y: visible[number].map(({ value }) => axis.shown(value)),
      mode: "lines+markers",
      line: { color, width: 1.2 },
      marker: { symbol, color, size: 8, maxdisplayed: 12 },
      hoverinfo: "text",
      hovertext: visible[number].map((point) => tooltip(point).map(plotText).join("<br>")),
    };
  });
  return plot(chart, traces, { xaxis: commitAxis(chart, shared, start, stop), yaxis: axis.layout });
}

// The commits that any of the timelines has, in order, and the x of each position.
function sharedCommits(lineup) {
  const known = new Map();
  for (const { points } of lineup) {
    points.positions.forEach((position, index) =>
      known.set(position, [points.commits[index], points.times[index]]),
    );
  }
  const positions = [...known.keys()].sort((a, b) => a - b);
  return {
    xOf: new Map(positions.map((position, x) => [position, x])),
    commits: positions.map((position) => known.get(position)[0]),
    times: positions.map((position) => known.get(position)[1]),
  };
}
