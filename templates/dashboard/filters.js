// The search box and the menus above the lists.

const filterForm = byId("filters");
const filterFields = [...filterForm.elements];
const sortedNames = (field) =>
  distinct(allTimelines.map((one) => one[field]))
    .filter(Boolean)
    .sort(inNaturalOrder);
const FILTER_CHOICES = {
  backend: ["All", sortedNames("backend"), String],
  runner: ["All", sortedNames("runner"), runnerLabel],
  metric: ["time", sortedNames("metric"), String],
};

function showFilters(view, state) {
  filterForm.hidden = view === "case";
  for (const field of filterFields) {
    const chosen = state[field.name] ?? "";
    const label = field.closest("label");
    label.hidden = !(label.dataset.views ?? view).split(" ").includes(view);
    if (field.name in FILTER_CHOICES) {
      const [unset, names, labelOf] = FILTER_CHOICES[field.name];
      setOptions(field, [["", unset], ...names.map((name) => [name, labelOf(name)])], chosen);
      label.hidden ||= !chosen && names.length < (field.name === "metric" ? 1 : 2);
    } else if (field.value !== chosen) {
      field.value = chosen;
    }
  }
}

function matchesMenus({ backend, runner }, state) {
  return (state.backend || backend) === backend && (state.runner || runner) === runner;
}

function matchingMeasures(state, search) {
  const isChosen = state.metric ? (one) => one.metric === state.metric : isMainMeasure;
  return allTimelines.filter(
    (one) => isChosen(one) && matchesMenus(one, state) && search.findsTimeline(one),
  );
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
