// One case: its chart, changes and errors on one backend and runner, and the others beside it.

async function casePage(state) {
  const oneCase = overview.cases.find((one) => one.id === state.case);
  if (!oneCase) return unknownCasePage(state.case);
  const timeline = nearestTimeline(oneCase, state);
  const cases = overview.cases.filter((one) => one.lineup === oneCase.lineup);
  const page = {
    heading: oneCase.title,
    subheading: joined([
      ![oneCase.title, timeline.backend].includes(oneCase.file) && oneCase.file,
      targetName(timeline),
      `${timeline.higherIsBetter ? "higher" : "lower"} is better`,
      ...oneCase.tags.map((tag) => badge(tag)),
    ]),
  };
  try {
    await loadPoints(cases);
  } catch (error) {
    const advice = "If the dashboard was rebuilt since this page opened, reload it.";
    return { ...page, content: notice(`The chart is missing: ${error.message}. ${advice}`) };
  }
  const lineup = cases
    .flatMap((one) => one.timelines)
    .filter((one) => one.metric === timeline.metric && one.unit === timeline.unit);
  const [figure, drawFigure] = historyFigure(timeline, state);
  const [sideBySide, drawOthers] =
    lineup.length > 1 ? sideBySideSection(timeline, lineup, state) : [];
  return {
    ...page,
    content: [
      substituteNotice(timeline, state),
      timeline.retired &&
        notice(
          `This case last ran on ${dayOf(timeline.lastRun)}; its runner has gone on without it.`,
        ),
      chartControls(timeline, state),
      figure,
      sideBySide,
      changesSection(timeline),
      errorsSection(timeline),
    ],
    draw: () => Promise.all([drawFigure(), drawOthers?.()]),
  };
}

function unknownCasePage(id) {
  const name = id.split("[")[0].split("::").at(-1);
  return {
    heading: "No history for this case",
    content: [
      element("p", {}, element("code", {}, id)),
      element(
        "p",
        {},
        "No recorded run has it. A case that a pull request adds appears once the default branch has ",
        "run it and this dashboard is rebuilt. A case that was renamed or moved has a new history.",
      ),
      element(
        "p",
        {},
        element(
          "a",
          { href: Address.of({ view: "cases", q: name }) },
          `Search the cases for “${name}”`,
        ),
      ),
    ],
  };
}

function nearestTimeline({ timelines }, state) {
  // Each trait outweighs all those after it.
  const score = (one) =>
    [
      one.backend === state.backend,
      one.runner === state.runner,
      state.metric ? one.metric === state.metric : isMainMeasure(one),
      one.unit === state.unit,
      !one.retired,
    ].reduce((total, holds) => 2 * total + holds, 0);
  return timelines.reduce((best, one) => (score(one) > score(best) ? one : best));
}

function substituteNotice(timeline, state) {
  const asked = ["metric", "backend", "runner"].filter((field) => state[field]);
  if (asked.every((field) => state[field] === timeline[field])) return null;
  const wanted = asked.map((field) => `${field} ${state[field]}`).join(", ");
  return notice(
    `This case has no history for ${wanted}. Shown: ${measureName(timeline)}, ${targetName(timeline)}.`,
  );
}

function chartControls(timeline, state) {
  const menu = (label, id, options, chosen, changesFor = (value) => ({ [id]: value })) => {
    const select = element("select", { id, input: () => Address.change(changesFor(select.value)) });
    return options.length > 1 && element("label", {}, label, setOptions(select, options, chosen));
  };
  const timelineMenu = (label, id, choices, nameOf) =>
    menu(
      label,
      id,
      choices.map((one, number) => [`${number}`, nameOf(one)]),
      `${choices.indexOf(timeline)}`,
      (number) => Address.chartState(choices[number]),
    );
  const { timelines } = timeline.case;
  const targets = groupedBy(timelines, targetName).map(
    (measures) =>
      measures.find((one) => one.metric === timeline.metric) ?? measures.find(isMainMeasure),
  );
  const measures = timelines.filter(
    (one) => sameTarget(one, timeline) && (one === timeline || one.latest !== null),
  );
  const total = timeline.points.values.length;
  const shown = pointsShown(state.points, total);
  const countOption = (count) =>
    count < total
      ? [`${count}`, `${WHOLE_NUMBER.format(count)} of ${WHOLE_NUMBER.format(total)}`]
      : ["all", `All ${WHOLE_NUMBER.format(total)}`];
  const counts = distinct([50, DEFAULT_POINTS, 1000, shown, total])
    .filter((count) => count <= total)
    .sort((a, b) => a - b);
  return element(
    "div",
    { class: "controls" },
    timelineMenu("Backend", "target", targets, targetName),
    timelineMenu(
      "Measure",
      "measure",
      measures,
      (one) => `${measureName(one)}${one.metric && one.unit ? ` (${one.unit})` : ""}`,
    ),
    menu("Points", "points", counts.map(countOption), countOption(shown)[0]),
    menu(
      "Scale",
      "scale",
      [
        ["", "Automatic"],
        ["zero", "From zero"],
        ["log", "Logarithmic"],
      ],
      state.scale ?? "",
    ),
  );
}

function pointLink(timeline, index) {
  const { points, scale } = Address.read();
  const href = Address.ofChart(timeline, { points, scale, ...pointState(timeline, index) });
  return element("a", { href, class: "day" }, dayOf(timeline.points.times[index]));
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
      joined([pointLink(timeline, change.index), commitLink(change.commit)]),
      secondLine(changeCommits(change)),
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
