// The first page: what fails now, and the changes, newest first.

const CHANGES_SHOWN = new Map([
  ["regressions", (change) => change.isRegression],
  ["standing", (change) => change.isRegression && !change.undone],
  ["improvements", (change) => !change.isRegression],
]);

function changesPage(state) {
  const isShown = CHANGES_SHOWN.get(state.show) ?? (() => true);
  const leastSize = 1 + (Number(state.size) || 0) / 100;
  const matches = (change) =>
    isShown(change) &&
    change.size >= leastSize &&
    matchesFilters(change.timeline, state, change.commit);
  const groups = overview.groups
    .map((group) => ({ ...group, changes: group.changes.filter(matches) }))
    .filter((group) => group.changes.length > 0);
  const failing = allTimelines.filter(
    (one) =>
      one.failure &&
      !one.retired &&
      isMainMeasure(one) &&
      matchesFilters(one, state, one.failure.commit),
  );
  const [shown, more] = firstOf(groups, { key: "rows", first: 12, step: 24, noun: "group" });
  const changeCount = groups.reduce((total, group) => total + group.changes.length, 0);
  return {
    heading: "Recent changes",
    subheading: storeSummary(),
    status: `${counted(changeCount, "lasting change")}, ${failing.length || "none"} failing`,
    content: [
      failing.length > 0 && failingCard(failing),
      shown.map(groupCard),
      more,
      groups.length === 0 && noChangesNotice(state),
    ],
  };
}

function storeSummary() {
  const newest = allTimelines.reduce((time, one) => Math.max(time, one.lastRun), 0);
  return joined([
    counted(overview.cases.length, "case"),
    counted(distinct(allTimelines.map((one) => one.runner)).length, "runner"),
    counted(overview.commitCount, "commit"),
    `newest run ${minuteOf(newest)}`,
  ]);
}

function noChangesNotice(state) {
  const { q, backend, runner } = state;
  const cases = allTimelines.filter((one) => matchesFilters(one, state));
  if (cases.length === 0) return nothingMatches();
  const count = counted(distinct(cases.map((one) => one.case)).length, "case");
  return notice(
    overview.groups.length > 0 ? "No change matches. " : "No lasting change so far. ",
    element("a", { href: Address.of({ view: "cases", q, backend, runner }) }, `See the ${count}`),
  );
}

function failingCard(timelines) {
  const [shown, more] = firstOf(timelines, {
    key: "failing",
    first: 5,
    step: 100,
    noun: "failure",
  });
  const rows = shown.map((timeline) => [
    [timelineCell(timeline), element("code", { class: "message" }, timeline.failure.message)],
    [commitLink(timeline.failure.commit), secondLine(dayOf(timeline.failure.time))],
  ]);
  return element(
    "section",
    { class: "card failing" },
    element("h2", { class: "bad" }, `✕ ${counted(timelines.length, "case")} failing now`),
    table("Failing cases", [["Case"], ["Since", "number"]], rows),
    more,
  );
}

function groupCard(group) {
  const [shown, more] = firstOf(group.changes, {
    key: group.key,
    first: 5,
    step: 100,
    noun: "change",
  });
  const columns = [
    ["Case"],
    ["Trend", "trend"],
    ["Before and after", "number levels"],
    ["Change", "number change"],
  ];
  const rows = shown.map((change) => [
    timelineCell(change.timeline, { commit: change.commit, time: change.time }),
    sparkline(change.trend),
    beforeAndAfter(change),
    [changeAmount(change), change.undone && secondLine("undone later")],
  ]);
  const isStep = group.kind === "step";
  const hasRange = isStep && group.range[0] !== group.range[1];
  const heading = [
    tally(group.changes),
    isStep ? [" at ", commitLink(group.commit)] : [", drifting over ", rangeLink(group.range)],
  ];
  return element(
    "section",
    { class: "card changes" },
    element(
      "div",
      { class: "card-heading" },
      element("h2", {}, heading),
      secondLine(hasRange && ["within ", rangeLink(group.range)], dayOf(group.time)),
    ),
    group.cause !== "commit" &&
      element(
        "p",
        { class: "cause" },
        causeNote(group.cause, `${group.explanation}, so the code is not blamed`),
      ),
    table("Changes", columns, rows),
    more,
  );
}

function tally(changes) {
  return groupedBy(changes, (change) => change.verdict)
    .map((same) => `${same.length} ${same[0].verdict}`)
    .join(", ");
}
