// The chart with its cursor, which the mouse, a finger and the keys move.

const DEFAULT_POINTS = 300;
const FEWEST_POINTS = 5;

// Returns the element, and a function that draws the chart once the element is on the page.
// `drawOthers` gets the same points, so that another chart can keep to them.
function historyFigure(timeline, state, drawOthers) {
  const { commits } = timeline.points;
  const last = commits.length - 1;
  const count = pointsShown(state.points, commits.length);
  const chart = element("div", {
    id: "history",
    class: "chart",
    tabindex: 0,
    role: "application",
    "aria-label": `Chart of ${measureName(timeline)}, ${targetName(timeline)}`,
    "aria-describedby": "keys",
    keydown: onKey,
  });
  const details = element("div", { id: "point", "aria-live": "polite" });
  const found = state.commit ? indexOfPoint(timeline, state) : last;
  let cursor = found ?? last;
  let start;
  let moveCursor;

  function draw() {
    start = Math.max(0, Math.min(cursor - Math.floor(count / 2), commits.length - count));
    const view = { start, stop: start + count, scale: state.scale, onZoom };
    moveCursor = drawHistory(chart, timeline, view, ({ index }) => moveTo(index));
    moveCursor(cursor);
    drawOthers?.(view);
  }

  function moveTo(index) {
    cursor = Math.max(0, Math.min(index, last));
    setChildren(details, pointDetails(timeline, cursor));
    if (cursor < start || cursor >= start + count) draw();
    else moveCursor(cursor);
    Address.noteSoon(pointState(timeline, cursor));
  }

  function onKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const events = eventIndexes(timeline);
    const target = {
      ArrowLeft: event.shiftKey ? events.findLast((index) => index < cursor) : cursor - 1,
      ArrowRight: event.shiftKey ? events.find((index) => index > cursor) : cursor + 1,
      Home: 0,
      End: last,
    }[event.key];
    if (target === undefined) return;
    event.preventDefault();
    moveTo(target);
  }

  // Gets the indexes of the first and the last point to show.
  function onZoom(first, final) {
    const points = final - first + 1;
    Address.change({ points, ...pointState(timeline, first + Math.floor(points / 2)) });
  }

  const stepButton = (id, text, step) =>
    element(
      "button",
      { type: "button", id, "aria-label": `${id} point`, click: () => moveTo(cursor + step) },
      text,
    );
  setChildren(details, pointDetails(timeline, cursor));
  const figure = element(
    "div",
    {},
    found === undefined && notice(`This chart has no point at ${shortCommit(state.commit)}.`),
    chart,
    historyLegend(timeline),
    element(
      "div",
      { class: "point" },
      details,
      stepButton("older", "←", -1),
      stepButton("newer", "→", 1),
    ),
    element(
      "p",
      { id: "keys", class: "second muted" },
      "Click a point, or drag to zoom. ",
      "Keys: ← and → move, with Shift to the next change or error; Home and End.",
    ),
  );
  return [figure, draw];
}

function pointsShown(wanted, available) {
  const count = wanted === "all" ? available : Math.round(Number(wanted)) || DEFAULT_POINTS;
  return Math.min(available, Math.max(FEWEST_POINTS, count));
}

// An index would not outlast an import, and a commit that was run again has several points.
function pointState({ points }, index) {
  return { commit: points.commits[index], time: points.times[index] };
}

function indexOfPoint({ points: { commits, times } }, { commit, time }) {
  const indexes = indexesFrom(0, commits.length).filter((index) =>
    commits[index].startsWith(commit),
  );
  return indexes.find((index) => times[index] === Number(time)) ?? indexes.at(-1);
}

function eventIndexes({ changes, points: { errors, breaks } }) {
  const firstErrors = Object.keys(errors).filter((index) => !(index - 1 in errors));
  const indexes = [
    ...changes.map((change) => change.index),
    ...Object.keys(breaks),
    ...firstErrors,
  ];
  return indexes.map(Number).sort((a, b) => a - b);
}
