// The small pieces that several pages show.

const secondLine = (...parts) => element("div", { class: "second muted" }, joined(parts));
const badge = (text, tone = "") => element("span", { class: `badge ${tone}` }, text);
const notice = (...children) => element("p", { class: "notice" }, children);

// A line wraps between these parts, where it can.
function joined(parts) {
  return parts
    .filter(Boolean)
    .map((part, index) => [index > 0 && " · ", element("span", { class: "part" }, part)]);
}

// A column is [heading, classes]. The first cell of each row is its heading.
function table(label, columns, rows) {
  const cell = (content, index) => {
    const classes = columns[index][1] ?? null;
    return element(index ? "td" : "th", { class: classes, scope: !index && "row" }, content);
  };
  const headings = columns.map(([heading, classes = null]) =>
    element("th", { scope: "col", class: classes }, heading),
  );
  return element(
    "div",
    { class: "scrolls" },
    element(
      "table",
      { "aria-label": label },
      element("thead", {}, element("tr", {}, headings)),
      element(
        "tbody",
        {},
        rows.map((cells) => element("tr", {}, cells.map(cell))),
      ),
    ),
  );
}

// Options are [value, text]. A value that came from the address and is not among them is added.
function setOptions(select, options, chosen) {
  const all = options.some(([value]) => value === chosen)
    ? options
    : [...options, [chosen, chosen]];
  setChildren(
    select,
    all.map(([value, text]) => element("option", { value }, text)),
  );
  select.value = chosen;
  return select;
}

function repositoryLink(path, text) {
  const code = element("code", {}, text);
  return overview.repository
    ? element("a", { href: `${overview.repository}/${path}` }, code)
    : code;
}

function commitLink(commit) {
  return repositoryLink(`commit/${encodeURIComponent(commit)}`, shortCommit(commit));
}

function rangeLink(range) {
  const path = `compare/${range.map(encodeURIComponent).join("...")}`;
  return repositoryLink(path, range.map(shortCommit).join(".."));
}

function rangeText(kind, range) {
  if (range[0] === range[1]) return ["between runs of ", commitLink(range[0])];
  return [kind === "drift" ? "drift over " : "within ", rangeLink(range)];
}

const titleCounts = new Map(
  groupedBy(overview.cases, (one) => one.title).map((same) => [same[0].title, same.length]),
);

// The file is left out where the title is enough.
function distinguishingFile(oneCase) {
  return titleCounts.get(oneCase.title) > 1 && oneCase.file;
}

function timelineCell(timeline, more) {
  return [
    element(
      "a",
      { class: "case", href: Address.ofChart(timeline, more) },
      breakable(timeline.case.title),
    ),
    secondLine(
      timeline.metric,
      targetName(timeline),
      timeline.stopped && badge("runner stopped", "warning"),
      distinguishingFile(timeline.case),
    ),
  ];
}

const runnerLabel = (name) => (runners.get(name).stopped ? `${name} (stopped)` : name);

function changeAmount(change) {
  return element(
    "span",
    { class: `amount ${changeTone(change)}` },
    element("span", { "aria-hidden": "true" }, `${changeSign(change)} `),
    changeText(change),
  );
}

function beforeAndAfter({ before, after, timeline }) {
  // Only times can differ in their unit.
  const old = quantity(before, ["s", "B"].includes(timeline.unit) ? timeline.unit : "");
  return `${old} → ${quantity(after, timeline.unit)}`;
}

function causeNote(cause, explanation) {
  return cause !== "commit" && [badge(`◆ ${OTHER_CAUSES[cause]}`, "warning"), " ", explanation];
}

// Why a timeline's value may not be today's.
function stateNote(timeline) {
  if (!timeline.isCurrent) {
    const day = element("span", { class: "day" }, dayOf(timeline.lastRun));
    return element("div", { class: "second muted wraps" }, "last run ", day);
  }
  return timeline.failure && element("div", { class: "second bad" }, "✕ failing");
}

// The first `first` items, and a button for more. The address keeps the number under `key`.
function firstOf(items, { key, first, step, noun }) {
  const count = Number(Address.read()[key]) > 0 ? Number(Address.read()[key]) : first;
  const left = items.length - count;
  const click = () => Address.change({ [key]: count + step }, { replace: true });
  const label =
    left > step
      ? `Show more (${counted(left, noun)} left)`
      : `Show ${counted(left, `more ${noun}`)}`;
  const button =
    left > 0 && element("button", { type: "button", id: key, class: "more", click }, label);
  return [items.slice(0, count), button];
}

function nothingMatches() {
  const everything = Address.of({ view: Address.read().view });
  return notice("Nothing matches. ", element("a", { href: everything }, "Clear the filters"));
}
