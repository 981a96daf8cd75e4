// The changes and the errors of one timeline, each with a link to its point.

function pointLink(timeline, index) {
  const { points, scale } = Address.read();
  const href = Address.ofChart(timeline, { points, scale, ...pointState(timeline, index) });
  return element("a", { href, class: "day" }, dayOf(timeline.points.times[index]));
}

// Names a group as its card does, and leads to that card.
function groupText({ kind, commit, changes }) {
  const others = `with ${counted(changes.length - 1, "other change")}`;
  const link = element("a", { href: Address.of({ q: shortCommit(commit) }) }, others);
  const parts = [kind === "step" && [commitLink(commit), " "], changes.length > 1 && link];
  return parts.some(Boolean) && parts;
}

function changesSection(timeline) {
  const [shown, more] = firstOf(timeline.changes, {
    key: "changes",
    first: 20,
    step: 200,
    noun: "change",
  });
  const rows = shown.map((change) => [
    [
      joined([pointLink(timeline, change.index), groupText(change.group)]),
      secondLine(rangeText(change.group.kind, change.range)),
      secondLine(causeNote(change.group.cause, change.explanation)),
    ],
    beforeAndAfter(change),
    [changeAmount(change), change.undone && secondLine("undone later")],
  ]);
  const columns = [["When"], ["Before and after", "number wide"], ["Change", "number"]];
  return element(
    "section",
    {},
    element("h2", {}, "Changes"),
    rows.length > 0
      ? table("Changes", columns, rows)
      : element("p", { class: "muted" }, "No lasting change."),
    more,
  );
}

function errorsSection(timeline) {
  const { errors, commits } = timeline.points;
  const stretches = [];
  for (const index of Object.keys(errors).map(Number)) {
    if (errors[index - 1] === errors[index]) stretches[0].count += 1;
    else stretches.unshift({ index, count: 1 });
  }
  const [shown, more] = firstOf(stretches, { key: "errors", first: 10, step: 200, noun: "error" });
  const rows = shown.map(({ index, count }) => [
    [
      joined([pointLink(timeline, index), commitLink(commits[index])]),
      element("code", { class: "message" }, errors[index]),
    ],
    counted(count, "point"),
  ]);
  return (
    rows.length > 0 &&
    element(
      "section",
      {},
      element("h2", {}, "Errors"),
      table("Errors", [["From"], ["Lasted", "number"]], rows),
      more,
    )
  );
}
