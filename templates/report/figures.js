// What the charts of a sweep's tables share: menus, a legend, and series from the tables' cells.

const WIDE_SPAN = 30;

// A figure's menus are drawn anew with it, and keep their choices in the state.
class Figure {
  constructor(id) {
    this.id = id;
    this.node = byId(id);
    this.chart = this.node.querySelector(".chart");
    this.hiddenSeries = new Set();
    this.node.addEventListener("change", ({ target }) => {
      const value = target.type === "checkbox" ? `${target.checked}` : target.value;
      setState({ [this.stateKey(target.name)]: value });
    });
  }

  // The figures show one measure, so that they agree.
  stateKey(name) {
    return name === "measure" ? name : `${this.id}.${name}`;
  }

  // Fills a menu with items that have a `title` and perhaps a `key`, and gives the chosen one.
  choose(name, items, preferred = items[0]) {
    const keyOf = (item) => item.key ?? item.title;
    const chosen = items.find((one) => keyOf(one) === state.get(this.stateKey(name))) ?? preferred;
    const menu = this.node.querySelector(`[name=${name}]`);
    const options = items.map((item) => element("option", { value: keyOf(item) }, item.title));
    setChildren(menu, options).selectedIndex = items.indexOf(chosen);
    menu.closest("label").hidden = !items.some((item) => item.title);
    menu.disabled = items.length < 2;
    return chosen;
  }

  // Until the reader ticks the box, the scale follows the data.
  wantsLog(series) {
    const [least, most] = extremes(numbersOf(series).filter((value) => value !== 0));
    const chosen = state.get(this.stateKey("log"));
    const box = this.node.querySelector("[name=log]");
    box.checked = chosen ? chosen === "true" : least > 0 && most > WIDE_SPAN * least;
    return box.checked;
  }

  // Draws the legend, and gives the series that have a number and that it does not hide.
  visible(series) {
    const drawn = series.filter((one) => numbersOf([one]).length);
    const legend = this.node.querySelector(".legend");
    const items = drawn.map((one, index) => {
      const click = () => {
        if (!this.hiddenSeries.delete(one.name)) this.hiddenSeries.add(one.name);
        showState();
        legend.children[index].firstChild.focus();
      };
      const isShown = `${!this.hiddenSeries.has(one.name)}`;
      const attributes = { type: "button", "aria-pressed": isShown, click };
      return element("li", {}, element("button", attributes, seriesKey(one), one.name));
    });
    setChildren(legend, items);
    return drawn.filter(({ name }) => !this.hiddenSeries.has(name));
  }

  caption(...parts) {
    setCaption(this.node, parts);
  }
}

function setCaption(figure, parts) {
  const spaced = parts.filter(Boolean).map((part) => [part, " "]);
  setChildren(figure.querySelector("figcaption"), spaced);
}

const nameOf = (row) => row.cells[0].textContent.replace(/\s+/g, " ").trim();

// A tap on a chart's row asks for its values, so the name there is no link.
function copyOfName(row) {
  const copy = row.cells[0].cloneNode(true);
  for (const link of copy.querySelectorAll("a")) link.replaceWith(...link.childNodes);
  return [...copy.childNodes];
}

const placesOf = (table) => table.headings.filter((heading) => heading.matches(".place"));
const numbersOf = (series) => series.flatMap(({ cells }) => cells.map(numberIn)).filter(isFinite);
const isDrawable = (value, isLog) => isFinite(value) && (!isLog || value > 0);

// A series for each place. A place looks the same in every chart.
function seriesOf(table, rows) {
  const names = distinct(measures.flatMap(placesOf).map((heading) => heading.dataset.name));
  return placesOf(table).map(({ dataset: { name }, cellIndex }) => ({
    name,
    cells: rows.map((row) => row.cells[cellIndex]),
    ...seriesLook(names.indexOf(name)),
  }));
}

// A linear axis includes 0, so that the lengths of bars compare.
function axisFor(series, unit, isLog, mostTicks) {
  const values = numbersOf(series).filter((value) => isDrawable(value, isLog));
  const [least, most] = extremes(values.some(Boolean) ? values : [1]);
  const slack = isLog ? Math.max((most / least) ** 0.05, 1.1) : 1.06;
  const ends = isLog
    ? [least / slack, most * slack]
    : [Math.min(least * slack, 0), Math.max(most * slack, 0)];
  return valueAxis(...ends, isLog, unit, mostTicks);
}

function gapsIn(table, rows, isLog) {
  const gaps = rows.flatMap((row) =>
    placesOf(table)
      .map((heading) => [heading.dataset.name, row.cells[heading.cellIndex]])
      .filter(([, cell]) => !isDrawable(numberIn(cell), isLog) && cell.textContent !== "-")
      .map(([place, cell]) => `${nameOf(row)} on ${place} (${cell.textContent})`),
  );
  return notDrawn(gaps);
}

function notDrawn(gaps) {
  const rest = gaps.length > 3 ? ` and ${gaps.length - 3} more` : "";
  return gaps.length > 0 && `Not drawn: ${gaps.slice(0, 3).join("; ")}${rest}.`;
}
