// What report/dashboard/overview.py put in the page, with numbers turned into references.

const overview = JSON.parse(byId("overview").textContent);
const allTimelines = overview.cases.flatMap((one) => one.timelines);

overview.cases.forEach((one, number) => {
  one.script = overview.scripts.cases[number];
  for (const timeline of one.timelines) Object.assign(timeline, { case: one, changes: [] });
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

const distinct = (values) => [...new Set(values)];
const inNaturalOrder = new Intl.Collator("en", { numeric: true }).compare;
const sameTarget = (a, b) => a.backend === b.backend && a.runner === b.runner;

// The measure that stands for a case on a backend and runner: its time, unless it has only metrics.
function isMainMeasure(timeline) {
  const measures = timeline.case.timelines.filter((one) => sameTarget(one, timeline));
  return timeline === (measures.find((one) => one.latest !== null) ?? measures[0]);
}

function groupedBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return [...groups.values()];
}
