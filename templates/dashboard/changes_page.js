// The first page: what fails now, and the changes, newest first.

const CHANGES_SHOWN = new Map([
  ["regressions", (change) => change.isRegression],
  ["standing", (change) => change.isRegression && !change.undone],
  ["improvements", (change) => !change.isRegression],
]);

async function changesPage(state) {
  const search = await searchFor(state.q);
  const isShown = CHANGES_SHOWN.get(state.show) ?? (() => true);
  const leastSize = 1 + (Number(state.size) || 0) / 100;
  const matches = (change) =>
    isShown(change) &&
    change.size >= leastSize &&
    matchesMenus(change.timeline, state) &&
    search.findsChange(change);
  const groups = overview.groups
    .map((group) => ({ ...group, all: group.changes, changes: group.changes.filter(matches) }))
    .filter((group) => group.changes.length > 0);
  // In a long card, the row that has the commit must not wait behind "Show more".
  for (const { changes } of groups) {
    changes.sort((a, b) => search.singlesOut(b) - search.singlesOut(a));
  }
  const failing = allTimelines.filter(
    (one) =>
      one.failure &&
      one.isCurrent &&
      isMainMeasure(one) &&
      matchesMenus(one, state) &&
      search.findsFailure(one),
  );
  const [shown, more] = firstOf(groups, { key: "rows", first: 12, step: 24, noun: "group" });
  const changeCount = groups.reduce((total, group) => total + group.changes.length, 0);
  return {
    heading: "Recent changes",
    subheading: storeSummary(),
    status: `${counted(changeCount, "lasting change")}, ${failing.length || "none"} failing`,
    content: [
      search.notes.map((note) => notice(note)),
      failing.length > 0 && failingCard(failing),
      shown.map(groupCard),
      more,
      groups.length === 0 && noChangesNotice(state, search),
    ],
  };
}

function storeSummary() {
  const newest = Math.max(...overview.runners.map((runner) => runner.lastRun));
  const stopped = overview.runners.filter((runner) => runner.stopped).length;
  return joined([
    counted(overview.cases.length, "case"),
    counted(runners.size, "runner") + (stopped ? `, ${stopped} stopped` : ""),
    counted(overview.commitCount, "commit"),
    [`newest run ${minuteOf(newest)}`, ageText(newest)].filter(Boolean).join(", "),
  ]);
}

function noChangesNotice(state, search) {
  const cases = allTimelines.filter((one) => matchesMenus(one, state) && search.findsTimeline(one));
  if (cases.length === 0) return nothingMatches();
  const count = counted(distinct(cases.map((one) => one.case)).length, "case");
  return notice(
    overview.groups.length > 0 ? "No change matches. " : "No lasting change so far. ",
    element("a", { href: Address.ofList("cases") }, `See the ${count}`),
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
    [
      timelineCell(change.timeline, { commit: change.commit, time: change.time }),
      !group.sharedRange && secondLine(rangeText(group.kind, change.range)),
    ],
    sparkline(change.trend),
    beforeAndAfter(change),
    [changeAmount(change), change.undone && secondLine("undone later")],
  ]);
  const heading = [
    tally(group),
    group.kind === "step" ? [" at ", commitLink(group.commit)] : ", by slow drift",
  ];
  return element(
    "section",
    { class: "card changes" },
    element(
      "div",
      { class: "card-heading" },
      element("h2", {}, heading),
      secondLine(group.sharedRange && rangeText(group.kind, group.sharedRange), dayOf(group.time)),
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

// A filter shows how much of the group it leaves, as in "5 of 8 slower".
function tally({ changes, all }) {
  const counts = groupedBy(all, (change) => change.verdict).map((same) => {
    const { verdict } = same[0];
    const left = changes.filter((change) => change.verdict === verdict).length;
    return left > 0 && `${left < same.length ? `${left} of ` : ""}${same.length} ${verdict}`;
  });
  return counts.filter(Boolean).join(", ");
}
