// Draws the charts of the report from the data that html_page.py puts in the page.

const { measures, changes } = JSON.parse(document.getElementById("chart-data").textContent);

const MOST_ROWS = 40;
const MOST_POINTS = 200;
const MOST_CATEGORIES = 24;
const WIDE_SPAN = 30;
const COLOURS = 8;
// Each of plotly's marks, with its outline for the legend. Seven, so that colours pair up anew.
const MARKS = [
  ["circle", "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0"],
  ["diamond", "M0-6L6 0L0 6L-6 0Z"],
  ["square", "M-4.5-4.5h9v9h-9Z"],
  ["triangle-up", "M0-5.5L6 4.5H-6Z"],
  ["cross", "M-2-6h4v4h4v4h-4v4h-4v-4h-4v-4h4Z"],
  ["triangle-down", "M0 5.5L6-4.5H-6Z"],
  ["triangle-right", "M5.5 0L-4.5 6V-6Z"],
];
const DASHES = [["solid", ""], ["dash", "6 3"], ["dot", "2 2"], ["dashdot", "6 2 2 2"]];
const PLACES = distinct(measures.flatMap((measure) => measure.places));

function distinct(items) {
  return [...new Set(items)];
}

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

// Plotly reads tags in its text.
function escaped(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

// At most two lines for an axis. The hover text has the whole name.
function tickLabel(text, width) {
  if (text.length <= width) return escaped(text);
  const breaks = [" ", ",", "["].map((sign) => text.lastIndexOf(sign, width - 1) + 1);
  const cut = Math.max(...breaks) > width / 4 ? Math.max(...breaks) : width;
  const rest = text.slice(cut);
  const end = rest.length > width ? `…${rest.slice(1 - width)}` : rest;
  return `${escaped(text.slice(0, cut).trimEnd())}<br>${escaped(end)}`;
}

function paramsText(params) {
  return params.map(([name, value]) => `${name}=${value}`).join(" ");
}

function caseName(line) {
  return `${line.operation} ${paramsText(line.params)}`.trim();
}

// Axes

function withUnit(value, unit) {
  const prefixes =
    unit === "s"
      ? [[1, ""], [1e-3, "m"], [1e-6, "µ"], [1e-9, "n"]]
      : /^(B|B\/s|FLOP\/s)$/.test(unit)
        ? [[1e15, "P"], [1e12, "T"], [1e9, "G"], [1e6, "M"], [1e3, "k"], [1, ""]]
        : [[1, ""]];
  const [size, prefix] = prefixes.find(([size]) => value >= size * 0.999) ?? prefixes.at(-1);
  const number = (value / size).toLocaleString("en", { maximumSignificantDigits: 4 });
  return value ? escaped(`${number} ${prefix}${unit}`.trim()) : "0";
}

function linearTicks(low, high, most) {
  const rough = (high - low || 1) / most;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => power * multiple >= rough * 0.999);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
}

function logTicks(low, high, most) {
  const first = Math.floor(Math.log10(low));
  const powers = Array.from({ length: Math.log10(high) - first + 1 }, (_, n) => 10 ** (first + n));
  const [fine, coarse] = [[1, 2, 5], [1]].map((multiples) =>
    powers
      .flatMap((power) => multiples.map((multiple) => power * multiple))
      .filter((tick) => low <= tick && tick <= high),
  );
  if (fine.length < 3) return linearTicks(low, high, most);
  return fine.length <= most + 1 ? fine : thinned(coarse, most + 1);
}

function thinned(items, most) {
  return items.filter((_, index) => index % Math.ceil(items.length / most) === 0);
}

function spansWidely(values) {
  const least = Math.min(...values.filter((value) => value !== 0));
  return least > 0 && Math.max(...values) > WIDE_SPAN * least;
}

function valueAxis(values, unit, log, mostTicks) {
  const shown = log ? values.filter((value) => value > 0) : [0, ...values];
  const [least, most] = shown.length ? [Math.min(...shown), Math.max(...shown)] : [1, 1];
  const slack = log ? Math.max((most / least) ** 0.05, 1.1) : 1.06;
  const ends = [log ? least / slack : least * slack, most * slack];
  const tickvals = (log ? logTicks : linearTicks)(...ends, mostTicks);
  return {
    type: log ? "log" : "linear",
    range: log ? ends.map(Math.log10) : ends,
    tickvals,
    ticktext: tickvals.map((tick) => withUnit(tick, unit)),
    tickangle: 0,
    zeroline: !log,
    zerolinecolor: colour("border"),
  };
}

function rowAxis(chart, labels) {
  const width = Math.min(Math.floor(chart.clientWidth / 17), 52);
  return {
    range: [labels.length - 0.5, -0.5],
    tickvals: labels.map((_, row) => row),
    ticktext: labels.map((label) => tickLabel(label, width)),
    ticklabelstandoff: 6,
    showgrid: false,
  };
}

// Shades every other step of an axis.
function stripes(steps, along = "y", across = "x") {
  return Array.from({ length: Math.ceil(steps / 2) }, (_, n) => ({
    type: "rect",
    layer: "below",
    [`${across}ref`]: "paper",
    [`${across}0`]: 0,
    [`${across}1`]: 1,
    [`${along}0`]: 2 * n - 0.5,
    [`${along}1`]: 2 * n + 0.5,
    fillcolor: colour("muted"),
    opacity: 0.07,
    line: { width: 0 },
  }));
}

function plot(chart, traces, { xaxis, yaxis, ...layout }) {
  // With fixed ranges, a finger on the chart scrolls the page.
  const axis = { automargin: true, fixedrange: true, zeroline: false, gridcolor: colour("grid") };
  Plotly.react(
    chart,
    traces.map((trace) => ({ hoverinfo: "text", ...trace })),
    {
      width: chart.clientWidth,
      margin: { l: 8, r: 28, t: 8, b: 8 },
      font: { family: colour("sans"), size: 12, color: colour("text") },
      paper_bgcolor: colour("background"),
      plot_bgcolor: colour("background"),
      hovermode: "closest",
      hoverlabel: { bgcolor: colour("surface"), font: { color: colour("text") }, align: "left" },
      showlegend: false,
      dragmode: false,
      xaxis: { ...axis, ...xaxis },
      yaxis: { ...axis, ...yaxis },
      ...layout,
    },
    { displayModeBar: false },
  );
}

// Controls

// Fills a menu, and gives the chosen item. The choice stays while it is on offer.
function choose(menu, items, nameOf = String, preferred = 0) {
  const names = items.map(nameOf);
  const offered = [...menu.options].map((option) => option.value);
  if (JSON.stringify(names) !== JSON.stringify(offered)) {
    const kept = menu.dataset.touched ? names.indexOf(menu.value) : -1;
    menu.replaceChildren();
    for (const name of names) menu.add(new Option(name, name));
    menu.selectedIndex = kept < 0 ? preferred : kept;
  }
  menu.closest("label").hidden = names.length === 0 || (names.length === 1 && !names[0]);
  menu.disabled = names.length < 2;
  return items[menu.selectedIndex];
}

// Until the reader ticks it, the scale follows the data.
function wantsLog(box, values) {
  if (!box.dataset.touched) box.checked = spansWidely(values);
  return box.checked;
}

function look(number, dash = 0) {
  const [symbol, outline] = MARKS[number % MARKS.length];
  const color = colour(`series-${(number % COLOURS) + 1}`);
  const size = symbol.startsWith("triangle") ? 13 : 10;
  return { color, marker: { color, symbol, size }, outline, dash: DASHES[dash] };
}

// Plotly's own legend cannot wrap on a phone, or take the keyboard's focus.
function drawLegend(list, series, hidden, redraw) {
  const items = series.map(({ name, color, outline, dash, hasLine }, index) => {
    const item = document.createElement("li");
    const half = hasLine ? 18 : 7;
    const stroke = `<path d="M-18 0H18" stroke="${color}" stroke-width="2"
      stroke-dasharray="${dash[1]}"/>`;
    item.innerHTML = `<button type="button" aria-pressed="${!hidden.has(name)}">
      <svg width="${2 * half}" height="14" viewBox="${-half} -7 ${2 * half} 14" aria-hidden="true">
      ${hasLine ? stroke : ""}<path d="${outline}" fill="${color}"/></svg></button>`;
    item.firstChild.append(name);
    item.firstChild.addEventListener("click", () => {
      if (!hidden.delete(name)) hidden.add(name);
      redraw();
      list.children[index].firstChild.focus();
    });
    return item;
  });
  list.replaceChildren(...items);
}

// `draw` gets the figure's parts, and `visible`, which draws the legend and drops what it hides.
function interactive(figure, draw) {
  const hidden = new Set();
  const fields = [...figure.querySelectorAll("[name]")].map((field) => [field.name, field]);
  const parts = {
    controls: Object.fromEntries(fields),
    chart: figure.querySelector(".chart"),
    caption: figure.querySelector("figcaption"),
    visible(series) {
      drawLegend(figure.querySelector(".legend"), series, hidden, redraw);
      return series.filter(({ name }) => !hidden.has(name));
    },
  };
  function redraw() {
    draw(parts);
  }
  figure.hidden = false;
  figure.addEventListener("change", ({ target }) => {
    target.dataset.touched = "yes";
    redraw();
  });
  return redraw;
}

function numbersOf(series) {
  return series.flatMap(({ values }) => values).filter((value) => value !== null);
}

function seriesOf(measure, column, lines) {
  const name = measure.places[column];
  return {
    name,
    values: lines.map((line) => line.values[column]),
    hovertext: lines.map((line) => {
      const reading = escaped(`${line.texts[column]} on ${name}`);
      return `<b>${reading}</b><br>${tickLabel(caseName(line), 48)}`;
    }),
  };
}

function notDrawn(measure, lines, log) {
  const gaps = lines.flatMap((line) =>
    line.values.flatMap((value, column) =>
      (value === null || (log && value <= 0)) && line.texts[column] !== "-"
        ? [`${caseName(line)} on ${measure.places[column]} (${line.texts[column]})`]
        : [],
    ),
  );
  const rest = gaps.length > 3 ? ` and ${gaps.length - 3} more` : "";
  return gaps.length ? `Not drawn: ${gaps.slice(0, 3).join("; ")}${rest}.` : "";
}

// Charts

function drawSideBySide({ controls, chart, caption, visible }) {
  const measure = choose(controls.measure, measures, (one) => one.title, firstOverview());
  const operations = grouped(measure.lines, (line) => line.operation);
  const choices = operations.size > 1 && !measure.isAverage ? [...operations] : [];
  const all = [choices.length ? "All" : "", measure.lines];
  const tooMany = measure.lines.length > MOST_ROWS && choices.length < measure.lines.length;
  const preferred = tooMany && choices.length ? 1 : 0;
  const [, chosen] = choose(controls.operation, [all, ...choices], ([name]) => name, preferred);
  const lines = chosen.slice(0, MOST_ROWS);
  const series = visible(
    measure.places
      .map((_, column) => seriesOf(measure, column, lines))
      .map((one) => ({ ...one, ...look(PLACES.indexOf(one.name)) }))
      .filter((one) => numbersOf([one]).length),
  );
  const values = numbersOf(series);
  const log = wantsLog(controls.log, values);
  const oneOperation = chosen !== measure.lines;
  const labels = lines.map((line) => (oneOperation && paramsText(line.params)) || caseName(line));

  // The length of a bar means nothing on a log scale, so that gets marks.
  const traces = series.map(({ name, values, hovertext, color, marker }, index) => {
    const shift = log ? (index - (series.length - 1) / 2) * Math.min(0.1, 0.5 / series.length) : 0;
    const points = { name, hovertext, x: values, y: lines.map((_, row) => row + shift) };
    return log
      ? { ...points, type: "scatter", mode: "markers", marker }
      : { ...points, type: "bar", orientation: "h", marker: { color } };
  });
  const rowHeight = Math.max(32, series.length * (log ? 5 : 11) + 10);
  plot(chart, traces, {
    height: lines.length * rowHeight + 44,
    xaxis: { ...valueAxis(values, measure.unit, log, chart.clientWidth / 140), side: "top" },
    yaxis: rowAxis(chart, labels),
    shapes: stripes(lines.length),
    barmode: "group",
  });
  const cut = chosen.length > lines.length;
  const count = cut ? `The first ${lines.length} of ${chosen.length} rows. ` : "";
  caption.textContent = count + notDrawn(measure, lines, log);
}

// Averages hide more than they show where they are few, or of one backend with few cases.
function firstOverview() {
  const [first, second] = measures;
  if (!first.isAverage) return 0;
  const fewCases = first.places.length === 1 && second.lines.length <= MOST_ROWS;
  return first.lines.length < 3 || fewCases ? 1 : 0;
}

// Each parameter of an operation that varies while the others stay, with those runs of cases.
function sweepsOf(lines) {
  const hasValue = (line) => line.values.some((value) => value !== null);
  const names = distinct(lines.flatMap((line) => line.params.map(([name]) => name)));
  const sweeps = names.map((name) => {
    const points = lines
      .map((line) => ({ ...line, at: line.params.find(([one]) => one === name)?.[1] }))
      .filter(({ at }) => at !== undefined);
    const held = ({ params }) => paramsText(params.filter(([one]) => one !== name));
    const runs = [...grouped(points, held)].filter(([, run]) => run.filter(hasValue).length > 1);
    const isNumeric = points.every(({ at }) => /^-?\d[\d.e+-]*$/.test(at) && isFinite(at));
    const steps = runs.reduce((most, [, run]) => Math.max(most, run.length), 0);
    return { name, runs, isNumeric, interest: steps + (isNumeric ? MOST_POINTS : 0) };
  });
  return sweeps.filter(({ runs }) => runs.length).sort((a, b) => b.interest - a.interest);
}

function sweptOperations(measure) {
  return [...grouped(measure.lines, (line) => line.operation)]
    .map(([name, lines]) => ({ name, sweeps: sweepsOf(lines) }))
    .filter(({ sweeps }) => sweeps.length);
}

function parameterAxis(chart, sweep, steps) {
  const title = { text: escaped(sweep.name), standoff: 8 };
  if (!sweep.isNumeric) {
    const width = Math.floor((chart.clientWidth - 90) / steps.length / 7);
    return {
      title,
      range: [-0.5, steps.length - 0.5],
      tickvals: steps.map((_, step) => step),
      ticktext: steps.map((step) => tickLabel(step, width < 10 ? 24 : width)),
      tickangle: width < 10 ? "auto" : 0,
      showgrid: false,
    };
  }
  const numbers = steps.map(Number).sort((a, b) => a - b);
  // Sizes that double are evenly spaced on a log scale.
  const middle = numbers[Math.floor((numbers.length - 1) / 2)];
  const log = numbers[0] > 0 && numbers.at(-1) >= 8 * numbers[0] && middle < numbers.at(-1) / 3;
  const tickvals = thinned(numbers, Math.floor(chart.clientWidth / 70));
  const digits = { maximumSignificantDigits: 12 };
  const ticktext = tickvals.map((tick) => tick.toLocaleString("en", digits));
  return { title, type: log ? "log" : "linear", tickvals, ticktext };
}

function drawAgainstParameter(swept, { controls, chart, caption, visible }) {
  const { measure, operations } = choose(controls.measure, swept, (one) => one.measure.title);
  const interests = operations.map(({ sweeps }) => sweeps[0].interest);
  const best = interests.indexOf(Math.max(...interests));
  const { sweeps } = choose(controls.operation, operations, (one) => one.name, best);
  const sweep = choose(controls.parameter, sweeps, (one) => one.name);
  const onePlace = measure.places.length === 1;
  const together = onePlace ? COLOURS : sweep.isNumeric ? DASHES.length : 1;
  const choices = sweep.runs.map((run) => [run[0], [run]]);
  if (choices.length > 1 && choices.length <= together) choices.unshift(["All", sweep.runs]);
  const [, first] = choices[0];
  const crowded = first.length > 1 && first.length * measure.places.length > COLOURS;
  const [, runs] = choose(controls.held, choices, ([name]) => name, crowded ? 1 : 0);

  const allSteps = distinct(runs.flatMap(([, run]) => run.map(({ at }) => at)));
  const steps = sweep.isNumeric
    ? thinned(allSteps.sort((a, b) => a - b), MOST_POINTS)
    : allSteps.slice(0, MOST_CATEGORIES);
  const position = ({ at }) => (sweep.isNumeric ? Number(at) : steps.indexOf(at));
  const series = visible(
    runs
      .flatMap(([held, run], number) => {
        const points = run.filter(({ at }) => steps.includes(at));
        points.sort((a, b) => position(a) - position(b));
        return measure.places.map((place, column) => ({
          ...seriesOf(measure, column, points),
          ...(onePlace && runs.length > 1 ? look(number) : look(PLACES.indexOf(place), number)),
          name: runs.length > 1 ? `${place}, ${held}` : place,
          x: points.map(position),
          hasLine: sweep.isNumeric,
        }));
      })
      .filter((one) => numbersOf([one]).length),
  );
  const values = numbersOf(series);
  const log = wantsLog(controls.log, values);
  const traces = series.map(({ name, x, values, hovertext, color, marker, dash }, index) => {
    const points = { name, x, y: values, hovertext };
    const marks = { ...points, type: "scatter", marker };
    const shift = (index - (series.length - 1) / 2) * Math.min(0.08, 0.6 / series.length);
    if (sweep.isNumeric) return { ...marks, mode: "lines+markers", line: { color, dash: dash[0] } };
    if (log) return { ...marks, mode: "markers", x: x.map((step) => step + shift) };
    return { ...points, type: "bar", marker: { color } };
  });
  plot(chart, traces, {
    height: 380,
    xaxis: parameterAxis(chart, sweep, steps),
    yaxis: { ...valueAxis(values, measure.unit, log, 7), ticklabelstandoff: 6 },
    shapes: sweep.isNumeric ? [] : stripes(steps.length, "x", "y"),
    barmode: "group",
  });
  const cut = steps.length < allSteps.length;
  const count = cut ? `${steps.length} of ${allSteps.length} values. ` : "";
  caption.textContent = count + notDrawn(measure, runs.flatMap(([, run]) => run), log);
}

function drawChanges() {
  const chart = document.getElementById("changes");
  const looks = {
    slower: ["bad", "triangle-right"],
    faster: ["good", "triangle-left"],
    unclear: ["warning", "circle-open"],
  };
  const percent = (ratio) => (ratio - 1) * 100;
  const rows = changes.map((change, row) => ({ ...change, row }));
  const traces = [...grouped(rows, ({ verdict }) => verdict)].map(([verdict, group]) => {
    const [name, symbol] = looks[verdict] ?? ["muted", "circle"];
    const reach = (end) => group.map((one) => 100 * Math.abs(one.interval[end] - one.ratio));
    const color = colour(name);
    return {
      type: "scatter",
      mode: "markers",
      name: verdict,
      x: group.map(({ ratio }) => percent(ratio)),
      y: group.map(({ row }) => row),
      hovertext: group.map((one) => `<b>${escaped(one.text)}</b><br>${tickLabel(one.label, 48)}`),
      marker: { color, symbol, size: 10 },
      error_x: { array: reach(1), arrayminus: reach(0), color, thickness: 1.5, width: 3 },
    };
  });
  plot(chart, traces, {
    height: rows.length * 32 + 44,
    xaxis: {
      side: "top",
      tickformat: "+,~r",
      ticksuffix: "%",
      tickangle: 0,
      rangemode: "tozero",
      zeroline: true,
      zerolinecolor: colour("muted"),
    },
    yaxis: rowAxis(chart, rows.map(({ label }) => label)),
    shapes: stripes(rows.length),
  });
}

const redraws = changes.length ? [drawChanges] : [];
if (measures.length) {
  redraws.push(interactive(document.getElementById("side-by-side"), drawSideBySide));
}
const swept = measures
  .map((measure) => ({ measure, operations: sweptOperations(measure) }))
  .filter(({ operations }) => operations.length);
if (swept.length) {
  const figure = document.getElementById("against-parameter");
  redraws.push(interactive(figure, (parts) => drawAgainstParameter(swept, parts)));
}

function redrawAll() {
  for (const redraw of redraws) redraw();
}

redrawAll();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redrawAll);
// A phone also resizes when its address bar hides, which leaves the width alone.
let drawnWidth = document.body.clientWidth;
addEventListener("resize", () => {
  if (drawnWidth !== document.body.clientWidth) redrawAll();
  drawnWidth = document.body.clientWidth;
});
