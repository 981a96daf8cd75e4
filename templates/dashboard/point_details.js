// What is known about the point under the cursor.

function pointDetails(timeline, index) {
  const { values, times, commits, errors, breaks, levels } = timeline.points;
  const level = levels.find((one) => one.start <= index && index < one.stop);
  const changes = timeline.changes.filter((one) => one.index === index);
  const inUnit = (value) => quantity(value, timeline.unit);
  const line = (...children) => element("div", {}, children);
  return [
    line(
      joined([
        element("strong", {}, inUnit(values[index]) || "No value"),
        commitLink(commits[index]),
        minuteOf(times[index]),
      ]),
    ),
    level &&
      secondLine(
        `level ${inUnit(level.value)}`,
        `noise band ${inUnit(level.low)} to ${inUnit(level.high)}`,
      ),
    index in errors && line(badge("✕ Error", "bad"), " ", element("code", {}, errors[index])),
    changes.map((change) =>
      line(
        joined([
          changeAmount(change),
          beforeAndAfter(change),
          rangeText(change.group.kind, change.range),
        ]),
      ),
    ),
    index in breaks
      ? breaks[index].map((one) => line(causeNote(one.cause, one.description)))
      : changes.map((change) => line(causeNote(change.group.cause, change.explanation))),
  ];
}
