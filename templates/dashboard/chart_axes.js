// The axes that both charts share. They count points along x, since commits come at uneven times.

// Stretched to the full height, a steady case would look wild.
const LEAST_SPAN = 0.08;
const COMMIT_TICK_PIXELS = 130;

// Draws the points of a timeline's `view`, from `start` up to `stop`, with room for `values`.
function drawOverCommits(chart, { points, unit }, view, values, options) {
  const { start, stop, scale, onZoom } = view;
  const xAxis = commitAxis(chart, points, start, stop);
  const indexAt = (place) => Math.max(start, Math.min(Math.round(xAxis.valueAt(place)), stop - 1));
  return drawPlot(chart, {
    xAxis,
    yAxis: levelAxis(values, unit, scale),
    onZoom: (from, to) => onZoom(indexAt(from), indexAt(to)),
    ...options,
  });
}

function levelAxis(values, unit, scale) {
  const finite = values.filter((value) => value !== null);
  if (!finite.length) return axisBetween(0, 1, false, []);
  let [low, high] = extremes(finite);
  const isLog = low > 0 && (scale === "log" || (!scale && high > 10 * low));
  if (scale === "zero") [low, high] = [Math.min(low, 0), Math.max(high, 0)];
  const [height, valueAt] = isLog ? [Math.log, Math.exp] : [Number, Number];
  const least = isLog ? Math.log(1 + LEAST_SPAN) : LEAST_SPAN * Math.abs(high);
  const span = Math.max(height(high) - height(low), least) || 1;
  const middle = (height(low) + height(high)) / 2;
  // The margins hold the marks of errors below, and of changes above.
  return valueAxis(valueAt(middle - 0.6 * span), valueAt(middle + 0.64 * span), isLog, unit, 8);
}

function commitAxis(chart, { times, commits }, start, stop) {
  const fitting = Math.max(2, Math.floor(chart.clientWidth / COMMIT_TICK_PIXELS));
  const count = Math.min(stop - start, fitting);
  const ticks = indexesFrom(0, count)
    .map((tick) => start + Math.floor(((tick + 0.5) * (stop - start)) / count))
    .map((value) => ({ value, lines: [dayOf(times[value]), shortCommit(commits[value])] }));
  const margin = Math.max(0.5, (stop - start) / 80);
  const [low, high] = [start - margin, stop - 1 + margin];
  return { ...axisBetween(low, high, false, ticks), valueAt: (place) => low + place * (high - low) };
}
