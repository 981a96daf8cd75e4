// Building a page. Strings always become text nodes, so users' text cannot become markup.

const byId = (id) => document.getElementById(id);
const distinct = (values) => [...new Set(values)];
const inNaturalOrder = new Intl.Collator("en", { numeric: true }).compare;
const indexesFrom = (start, stop) =>
  Array.from({ length: stop - start }, (_, offset) => start + offset);

function groupedBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return [...groups.values()];
}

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

// Lets a name wrap between its parts, and a long part at its punctuation, as report/web.py does.
function breakable(name) {
  const longestWhole = 24;
  return name
    .split(/(?<=[/,[ ]|::)/)
    .flatMap((part) => (part.length > longestWhole ? part.split(/(?<=[_.=])/) : part))
    .map((part) => [part, element("wbr", {})]);
}

// A phone also resizes when its address bar hides, which leaves the width alone.
function whenWidthChanges(redraw) {
  let width = document.body.clientWidth;
  addEventListener("resize", () => {
    if (width !== document.body.clientWidth) redraw();
    width = document.body.clientWidth;
  });
}
