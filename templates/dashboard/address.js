// The page's state lives in the fragment of its address, which works on any host and from disk.
// `chart_url` in report/entries.py writes such addresses too.

const FILTER_NAMES = ["q", "backend", "runner", "show", "size", "metric", "sort"];

const Address = {
  read() {
    return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  },

  of(state) {
    const given = Object.entries(state).filter(([, value]) => value);
    return `#${new URLSearchParams(given)}`;
  },

  // A chart has a backend and a runner of its own, so it keeps the lists' filters under one key.
  filters() {
    const state = Address.read();
    const source = state.case ? Object.fromEntries(new URLSearchParams(state.filters)) : state;
    return Object.fromEntries(FILTER_NAMES.map((name) => [name, source[name]]));
  },

  ofList(view) {
    return Address.of({ view: view !== "changes" && view, ...Address.filters() });
  },

  ofChart(timeline, more = {}) {
    const filters = Address.of(Address.filters()).slice(1);
    return Address.of({ ...Address.chartState(timeline), ...more, filters });
  },

  // A metric whose unit was changed has a timeline for each unit.
  chartState({ case: { id }, backend, runner, metric, unit }) {
    return { case: id, backend, runner, metric, unit: metric && unit };
  },

  // Draws the new state. With `replace`, the back button passes over the old one.
  change(changes, { replace = false } = {}) {
    const address = Address.of({ ...Address.read(), ...changes });
    history[replace ? "replaceState" : "pushState"](null, "", address);
    dispatchEvent(new Event("statechange"));
  },

  // For what is on the screen already. Browsers refuse changes as frequent as a held key.
  noteSoon(changes) {
    const before = location.href;
    const address = Address.of({ ...Address.read(), ...changes });
    clearTimeout(Address.timer);
    Address.timer = setTimeout(() => {
      if (location.href === before) history.replaceState(history.state, "", address);
    }, 200);
  },
};
