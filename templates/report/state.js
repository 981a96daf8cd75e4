// The filter, the sorts and the charts' menus live in the fragment of the address, so that they
// survive a reload and can be sent as a link.

const readState = () => new Map(new URLSearchParams(location.hash.slice(1)));
let state = readState();

// An empty value removes its key.
function setState(changes) {
  state = new Map([...state, ...Object.entries(changes)].filter(([, value]) => value));
  showState();
  history.replaceState(null, "", `#${new URLSearchParams([...state])}`);
}

addEventListener("hashchange", () => {
  state = readState();
  showState();
});

// Following such a link would put the section's name in place of the state.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    if (![...state.values()].some(Boolean)) return;
    event.preventDefault();
    const section = byId(link.hash.slice(1));
    section.tabIndex = -1;
    section.focus({ preventScroll: true });
    section.scrollIntoView();
  });
}
