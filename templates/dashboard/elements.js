// Building the page. Strings always become text nodes, so users' text cannot become markup.

const byId = (id) => document.getElementById(id);

function element(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svgElement(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== null && value !== false) node.setAttribute(name, value);
  }
  return setChildren(node, children);
}

// Nested lists are flattened and false values dropped, so `condition && child` works.
function setChildren(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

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
