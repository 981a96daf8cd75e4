// Numbers, dates and changes as a reader wants to see them. `quantity` mirrors report/wording.py.

const TIME_UNITS = [
  ["ns", 1e-9],
  ["µs", 1e-6],
  ["ms", 1e-3],
  ["s", 1],
];
const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"].map((name, at) => [name, 1024 ** at]);
const THREE_DIGITS = new Intl.NumberFormat("en", {
  minimumSignificantDigits: 3,
  maximumSignificantDigits: 3,
});
const WHOLE_NUMBER = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const OTHER_CAUSES = {
  fingerprint: "New fingerprint",
  benchmark: "Benchmark edited",
  environment: "Runner changed",
};

// The [name, size] of the unit that suits a value.
function unitFor(value, unit) {
  const size = Math.abs(value);
  if (unit === "B") return BYTE_UNITS.find((one) => size < 999.5 * one[1]) ?? BYTE_UNITS.at(-1);
  if (unit !== "s") return [unit, 1];
  return TIME_UNITS.find((one) => size > 0 && size < 999.5 * one[1]) ?? TIME_UNITS.at(-1);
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

const counted = (number, noun) =>
  `${WHOLE_NUMBER.format(number)} ${noun}${number === 1 ? "" : "s"}`;
const shortCommit = (commit) => commit.slice(0, 7);
const dayOf = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 10);
const minuteOf = (seconds) =>
  `${new Date(seconds * 1000).toISOString().slice(0, 16).replace("T", " ")} UTC`;
const measureName = (timeline) => timeline.metric ?? "time";
const targetName = (timeline) => `${timeline.backend} (${timeline.runner})`;

function noiseText(noise) {
  return noise === null ? "" : `±${(100 * noise).toFixed(noise < 0.1 ? 1 : 0)}%`;
}

// With its sign, "-19% faster" would read as slower.
const changeText = (change) => `${change.amount.replace(/^[+-]/, "")} ${change.verdict}`.trim();

function changeSign(change) {
  if (change.group.cause !== "commit") return "◆";
  return change.after > change.before ? "▲" : "▼";
}

// The name of both a class and a colour.
function changeTone(change) {
  if (change.group.cause !== "commit") return "warning";
  return change.isRegression ? "bad" : "good";
}
