# Copy to .github/workflows/. ci-bench has no public address yet: replace OWNER/ci-bench@v0 with
# your copy of it, pinned by commit.
# Results go to the job summary, and to the artifact "sweep" as CSV, JSON and HTML.
name: Sweep

on:
  workflow_dispatch:
    inputs:
      ref:
        description: Branch, tag or commit to measure. Empty means the one chosen above.
      base:
        description: Branch, tag or commit to compare it with. Empty compares nothing.
      runners:
        description: Such as cuda-box,mac. Empty means the whole fleet.
      backends:
        description: Such as cuda,cuda_compile,mps. Empty means each runner's own.
      suite:
        description: The project's benchmarks, or a built-in suite.
        type: choice
        options: [project, ops, layers]
        default: project
      size:
        description: Of a built-in suite, small or full. Empty means full on a GPU.
      filter:
        description: Only cases whose id holds this text.
      device-id:
        description: Which GPU. Empty means each runner's own.
      params:
        description: Such as dtype=float16,float32 length=128
      pull-request:
        description: The number of a pull request to comment on.

permissions: {}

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
          key: sweep
          runner: ${{ inputs.runners }}
          backends: ${{ inputs.backends }}

  measure:
    name: measure ${{ matrix.name }} # The publishing jobs find it by this name.
    needs: plan
    if: needs.plan.outputs.matrix != '[]'
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: ${{ matrix.labels }}
    timeout-minutes: 180
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ inputs.ref }}
          persist-credentials: false
      # Install your project's dependencies here. Benchmarks run in the python3 on PATH.
      - id: bench
        uses: OWNER/ci-bench@v0
        with:
          stage: measure
          runner: ${{ matrix.runner }}
          backends: ${{ matrix.backends }}
          device-id: ${{ inputs.device-id || matrix.device-id }}
          args: ${{ matrix.args }}
          check-args: ${{ matrix.check-args }}
          base: ${{ inputs.base }}
          suite: ${{ inputs.suite != 'project' && inputs.suite || '' }}
          size: ${{ inputs.size }}
          filter: ${{ inputs.filter }}
          params: ${{ inputs.params }}
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ matrix.artifact }}
          path: ${{ steps.bench.outputs.results }}
          overwrite: true

  watch: # Publishes what has come, once a runner is later than the deadline.
    needs: plan
    runs-on: ubuntu-latest
    timeout-minutes: 355
    permissions:
      actions: read
      contents: read
      pull-requests: write # Only for the input pull-request.
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - id: bench
        uses: OWNER/ci-bench@v0
        with:
          stage: watch
          key: sweep
          pull-request: ${{ inputs.pull-request }}
      - if: ${{ !cancelled() && steps.bench.outputs.reports }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: sweep
          path: ${{ steps.bench.outputs.reports }}
          overwrite: true

  publish:
    needs: [measure, watch]
    if: always()
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      actions: read
      contents: read
      pull-requests: write # Only for the input pull-request.
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - id: bench
        uses: OWNER/ci-bench@v0
        with:
          stage: publish
          key: sweep
          pull-request: ${{ inputs.pull-request }}
      - if: ${{ !cancelled() && steps.bench.outputs.reports }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: sweep
          path: ${{ steps.bench.outputs.reports }}
          overwrite: true
