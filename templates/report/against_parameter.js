// How a measure moves with one parameter, while the others stay. Only matching rows take part.

const MOST_POINTS = 200;
const DASHES = ["", "6 3", "2 2", "6 2 2 2"];

function drawAgainstParameter(figure) {
  const tables = measures.filter((table) => table.key !== "averages" && operationsIn(table).length);
  figure.node.hidden = !tables.length;
  if (!tables.length) return;
  const table = figure.choose("measure", tables);
  const operations = operationsIn(table);
  const best = operations.reduce((a, b) => (b.sweeps[0].interest > a.sweeps[0].interest ? b : a));
  const sweep = figure.choose("parameter", figure.choose("operation", operations, best).sweeps);

  const places = placesOf(table).length;
  const together = !sweep.isNumeric ? Infinity : places === 1 ? SERIES_COLOURS : DASHES.length;
  const choices = sweep.runs.map((run) => ({ title: run.held, runs: [run] }));
  const hasAll = choices.length > 1 && choices.length <= together;
  if (hasAll) choices.unshift({ title: "All", runs: sweep.runs });
  const isCrowded = hasAll && sweep.runs.length * places > SERIES_COLOURS;
  const { runs } = figure.choose("held", choices, choices[isCrowded ? 1 : 0]);

  if (sweep.isNumeric) return drawCurves(figure, table, sweep.title, runs);
  const labels = new Map(
    runs.flatMap(({ held, points }) =>
      points.map(({ row, at }) => [
        row,
        [
          breakable(`${sweep.title}=${at} `),
          runs.length > 1 && element("span", { class: "muted" }, breakable(held)),
        ],
      ]),
    ),
  );
  drawPlaces(figure, table, [...labels.keys()], (row) => labels.get(row));
}

const knownOperations = new WeakMap();

// The operations that have a sweep. They are worked out once for each filter and order.
function operationsIn({ matching }) {
  if (!knownOperations.has(matching)) {
    const operations = groupedBy(matching, (row) => row.dataset.operation)
      .map((rows) => ({ title: rows[0].dataset.operation, sweeps: sweepsOf(rows) }))
      .filter(({ sweeps }) => sweeps.length);
    knownOperations.set(matching, operations);
  }
  return knownOperations.get(matching);
}

// Each parameter that varies while the others stay, with those runs of rows.
function sweepsOf(rows) {
  const measured = ({ row }) => row.querySelector("[data-value]");
  const cases = rows.map((row) => ({ row, params: JSON.parse(row.dataset.params) }));
  const names = distinct(cases.flatMap(({ params }) => params.map(([name]) => name)));
  const sweeps = names.map((title) => {
    const points = cases
      .map(({ row, params }) => ({
        row,
        at: params.find(([name]) => name === title)?.[1],
        held: params.flatMap((param) => (param[0] === title ? [] : param.join("="))).join(" "),
      }))
      .filter(({ at }) => at !== undefined);
    const runs = groupedBy(points, ({ held }) => held)
      .filter((run) => run.filter(measured).length > 1)
      .map((run) => ({ held: run[0].held, points: run }));
    const isNumeric = points.every(({ at }) => /^-?\d[\d.e+-]*$/.test(at) && isFinite(at));
    const steps = runs.reduce((most, run) => Math.max(most, run.points.length), 0);
    return { title, runs, isNumeric, interest: steps + (isNumeric ? MOST_POINTS : 0) };
  });
  return sweeps.filter(({ runs }) => runs.length).sort((a, b) => b.interest - a.interest);
}

function drawCurves(figure, table, parameter, runs) {
  const allPoints = runs.flatMap(({ points }) => points);
  const allSteps = distinct(allPoints.map(({ at }) => Number(at))).sort((a, b) => a - b);
  const steps = thinned(allSteps, MOST_POINTS);
  const hasOnePlace = placesOf(table).length === 1;
  const series = figure.visible(
    runs.flatMap((run, number) => {
      const points = run.points.filter(({ at }) => steps.includes(Number(at)));
      points.sort((a, b) => a.at - b.at);
      const rows = points.map(({ row }) => row);
      return seriesOf(table, rows).map((one) => ({
        ...one,
        ...(hasOnePlace && runs.length > 1 && seriesLook(number)),
        name: runs.length > 1 ? `${one.name}, ${run.held}` : one.name,
        place: one.name,
        dash: DASHES[hasOnePlace ? 0 : number],
        points,
      }));
    }),
  );
  const isLog = figure.wantsLog(series);
  const spotsOf = ({ points, cells, place }, frame) =>
    points.map(({ row, at }, index) => {
      const value = numberIn(cells[index]);
      const lines = () => [`${cells[index].textContent} on ${place}`, nameOf(row)];
      return isDrawable(value, isLog) && { x: frame.x(at), y: frame.y(value), lines };
    });
  const curve = ({ name, style, shape, dash }, spots) => {
    const d = pathThrough(spots.map((spot) => spot && [spot.x, spot.y]));
    return svgElement(
      "g",
      { "data-series": name, style },
      svgElement("path", { class: "line", d, "stroke-dasharray": dash }),
      thinned(spots.filter(Boolean), 30).map(({ x, y }) => mark(shape, x, y)),
    );
  };
  drawPlot(figure.chart, {
    xAxis: parameterAxis(parameter, steps, figure.chart.clientWidth),
    yAxis: axisFor(series, table.unit, isLog, 8),
    draw(frame) {
      const spots = series.map((one) => spotsOf(one, frame));
      const marks = series.map((one, number) => curve(one, spots[number]));
      return { marks, spots: spots.flat().filter(Boolean) };
    },
  });
  const rows = allPoints.map(({ row }) => row);
  figure.caption(
    steps.length < allSteps.length && `${steps.length} of ${allSteps.length} values.`,
    gapsIn(table, rows, isLog),
  );
}

// The ticks are the values that were swept, as far as their labels fit.
function parameterAxis(title, steps, width) {
  const [least, most] = [steps[0], steps.at(-1)];
  // Sizes that double are evenly spaced on a log scale.
  const middle = steps[Math.floor((steps.length - 1) / 2)];
  const isLog = least > 0 && most >= 8 * least && middle < most / 3;
  const slack = isLog ? (most / least) ** 0.04 : (most - least) * 0.04 || 1;
  const ends = isLog ? [least / slack, most * slack] : [least - slack, most + slack];
  const axis = { ...axisBetween(...ends, isLog, []), title };
  for (const value of steps) {
    const tick = { value, lines: [value.toLocaleString("en", { maximumSignificantDigits: 12 })] };
    const last = axis.ticks.at(-1);
    const gap = last ? (axis.place(value) - axis.place(last.value)) * (width - 70) : Infinity;
    if (gap > Math.max(labelWidth(tick), last ? labelWidth(last) : 0) + 16) axis.ticks.push(tick);
  }
  return axis;
}
