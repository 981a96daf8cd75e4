// The page's state lives in the fragment of its address, which works on any host and from disk.
// report/dashboard/links.py writes such addresses too.

const Address = {
  read() {
    return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  },

  of(state) {
    const given = Object.entries(state).filter(([, value]) => value);
    return `#${new URLSearchParams(given)}`;
  },

  ofChart(timeline, more = {}) {
    return Address.of({ ...Address.chartState(timeline), ...more });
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
