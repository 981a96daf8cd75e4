// One measure of a case on every backend and runner, in one chart. The table is its legend.
// It shares the x axis of the chart above, so both always show the same commits.

const MARKS_ON_A_LINE = 12;

// Returns the element, and a function that draws the chart for a view of the chosen timeline.
function sideBySideSection(chosen, lineup, { points, scale }) {
  const chart = element("div", {
    id: "side-by-side",
    class: "chart",
    role: "img",
    "aria-label": "Chart of the rows in the table below",
  });
  const caption = element("p", { class: "second muted" });
  // Nothing is compared once every runner has stopped.
  const isCompared = lineup.some((timeline) => standing(timeline, lineup));
  const rows = lineup.map((timeline, number) => [
    [
      seriesKey(seriesLook(number)),
      " ",
      element(
        "a",
        { href: Address.ofChart(timeline, { points, scale }), "aria-current": timeline === chosen },
        targetName(timeline),
      ),
      timeline.stopped && [" ", badge("runner stopped", "warning")],
      timeline.case !== chosen.case && secondLine(timeline.case.file),
    ],
    [quantity(timeline.level, timeline.unit), stateNote(timeline)],
    ...(isCompared ? [standing(timeline, lineup)] : []),
    noiseText(timeline.noise),
  ]);
  const columns = [
    ["Backend and runner", "series"],
    ["Level", "number"],
    ...(isCompared ? [["Compared", "number"]] : []),
    ["Noise", "number wide"],
  ];
  const section = element(
    "section",
    {},
    element("h2", {}, "Side by side"),
    chart,
    caption,
    table("Side by side", columns, rows),
  );
  return [section, (view) => drawSideBySide(chart, caption, chosen, lineup, view)];
}

function drawSideBySide(chart, caption, chosen, lineup, view) {
  const series = lineup.map((timeline) => ({ timeline, shown: pointsIn(timeline, chosen, view) }));
  const values = series.flatMap(({ shown }) => shown.map(({ value }) => value));
  const spotsOf = ({ timeline, shown }, frame) =>
    shown.map(({ index, x, value }) => {
      const { commits, times } = timeline.points;
      const lines = () => [
        `${quantity(value, timeline.unit)} on ${targetName(timeline)}`,
        `${shortCommit(commits[index])} · ${dayOf(times[index])}`,
      ];
      return value !== null && { x: frame.x(x), y: frame.y(value), lines };
    });
  const curve = (spots, number) => {
    const { style, shape } = seriesLook(number);
    const d = pathThrough(spots.map((spot) => spot && [spot.x, spot.y]));
    return svgElement(
      "g",
      { "data-series": targetName(lineup[number]), style },
      svgElement("path", { class: "line", d }),
      thinned(spots.filter(Boolean), MARKS_ON_A_LINE).map(({ x, y }) => mark(shape, x, y)),
    );
  };
  drawOverCommits(chart, chosen, view, values, {
    draw(frame) {
      const spots = series.map((one) => spotsOf(one, frame));
      return { marks: spots.map(curve), spots: spots.flat().filter(Boolean) };
    },
  });
  const absent = series.filter(({ shown }) => !shown.length).map((one) => targetName(one.timeline));
  setChildren(
    caption,
    absent.length > 0 && `Not run on these commits: ${absent.join(", ")}. `,
    "The table has each row's latest level, whatever the zoom.",
  );
}

// The points of a timeline that lie among the commits in view, each with its x.
function pointsIn(timeline, chosen, { start, stop }) {
  const { positions, values } = timeline.points;
  if (timeline === chosen) {
    return indexesFrom(start, stop).map((index) => ({ index, x: index, value: values[index] }));
  }
  const along = chosen.points.positions;
  let at = start;
  return positions.flatMap((position, index) => {
    if (position < along[start] || position > along[stop - 1]) return [];
    while (along[at] < position) at += 1;
    // A commit that the chosen timeline lacks lies between two of its points.
    const before = along[at] === position ? 0 : (along[at] - position) / (along[at] - along[at - 1]);
    return [{ index, x: at - before, value: values[index] }];
  });
}
