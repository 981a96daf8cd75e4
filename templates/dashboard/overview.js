// What history/dashboard/data.py put in the page, with numbers turned into references.

const overview = JSON.parse(byId("overview").textContent);
const allTimelines = overview.cases.flatMap((one) => one.timelines);

const runners = new Map(overview.runners.map((runner) => [runner.name, runner]));

overview.cases.forEach((one, number) => {
  one.script = overview.scripts.cases[number];
  for (const timeline of one.timelines) {
    const { stopped } = runners.get(timeline.runner);
    // Only a current timeline can be failing, or the fastest.
    const isCurrent = !stopped && !timeline.retired;
    Object.assign(timeline, { case: one, changes: [], stopped, isCurrent });
  }
});

for (const group of overview.groups) {
  for (const change of group.changes) {
    change.group = group;
    change.size ??= Infinity;
    change.timeline = allTimelines[change.timeline];
    change.timeline.changes.push(change);
  }
}
for (const timeline of allTimelines) timeline.changes.sort((a, b) => b.index - a.index);

const sameTarget = (a, b) => a.backend === b.backend && a.runner === b.runner;

// The measure that stands for a case on a backend and runner: its time, unless it has only metrics.
function isMainMeasure(timeline) {
  const measures = timeline.case.timelines.filter((one) => sameTarget(one, timeline));
  return timeline === (measures.find((one) => one.latest !== null) ?? measures[0]);
}
