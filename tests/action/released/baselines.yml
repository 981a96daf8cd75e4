# Copy to .github/workflows/. ci-bench has no public address yet: replace OWNER/ci-bench@v0 with
# your copy of it, pinned by commit.
# Records the default branch, for the history and for pull requests whose base cannot be built.
name: Baselines

on:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * *" # Catches what comes with a driver or a dependency.

permissions: {}

# No concurrency group: it would drop the runs that wait, and their baselines with them.

jobs:
  plan:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - id: plan
        uses: OWNER/ci-bench@v0
        with:
          stage: plan

  measure:
    name: measure ${{ matrix.name }} # The publishing jobs find it by this name.
    needs: plan
    if: needs.plan.outputs.matrix != '[]'
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: ${{ matrix.labels }}
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      # Install your project's dependencies here. Benchmarks run in the python3 on PATH.
      - id: bench
        uses: OWNER/ci-bench@v0
        with:
          stage: measure
          runner: ${{ matrix.runner }}
          backends: ${{ matrix.backends }}
          device-id: ${{ matrix.device-id }}
          args: ${{ matrix.args }}
          check-args: ${{ matrix.check-args }}
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ matrix.artifact }}
          path: ${{ steps.bench.outputs.results }}
          overwrite: true

  watch: # Records what has come, once a runner is later than the deadline.
    needs: plan
    runs-on: ubuntu-latest
    timeout-minutes: 355
    permissions:
      actions: read
      contents: write # To record baselines.
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: OWNER/ci-bench@v0
        with:
          stage: watch

  publish:
    needs: [measure, watch]
    if: always()
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      actions: read
      contents: write # To record baselines.
      issues: write # Only for the setting github.tracking-issue.
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: OWNER/ci-bench@v0
        with:
          stage: publish
