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
  const [sideBySide, drawOthers] =
    lineup.length > 1 ? sideBySideSection(timeline, lineup, state) : [];
  const [figure, draw] = historyFigure(timeline, state, drawOthers);
  return {
    ...page,
    content: [
      substituteNotice(timeline, state),
      !timeline.isCurrent && notice(whyNotCurrent(timeline)),
      chartControls(timeline, state),
      figure,
      sideBySide,
      changesSection(timeline),
      errorsSection(timeline),
    ],
    draw,
  };
}

function whyNotCurrent({ stopped, runner, lastRun }) {
  return stopped
    ? `The runner ${runner} has stopped: it last ran on ${dayOf(runners.get(runner).lastRun)}.`
    : `This case last ran on ${dayOf(lastRun)}; its runner has gone on without it.`;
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
        "No recorded run has it. A case that a pull request adds appears once the default branch ",
        "has run it and this dashboard is rebuilt. A renamed or moved case has a new history.",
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
      one.isCurrent,
    ].reduce((total, holds) => 2 * total + holds, 0);
  return timelines.reduce((best, one) => (score(one) > score(best) ? one : best));
}

function substituteNotice(timeline, state) {
  const asked = ["metric", "backend", "runner"].filter((field) => state[field]);
  if (asked.every((field) => state[field] === timeline[field])) return null;
  const wanted = asked.map((field) => `${field} ${state[field]}`).join(", ");
  const shown = `${measureName(timeline)}, ${targetName(timeline)}`;
  return notice(`This case has no history for ${wanted}. Shown: ${shown}.`);
}
