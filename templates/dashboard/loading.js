// The commits and each case's points come only when a chart or a search needs them.

const loadedScripts = new Map();

function loadScript(src) {
  if (!loadedScripts.has(src)) {
    loadedScripts.set(
      src,
      new Promise((resolve, reject) => {
        const script = element("script", {
          src,
          load: () => resolve(script.payload),
          error: () => {
            loadedScripts.delete(src);
            reject(new Error(`${src} did not load`));
          },
        });
        document.head.append(script);
      }),
    );
  }
  return loadedScripts.get(src);
}

// Gives every timeline of these cases its `points`.
async function loadPoints(cases) {
  const scripts = [overview.scripts.commits, ...cases.map((one) => one.script)];
  const [commitIds, ...loaded] = await Promise.all(scripts.map(loadScript));
  cases.forEach((one, number) => {
    one.timelines.forEach((timeline, index) => {
      timeline.points ??= unpackPoints(loaded[number][index], commitIds);
    });
  });
}

function unpackPoints({ positionSteps, timeSteps, ...rest }, commitIds) {
  const positions = runningTotals(positionSteps);
  const commits = positions.map((position) => commitIds[position]);
  return { ...rest, positions, commits, times: runningTotals(timeSteps) };
}

function runningTotals(steps) {
  let total = 0;
  return steps.map((step) => (total += step));
}
