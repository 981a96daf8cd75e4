// One of a sweep's tables as a chart, with the table's filter and order.

function drawSideBySide(figure) {
  const tables = measures.filter((table) => table.matching.length);
  figure.node.classList.toggle("empty", !tables.length);
  if (!tables.length) {
    setChildren(figure.chart);
    return figure.caption("No row matches the filter.");
  }
  const table = figure.choose("measure", tables, overviewAmong(tables));
  const operations = groupedBy(table.matching, (row) => row.dataset.operation).map((rows) => ({
    title: rows[0].dataset.operation,
    rows,
  }));
  const hasChoice = operations.length > 1 && operations.length < table.matching.length;
  const all = { key: "", title: hasChoice ? "All" : "", rows: table.matching };
  const { rows } = figure.choose("operation", hasChoice ? [all, ...operations] : [all]);
  drawPlaces(figure, table, rows, copyOfName);
}

// Averages hide more than they show where they are few, or of one backend with few cases.
function overviewAmong([first, second]) {
  if (first.key !== "averages" || !second) return first;
  const hasFewCases = placesOf(first).length === 1 && second.matching.length <= CHART_ROWS;
  return first.matching.length < 3 || hasFewCases ? second : first;
}
