// The menus above a case's chart.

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
      `${choices.findIndex((one) => nameOf(one) === nameOf(timeline))}`,
      (number) => Address.chartState(choices[number]),
    );
  const { timelines } = timeline.case;
  // For each value of the field, the timeline that is most like the one on show.
  const nearestFor = (field) =>
    groupedBy(timelines, (one) => one[field]).map((same) =>
      nearestTimeline({ timelines: same }, timeline),
    );
  const backends = nearestFor("backend");
  const onRunners = nearestFor("runner");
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
    timelineMenu("Backend", "backend", backends, (one) => one.backend),
    timelineMenu("Runner", "runner", onRunners, (one) => runnerLabel(one.runner)),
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
