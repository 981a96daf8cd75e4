// Numbers as a reader wants to see them. `quantity` and `times` mirror report/wording.py.

const prefixed = (unit) =>
  ["", "k", "M", "G", "T", "P"].map((prefix, at) => [prefix + unit, 1000 ** at]);
// The multiples of each unit that has any, as [name, size], smallest first.
const MULTIPLES = new Map([
  [
    "s",
    [
      ["ns", 1e-9],
      ["µs", 1e-6],
      ["ms", 1e-3],
      ["s", 1],
    ],
  ],
  ["B", ["B", "KiB", "MiB", "GiB", "TiB", "PiB"].map((name, at) => [name, 1024 ** at])],
  ["B/s", prefixed("B/s")],
  ["FLOP/s", prefixed("FLOP/s")],
]);
const THREE_DIGITS = new Intl.NumberFormat("en", {
  minimumSignificantDigits: 3,
  maximumSignificantDigits: 3,
});
const WHOLE_NUMBER = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

// The [name, size] of the unit that suits a value.
function unitFor(value, unit) {
  const multiples = value ? MULTIPLES.get(unit) : null;
  if (!multiples) return [unit, 1];
  return multiples.find(([, size]) => Math.abs(value) < 999.5 * size) ?? multiples.at(-1);
}

function quantity(value, unit) {
  if (value === null) return "";
  const [name, size] = unitFor(value, unit);
  return `${digits(value / size)} ${name}`.trim();
}

function digits(value) {
  const size = Math.abs(value);
  if (size === 0) return "0";
  if (size < 1e-3 || size >= 1e12) return value.toExponential(2);
  return (size < 999.5 ? THREE_DIGITS : WHOLE_NUMBER).format(value);
}

// A ratio of 1 or more.
const times = (ratio) => `${ratio < 9.995 ? ratio.toFixed(2) : WHOLE_NUMBER.format(ratio)}x`;

const counted = (number, noun) =>
  `${WHOLE_NUMBER.format(number)} ${noun}${number === 1 ? "" : "s"}`;
