// Brings the tables, and then the charts, in line with the state.

const filterField = byId("filter");
const tables = [...document.querySelectorAll(".listing")].map((listing) => new Table(listing));
const searchable = tables.flatMap(({ rows }) => rows.map((row) => row.dataset.words));
const verdicts = tables.find(({ key }) => key === "verdicts");
// The tables of a sweep that have something to draw.
const measures = tables.filter((one) => one !== verdicts && "charted" in one.listing.dataset);
const figures = byId("charts") && ["side-by-side", "against-parameter"].map((id) => new Figure(id));

function showState() {
  const query = state.get("q") ?? "";
  if (filterField.value !== query) filterField.value = query;
  const terms = searchTerms(query, searchable);
  for (const table of tables) table.update(terms);
  if (verdicts) drawChanges(byId("changes"), verdicts);
  if (figures) {
    drawSideBySide(figures[0]);
    drawAgainstParameter(figures[1]);
  }
}

filterField.addEventListener("input", () => setState({ q: filterField.value }));
whenWidthChanges(showState);
showState();
