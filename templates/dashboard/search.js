// What the search box finds: cases by their names, and changes by the ids of commits.

const COMMIT_PREFIX = /^[0-9a-f]{4,64}$/;

for (const timeline of allTimelines) {
  const { id, title, tags } = timeline.case;
  const names = [id, title, timeline.backend, timeline.runner, timeline.metric, ...tags];
  timeline.words = names.join(" ").toLowerCase();
}

// An imported id may be shorter than the one that was typed.
const isNamedBy = (word, commit) => commit.startsWith(word) || word.startsWith(commit);
const commitsOf = (change) => [change.commit, ...change.range];

// Every word must find something. A commit finds a group whole, so that its count stays the same.
async function searchFor(query) {
  const texts = allTimelines.map((one) => one.words);
  const terms = await Promise.all(searchTerms(query, texts).map(withCommits));
  const finds = (timeline, byCommit) =>
    terms.every((term) => term.pattern.test(timeline.words) || byCommit(term));
  const namesFailure = ({ word }, { failure }) =>
    Boolean(failure) && COMMIT_PREFIX.test(word) && isNamedBy(word, failure.commit);
  return {
    findsChange: (change) => finds(change.timeline, ({ groups }) => groups.has(change.group)),
    findsFailure: (timeline) => finds(timeline, (term) => namesFailure(term, timeline)),
    findsTimeline: (timeline) =>
      finds(
        timeline,
        (term) =>
          namesFailure(term, timeline) || timeline.changes.some((one) => term.groups.has(one.group)),
      ),
    // Whether the change is the reason why its group was found.
    singlesOut: (change) => terms.some(({ changes }) => changes.has(change)),
    notes: terms.map(({ note }) => note).filter(Boolean),
  };
}

// Adds the changes that name the word as a commit, or else those whose range holds that commit.
async function withCommits(term) {
  const { word, isFound } = term;
  const candidates = COMMIT_PREFIX.test(word) ? overview.groups.flatMap((one) => one.changes) : [];
  let changes = candidates.filter((change) =>
    [change.group.commit, ...commitsOf(change)].some((commit) => isNamedBy(word, commit)),
  );
  let note = null;
  if (COMMIT_PREFIX.test(word) && !isFound && !changes.length) {
    // If the site was rebuilt meanwhile, the search still has the ids that the lists show.
    const commits = await loadScript(overview.scripts.commits).catch(() => []);
    const places = commits.flatMap((commit, at) => (isNamedBy(word, commit) ? [at] : []));
    changes = candidates.filter(({ positions: [before, after] }) =>
      places.some((place) => before < place && place <= after),
    );
    const named = places.slice(0, 3).map((place) => [commitLink(commits[place]), " "]);
    const finding = changes.length ? "lies within the range of these changes" : "has no change";
    note = places.length > 0 && ["Commit ", named, `${finding}.`];
  }
  const groups = new Set(changes.map((change) => change.group));
  return { ...term, changes: new Set(changes), groups, note };
}
