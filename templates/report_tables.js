// Filters and sorts the tables of the report, and shows a long one a part at a time.

const ROWS_ADDED = 1000;
const filter = document.getElementById("filter");
const collator = new Intl.Collator(undefined, { numeric: true });

function setUp(listing) {
  const body = listing.querySelector("tbody");
  const foot = listing.querySelector(".listing-foot");
  const more = foot.querySelector("button");
  const headings = [...listing.querySelectorAll("thead th")];
  const original = [...body.rows].map((row) => ({ row, text: row.textContent.toLowerCase() }));
  let ordered = original;
  let room = Number(listing.dataset.firstRows);

  function show() {
    const words = filter.value.toLowerCase().split(/\s+/);
    const matching = ordered.filter(({ text }) => words.every((word) => text.includes(word)));
    const rows = document.createDocumentFragment();
    for (const { row } of matching.slice(0, room)) {
      row.hidden = false;
      rows.append(row);
    }
    body.replaceChildren(rows);
    const [shown, found, all] = [body.rows, matching, original].map((list) =>
      list.length.toLocaleString("en"),
    );
    foot.hidden = shown === all;
    more.hidden = shown === found;
    foot.firstElementChild.textContent = !matching.length
      ? "No row matches the filter."
      : `Showing ${shown} of ${shown === found || found === all ? all : `${found} matching`} rows.`;
  }

  // Ascending, then descending, then as it came.
  function sortBy(heading) {
    const before = heading.getAttribute("aria-sort");
    const direction = { ascending: "descending", descending: null }[before];
    for (const other of headings) other.removeAttribute("aria-sort");
    ordered = original;
    if (direction !== null) {
      heading.setAttribute("aria-sort", direction ?? "ascending");
      ordered = [...original].sort(comparer(heading, direction ? -1 : 1));
    }
    show();
  }

  for (const heading of headings.filter((one) => !one.matches(".unsorted"))) {
    const button = document.createElement("button");
    button.type = "button";
    button.title = "Sort by this column";
    button.append(...heading.childNodes);
    button.addEventListener("click", () => sortBy(heading));
    heading.append(button);
  }
  more.addEventListener("click", () => {
    room += ROWS_ADDED;
    show();
  });
  filter.addEventListener("input", show);
  show();
}

// Cells without a number come last, whichever way the column is sorted.
function comparer(heading, sign) {
  return (first, second) => {
    const [a, b] = [first, second].map(({ row }) => row.cells[heading.cellIndex]);
    if (!heading.matches(".number")) return sign * collator.compare(a.textContent, b.textContent);
    const [x, y] = [a, b].map((cell) => Number(cell.dataset.value));
    return isNaN(x) - isNaN(y) || sign * (x - y) || 0;
  };
}

document.querySelectorAll(".listing").forEach(setUp);
