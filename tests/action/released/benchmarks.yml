# Copy to .github/workflows/. ci-bench has no public address yet: replace OWNER/ci-bench@v0 with
# your copy of it, pinned by commit.
# The machines are the setting github.fleet. By default they are [self-hosted, cuda] and
# [self-hosted, macOS].
name: Benchmarks

on:
  pull_request:
    types: [opened, synchronize, reopened, ready_for_review, edited, labeled, unlabeled]

permissions: {}

# A new push or base cancels the old run. A label or a new title does not.
concurrency:
  group: >-
    ${{ github.workflow }}-${{ github.event.number }}-${{
    (github.event.label || github.event.action == 'edited' && !github.event.changes.base) && github.run_id
    }}
  cancel-in-progress: true

jobs:
  plan:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read
      pull-requests: read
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

  measure: # Runs the pull request's code, so it can write nothing.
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

  watch: # Publishes what has come, once a runner is later than the deadline.
    needs: plan
    if: >-
      needs.plan.outputs.matrix != '[]' &&
      github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 355
    permissions:
      actions: read
      contents: read
      pull-requests: write
      statuses: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.event.pull_request.base.ref }}
          persist-credentials: false
      - uses: OWNER/ci-bench@v0
        with:
          stage: watch

  publish: # Can write, so it takes nothing from the pull request but results.
    needs: [measure, watch]
    if: always() # A runner that died, or was cancelled, must be named.
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      actions: read
      contents: read
      pull-requests: write
      statuses: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.event.pull_request.base.ref }}
          persist-credentials: false
      - uses: OWNER/ci-bench@v0
        with:
          stage: publish
