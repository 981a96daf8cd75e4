// Every case, with a row for each backend and runner.

const CASE_ORDERS = new Map([
  ["change", (timeline) => timeline.changes[0]?.time],
  ["value", (timeline) => timeline.latest],
  ["noise", (timeline) => timeline.noise],
]);

async function casesPage(state) {
  const rank = CASE_ORDERS.get(state.sort) ?? (() => 0);
  const timelines = matchingMeasures(state, await searchFor(state.q)).sort(
    (a, b) =>
      b.isCurrent - a.isCurrent ||
      (rank(b) ?? 0) - (rank(a) ?? 0) ||
      inNaturalOrder(a.case.title, b.case.title),
  );
  const [shown, more] = firstOf(timelines, { key: "rows", first: 100, step: 200, noun: "row" });
  const columns = [
    ["Case"],
    ["Trend", "trend"],
    ["Latest", "number"],
    ["Noise", "number wide"],
    ["Last change", "number"],
  ];
  return {
    heading: "Cases",
    subheading: "The trend is of the last 40 points. Noise is half the width of the noise band.",
    status: counted(distinct(timelines.map((one) => one.case)).length, "case"),
    content:
      timelines.length > 0 ? [table("Cases", columns, shown.map(caseRow)), more] : nothingMatches(),
  };
}

function caseRow(timeline) {
  const [change] = timeline.changes;
  return [
    timelineCell(timeline),
    sparkline(timeline.trend),
    [quantity(timeline.latest, timeline.unit), stateNote(timeline)],
    noiseText(timeline.noise),
    change && [changeAmount(change), secondLine(dayOf(change.time))],
  ];
}
