// Shows the page that the address names, and keeps the reader's place.
//
// A page is a function of the state. It gives a heading, a subheading, a status line, content, and
// perhaps `draw`, for charts, which need to be on the screen first.

const PAGES = { changes: changesPage, cases: casesPage, backends: backendsPage, case: casePage };
const SITE_TITLE = document.title;
let newestRequest = 0;

function viewOf(state) {
  if (state.case) return "case";
  return ["cases", "backends"].includes(state.view) ? state.view : "changes";
}

// Calls `placeReader` once the new content is there, unless a later request overtakes this one.
async function render(placeReader) {
  const request = ++newestRequest;
  const state = Address.read();
  const view = viewOf(state);
  const content = byId("content");
  content.ariaBusy = "true";
  if (view === "case" && !loadedScripts.size) setChildren(byId("status"), "Loading the chart…");
  const page = await PAGES[view](state);
  if (request !== newestRequest) return;

  document.title = `${page.heading} · ${SITE_TITLE}`;
  showNavigation(view);
  showFilters(view, state);
  byId("caveats")?.toggleAttribute("hidden", view !== "changes");
  setChildren(byId("heading"), breakable(page.heading));
  for (const part of ["subheading", "status", "content"]) setChildren(byId(part), page[part]);
  page.draw?.();
  placeReader();
  content.ariaBusy = "false";
}

function showNavigation(view) {
  for (const name of ["changes", "cases", "backends"]) {
    const link = byId(`to-${name}`);
    link.href = Address.ofList(name);
    link.ariaCurrent = name === view ? "page" : null;
  }
  byId("to-backends").hidden =
    view !== "backends" && allTimelines.every((one) => sameTarget(one, allTimelines[0]));
}

const focusStops = () => [...byId("content").querySelectorAll("a, button, select, [tabindex]")];
const currentPlace = () => ({
  scroll: scrollY,
  stop: focusStops().indexOf(document.activeElement),
});

function returnTo({ scroll, stop }) {
  focusStops()[stop]?.focus({ preventScroll: true });
  scrollTo(0, scroll);
}

// After a control was used. A "Show more" button hands its place to the first new row.
function renderInPlace() {
  const place = currentPlace();
  const { id, className } = document.activeElement;
  return render(() => {
    returnTo(place);
    if (id && className !== "more") byId(id)?.focus({ preventScroll: true });
  });
}

// After a link, or the back or forward button.
function renderArrival() {
  const place = history.state;
  return render(() => {
    if (place) return returnTo(place);
    byId("heading").focus({ preventScroll: true });
    scrollTo(0, 0);
  });
}

history.scrollRestoration = "manual";
addEventListener("hashchange", renderArrival);
addEventListener("statechange", renderInPlace);
whenWidthChanges(() => Address.read().case && renderInPlace());
addEventListener("click", ({ target }) => {
  if (target.closest("a")) history.replaceState(currentPlace(), "");
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input")) return;
  event.preventDefault();
  if (!filterForm.hidden) return filterForm.elements.q.select();
  history.pushState(null, "", Address.ofList("cases"));
  render(() => filterForm.elements.q.select());
});
render(() => history.state && returnTo(history.state));
