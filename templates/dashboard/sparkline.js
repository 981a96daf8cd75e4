// A trend from history/dashboard/data.py. The numbers beside it say the same in words.

function sparkline({ heights, mark }) {
  const x = (index) => (heights.length > 1 ? (100 * index) / (heights.length - 1) : 50).toFixed(1);
  // "h0" gives a point with no neighbour a dot.
  const strokes = heights.map((height, index) => {
    if (height === null) return "";
    const place = `${x(index)} ${100 - height}`;
    return index === 0 || heights[index - 1] === null ? `M${place}h0` : `L${place}`;
  });
  return svgElement(
    "svg",
    {
      class: "sparkline",
      viewBox: "0 0 100 100",
      preserveAspectRatio: "none",
      "aria-hidden": "true",
    },
    mark > 0 && svgElement("path", { class: "mark", d: `M${x(mark - 0.5)} -10V110` }),
    svgElement("path", { d: strokes.join("") }),
  );
}
