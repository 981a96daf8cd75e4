// A row for each case, and a column for each backend and runner.

async function backendsPage(state) {
  const timelines = matchingMeasures(state, await searchFor(state.q)).sort((a, b) =>
    inNaturalOrder(a.case.title, b.case.title),
  );
  const lineups = groupedBy(timelines, (one) =>
    JSON.stringify([one.case.lineup, one.metric, one.unit]),
  );
  const isLive = (lineup) => lineup.some((one) => one.isCurrent);
  lineups.sort((a, b) => isLive(b) - isLive(a) || (b.length > 1) - (a.length > 1));
  const [shown, more] = firstOf(lineups, { key: "rows", first: 100, step: 200, noun: "row" });
  const targets = groupedBy(shown.flat(), targetName)
    .map(([first]) => first)
    .sort(
      (a, b) =>
        a.stopped - b.stopped ||
        inNaturalOrder(a.runner, b.runner) ||
        inNaturalOrder(a.backend, b.backend),
    );
  const columns = [
    ["Case", "pinned"],
    ...targets.map((one) => [[one.backend, runnerLine(one.runner)], "number"]),
  ];
  const rows = shown.map((lineup) => backendsRow(lineup, targets));
  return {
    heading: "Side by side",
    subheading: "Each value is the case's latest level, which single spikes do not move.",
    status: counted(lineups.length, "case"),
    content: lineups.length > 0 ? [table("Side by side", columns, rows), more] : nothingMatches(),
  };
}

const runnerLine = (name) => element("div", { class: "second muted wraps" }, runnerLabel(name));

function backendsRow(lineup, targets) {
  const [first] = lineup;
  const isOneCase = lineup.every((one) => one.case === first.case);
  const cell = (timeline) => [
    element(
      "a",
      { href: Address.ofChart(timeline) },
      quantity(timeline.level, timeline.unit) || "no value",
    ),
    stateNote(timeline) || secondLine(standing(timeline, lineup)),
  ];
  return [
    [
      breakable(first.case.title),
      secondLine(first.metric, isOneCase && distinguishingFile(first.case)),
    ],
    ...targets.map((target) => lineup.filter((one) => sameTarget(one, target)).map(cell)),
  ];
}

// How a timeline compares with the best of those that still run and pass.
function standing(timeline, lineup) {
  const rivals = lineup.filter((one) => one.level > 0 && one.isCurrent && !one.failure);
  if (rivals.length < 2 || !rivals.includes(timeline)) return "";
  const levels = rivals.map((one) => one.level);
  const behind = timeline.higherIsBetter
    ? Math.max(...levels) / timeline.level
    : timeline.level / Math.min(...levels);
  const [best, worse] = timeline.metric === null ? ["fastest", "slower"] : ["best", "worse"];
  return behind === 1 ? element("strong", {}, best) : `${times(behind)} ${worse}`;
}
