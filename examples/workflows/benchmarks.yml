name: Benchmarks # `ci-bench doctor --github` checks that this file can work.
on:
  pull_request: {types: [opened, synchronize, reopened, edited, labeled, unlabeled]}
  merge_group:
  push: {branches: [main]} # Records baselines on the branch ci-bench-data.
  workflow_dispatch: # Starts a sweep. Any input may stay empty.
    inputs:
      base: {description: "A branch, tag or commit to compare with"}
      suite: {description: "ops or layers, in place of the project's benchmarks"}
      filter: {description: Only cases whose id holds this text}
      params: {description: "Such as dtype=float16,float32 length=128"}
      backends: {description: "Such as cpu"}
permissions: {contents: read}

jobs:
  measure: # Runs the pull request's code, so it can write nothing.
    name: measure ${{ matrix.name }} # The job publish finds it by this name.
    if: ${{ !github.event.label && (github.event.action != 'edited' || github.event.changes.base) }}
    strategy:
      fail-fast: false
      matrix:
        include: # The machines of the setting github.fleet.
          - {name: hosted, labels: [ubuntu-24.04]}
    runs-on: ${{ matrix.labels }}
    timeout-minutes: 60
    concurrency: # A push cancels the pull request's older job. Any other run has its own group.
      group: ${{ github.workflow }}-${{ matrix.name }}-${{ github.event.number || github.run_id }}
      cancel-in-progress: true
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with: {python-version: "3.12", cache: pip, cache-dependency-path: pyproject.toml}
      - id: bench
        uses: OWNER/ci-bench@v0
        with:
          stage: measure
          machine: ${{ matrix.name }}
          sweep: ${{ toJSON(inputs) }}
          install: | # Into a new environment, on top of the python3 on PATH.
            export PIP_EXTRA_INDEX_URL=https://download.pytorch.org/whl/cpu
            python3 -m pip install -e .
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: {name: "${{ steps.bench.outputs.artifact }}", path: "${{ steps.bench.outputs.results }}",
          overwrite: true, retention-days: 14}

  publish: # Can write, so it takes nothing from the pull request but results.
    needs: measure
    if: always() && (needs.measure.result != 'skipped' || github.event.label.name == 'accept-slowdown')
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      actions: read # To fetch the results.
      contents: write # To push baselines.
      pull-requests: write # To comment.
      statuses: write # To set the check ci-bench.
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {ref: "${{ github.base_ref }}", persist-credentials: false}
      - id: bench
        uses: OWNER/ci-bench@v0
        with: {stage: publish}
      - if: ${{ !cancelled() && steps.bench.outputs.reports }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: {name: sweep, path: "${{ steps.bench.outputs.reports }}", overwrite: true, retention-days: 14}
