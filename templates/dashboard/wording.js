// Dates, commits and changes as a reader wants to see them.

const OTHER_CAUSES = {
  fingerprint: "New fingerprint",
  benchmark: "Benchmark edited",
  environment: "Runner changed",
};

const shortCommit = (commit) => commit.slice(0, 7);
const dayOf = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 10);
const minuteOf = (seconds) =>
  `${new Date(seconds * 1000).toISOString().slice(0, 16).replace("T", " ")} UTC`;
const measureName = (timeline) => timeline.metric ?? "time";
const targetName = (timeline) => `${timeline.backend} (${timeline.runner})`;

// By the reader's clock, since a site may be read long after it was built.
function ageText(seconds) {
  const months = Math.floor((Date.now() / 1000 - seconds) / (30.44 * 24 * 3600));
  return months > 0 && `${counted(months, "month")} ago`;
}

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
