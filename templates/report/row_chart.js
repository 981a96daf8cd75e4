// A chart with a row for each name. The names are plain text, so they wrap as in the tables.

const CHART_ROWS = 40;
const CHART_ROWS_ADDED = 200;
const TICK_PIXELS = 85;
const roomInCharts = new Map();

// `axisWith` gets the number of ticks that fit. A row has a `label`, the `lines` of its tooltip,
// and `marks`, a function of where a value lies. They are drawn around the middle of `height`,
// at the foot of the row, since a name that wraps ends with what the marks stand for.
function drawRows(chart, rows, { axisWith, height = 28, origin = 0 }) {
  const scale = svgElement("svg", {});
  const corner = element("div", { class: "axis-title" });
  setChildren(chart, element("div", { class: "row axis" }, corner, element("div", {}, scale)));
  const axis = axisWith(Math.max(3, Math.floor(scale.getBoundingClientRect().width / TICK_PIXELS)));
  const at = (value) => 100 * axis.place(value);
  setChildren(corner, axis.title);
  setChildren(
    scale,
    axis.ticks.map(({ value, lines }) =>
      svgElement("text", { class: "tick", x: `${at(value)}%`, y: 14 }, lines[0]),
    ),
  );
  const gridLine = ({ value }, x = `${at(value)}%`) =>
    svgElement("line", { class: value === origin ? "origin" : "grid", x1: x, x2: x, y2: "100%" });
  for (const { label, lines, marks, continues } of rows) {
    const point = (event) => showTooltip(chart, lines, event.clientX, event.clientY);
    const pointerleave = (event) => event.pointerType === "mouse" && hideTooltip(chart);
    const track = svgElement(
      "svg",
      {},
      axis.ticks.map((tick) => gridLine(tick)),
      svgElement("svg", { y: "100%" }, svgElement("svg", { y: -height / 2 }, marks(at))),
    );
    chart.append(
      element(
        "div",
        { class: continues ? "row continues" : "row", pointermove: point, click: point, pointerleave },
        element("div", { class: "label" }, label),
        element("div", { style: `min-height: ${height}px` }, track),
      ),
    );
  }
}

const markAt = (shape, percent, y = 0) => svgElement("svg", { x: `${percent}%` }, mark(shape, 0, y));

// The rows that a chart has room for, and the caption's offer of more.
function firstRows(id, rows) {
  const room = roomInCharts.get(id) ?? CHART_ROWS;
  const click = () => {
    roomInCharts.set(id, room + CHART_ROWS_ADDED);
    showState();
  };
  const offer = rows.length > room && [
    `The first ${room} of ${counted(rows.length, "row")}. `,
    element("button", { type: "button", click }, "Show more"),
  ];
  return [rows.slice(0, room), offer];
}

// Sets the places of a sweep's table side by side, for each of these rows.
function drawPlaces(figure, table, allRows, labelOf) {
  const [rows, offer] = firstRows(figure.id, allRows);
  const series = figure.visible(seriesOf(table, rows));
  const isLog = figure.wantsLog(series);
  const step = isLog ? 5 : 11;
  // The length of a bar means nothing on a log scale, so that gets marks.
  const drawn = ({ name, cells, shape, style }, number, index, at) => {
    const value = numberIn(cells[index]);
    if (!isDrawable(value, isLog)) return null;
    const y = (number - (series.length - 1) / 2) * step;
    const [from, to] = [Math.min(value, 0), Math.max(value, 0)].map(at);
    const bar = { x: `${from}%`, width: `${to - from}%`, y: y - 5, height: 10 };
    const sign = isLog ? markAt(shape, at(value), y) : svgElement("rect", { class: "mark", ...bar });
    return svgElement("g", { "data-series": name, style }, sign);
  };
  const chartRows = rows.map((row, index) => ({
    label: labelOf(row),
    lines: [
      nameOf(row),
      ...series.map((one) => [seriesKey(one), ` ${one.cells[index].textContent} on ${one.name}`]),
    ],
    marks: (at) => series.map((one, number) => drawn(one, number, index, at)),
  }));
  drawRows(figure.chart, chartRows, {
    axisWith: (mostTicks) => axisFor(series, table.unit, isLog, mostTicks),
    height: series.length * step + (isLog ? 16 : 10),
  });
  figure.caption(offer, gapsIn(table, rows, isLog));
}
