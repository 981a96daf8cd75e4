// Filters and sorts the tables, and shows a long one a part at a time. The charts draw a table's
// `matching` rows, with the numbers in their cells, so the two cannot disagree.

const ROWS_ADDED = 1000;
const numberIn = (cell) => Number(cell.dataset.value);

class Table {
  constructor(listing) {
    const { key, title, unit, firstRows } = listing.dataset;
    Object.assign(this, { listing, key, title, unit, room: Number(firstRows) });
    this.body = listing.querySelector("tbody");
    this.headings = [...listing.querySelectorAll("thead th")];
    this.rows = [...this.body.rows];
    this.matching = this.rows;
    for (const heading of this.headings) {
      const click = () => this.sortBy(heading);
      const attributes = { type: "button", class: "sort", title: "Sort by this column", click };
      heading.append(element("button", attributes, [...heading.childNodes]));
    }
    listing.querySelector(".listing-foot button").addEventListener("click", () => {
      this.room += ROWS_ADDED;
      this.show();
    });
  }

  // The number of the column, counted from 1. It is negative for a descending sort.
  get sort() {
    const sort = Number(state.get(`sort.${this.key}`));
    return this.headings[Math.abs(sort) - 1] ? sort : 0;
  }

  // Ascending, then descending, then as it came. The charts turn to the table that was sorted.
  sortBy(heading) {
    const column = heading.cellIndex + 1;
    const next = this.sort === column ? -column : this.sort === -column ? "" : column;
    const charted = this.key === "verdicts" ? {} : { measure: this.key };
    const top = heading.getBoundingClientRect().top;
    setState({ [`sort.${this.key}`]: `${next}`, ...charted });
    // A chart above it may have changed its height.
    scrollBy(0, heading.getBoundingClientRect().top - top);
  }

  update(terms) {
    const { sort } = this;
    const wanted = JSON.stringify([sort, terms.map(({ word }) => word)]);
    if (wanted === this.shown) return;
    this.shown = wanted;
    this.matching = this.rows.filter((row) =>
      terms.every(({ pattern }) => pattern.test(row.dataset.words)),
    );
    const sorted = this.headings[Math.abs(sort) - 1];
    for (const heading of this.headings) {
      heading.ariaSort = heading !== sorted ? null : sort > 0 ? "ascending" : "descending";
    }
    if (sorted) this.matching.sort(this.comparer(sorted, Math.sign(sort)));
    this.show();
  }

  // Cells without a number come last, and each unit stays together, whichever the direction.
  comparer(heading, sign) {
    const units = distinct(this.rows.map((row) => row.cells[heading.cellIndex].dataset.unit));
    return (first, second) => {
      const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
      if (!heading.matches(".number")) return sign * inNaturalOrder(a.textContent, b.textContent);
      const [x, y] = [a, b].map(numberIn);
      const byUnit = units.indexOf(a.dataset.unit) - units.indexOf(b.dataset.unit);
      return isNaN(x) - isNaN(y) || byUnit || sign * (x - y) || 0;
    };
  }

  show() {
    const rows = this.matching.slice(0, this.room);
    for (const row of rows) row.hidden = false;
    if (this.key === "verdicts") joinMeasures(rows);
    setChildren(this.body, rows);
    const [shown, found, all] = [rows, this.matching, this.rows].map((list) =>
      WHOLE_NUMBER.format(list.length),
    );
    const foot = this.listing.querySelector(".listing-foot");
    foot.hidden = shown === all;
    foot.querySelector("button").hidden = shown === found;
    foot.firstElementChild.textContent = !rows.length
      ? "No row matches the filter."
      : `Showing ${shown} of ${shown === found || found === all ? all : `${found} matching`} rows.`;
    const tally = this.listing.closest("details")?.querySelector("summary span");
    const cases = counted(this.rows.length, "case");
    if (tally) tally.textContent = found === all ? cases : `${found} of ${cases}`;
  }
}

// A measure that follows one of its own case drops the case's name. If it has no evidence, it
// leaves that cell to the evidence above, which would otherwise push the measures apart.
function joinMeasures(rows) {
  let above = null;
  rows.forEach((row, index) => {
    const continues = row.dataset.case === rows[index - 1]?.dataset.case;
    const evidence = row.lastElementChild;
    row.classList.toggle("continues", continues);
    evidence.rowSpan = 1;
    evidence.hidden = continues && !evidence.textContent;
    if (evidence.hidden) above.rowSpan += 1;
    else above = evidence;
  });
}
