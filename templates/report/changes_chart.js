// The verdicts as a chart: each change with its interval, with the table's filter and order.

const LEFT = "M-5.5 0L4.5 6V-6Z";

function drawChanges(figure, table) {
  const changes = table.matching.map(changeIn).filter(({ text }) => text);
  const isDrawn = ({ ratio }) => isDrawable(ratio, true);
  const [shown, offer] = firstRows(figure.id, changes.filter(isDrawn));
  figure.hidden = !shown.length;
  const chart = figure.querySelector(".chart");
  if (!shown.length) return setChildren(chart);
  const drawnRows = new Set(shown.map(({ row }) => row));
  const rows = shown.map(({ row, ratio, low, high, text, tone, hasMoved, lines }) => ({
    continues: row.matches(".continues") && drawnRows.has(row.previousElementSibling),
    label: [copyOfName(row), " ", element("span", { class: `amount ${tone}` }, text)],
    lines,
    marks: (at) =>
      svgElement(
        "g",
        { class: tone },
        svgElement("line", { class: "line", x1: `${at(low)}%`, x2: `${at(high)}%` }),
        markAt(!hasMoved ? CIRCLE : ratio > 1 ? RIGHT : LEFT, at(ratio)),
      ),
  }));
  const ends = extremes([1, ...shown.flatMap(({ low, high }) => [low, high])]);
  drawRows(chart, rows, { axisWith: (most) => ratioAxis(...ends, most), origin: 1 });
  const gaps = changes.filter((one) => !isDrawn(one));
  setCaption(figure, [offer, notDrawn(gaps.map(({ row, text }) => `${nameOf(row)} (${text})`))]);
}

function changeIn(row) {
  const [, verdict, change, interval, base, head] = row.cells;
  const ratio = numberIn(change);
  const [low, high] = [interval.dataset.value, interval.dataset.high]
    .map(Number)
    .map((end) => (isDrawable(end, true) ? end : ratio));
  const text = change.textContent && `${change.textContent} ${verdict.textContent}`;
  const tone = verdict.dataset.tone;
  const lines = [
    text,
    nameOf(row),
    `${base.textContent} → ${head.textContent}`,
    interval.textContent && `95% interval ${interval.textContent}`,
  ];
  return { row, ratio, low, high, text, tone, hasMoved: ["bad", "good"].includes(tone), lines };
}

// Its ticks read as the table's changes do: in percent, and from 10x upwards in multiples.
function ratioAxis(least, most, mostTicks) {
  const slack = Math.max((most / least) ** 0.04, 1.002);
  const [low, high] = [least / slack, most * slack];
  const isLog = high / low > 10;
  const percents = linearTicks(100 * (low - 1), 100 * (high - 1), mostTicks);
  const values = isLog
    ? ticksAroundOne(logTicks(low, high, Infinity), logTicks(low, high, mostTicks).length)
    : percents.map((percent) => 1 + percent / 100);
  const label = (ratio) => {
    const percent = tickNumber(Number((100 * (ratio - 1)).toPrecision(7)));
    return ratio >= 10 ? `${tickNumber(ratio)}x` : `${ratio > 1 ? "+" : ""}${percent}%`;
  };
  const ticks = values.map((value) => ({ value, lines: [label(value)] }));
  return { ...axisBetween(low, high, isLog, ticks), title: isLog ? "log scale" : "" };
}

// Thins the ticks so that the one for no change stays. Every third is a power of ten.
function ticksAroundOne(ticks, most) {
  const step = ticks.length <= most ? 1 : 3 * Math.ceil(ticks.length / most / 3);
  return ticks.filter((_, index) => (index - ticks.indexOf(1)) % step === 0);
}
