// The search box and the menus above the lists.

const filterForm = byId("filters");
const filterFields = [...filterForm.elements];
const sortedNames = (field) =>
  distinct(allTimelines.map((one) => one[field]))
    .filter(Boolean)
    .sort(inNaturalOrder);
const FILTER_CHOICES = {
  backend: ["All", sortedNames("backend")],
  runner: ["All", sortedNames("runner")],
  metric: ["time", sortedNames("metric")],
};

function showFilters(view, state) {
  filterForm.hidden = view === "case";
  filterForm.elements.q.placeholder = view === "changes" ? "Case, tag or commit" : "Case or tag";
  for (const field of filterFields) {
    const chosen = state[field.name] ?? "";
    const label = field.closest("label");
    label.hidden = !(label.dataset.views ?? view).split(" ").includes(view);
    if (field.name in FILTER_CHOICES) {
      const [unset, names] = FILTER_CHOICES[field.name];
      setOptions(field, [["", unset], ...names.map((name) => [name, name])], chosen);
      label.hidden ||= !chosen && names.length < (field.name === "metric" ? 1 : 2);
    } else if (field.value !== chosen) {
      field.value = chosen;
    }
  }
}

// Every word of the search must be in the timeline's names, or start `commit`.
function matchesFilters(timeline, state, commit = "") {
  const {
    backend,
    runner,
    metric,
    case: { id, tags },
  } = timeline;
  if ((state.backend || backend) !== backend || (state.runner || runner) !== runner) return false;
  const text = [id, backend, runner, metric, ...tags].join(" ").toLowerCase();
  const words = (state.q ?? "").toLowerCase().split(/\s+/);
  return words.every(
    (word) => text.includes(word) || (word.length >= 7 && commit.startsWith(word)),
  );
}

function matchingMeasures(state) {
  const isChosen = state.metric ? (one) => one.metric === state.metric : isMainMeasure;
  return allTimelines.filter((one) => isChosen(one) && matchesFilters(one, state));
}

// One search is one step for the back button, however many keys it took.
let typedAddress = null;

filterForm.addEventListener("input", ({ target }) => {
  const typing = target.name === "q";
  const replace = typing && typedAddress === location.href;
  Address.change({ [target.name]: target.value, rows: null }, { replace });
  typedAddress = typing ? location.href : null;
});
filterForm.addEventListener("focusout", () => {
  typedAddress = null;
});
filterForm.addEventListener("submit", (event) => event.preventDefault());
