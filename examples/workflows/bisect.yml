# Copy to .github/workflows/. ci-bench has no public address yet: replace OWNER/ci-bench@v0 with
# your copy of it, pinned by commit.
# The answer goes to the job summary.
name: Bisect

on:
  workflow_dispatch:
    inputs:
      good:
        description: A branch, tag or commit from before the slowdown.
        required: true
      bad:
        description: A later one that is slower. Empty means the one chosen above.
      case:
        description: Text from the id of the case.
        required: true
      runner:
        description: Its name in the fleet, such as cuda-box.
        required: true
      backend:
        description: Such as cuda. Empty means the runner's own.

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
          runner: ${{ inputs.runner }}
          backends: ${{ inputs.backend }}

  bisect:
    needs: plan
    runs-on: ${{ fromJSON(needs.plan.outputs.matrix)[0].labels }}
    timeout-minutes: 180
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ inputs.bad }}
          persist-credentials: false
      # Install your project's dependencies here. Benchmarks run in the python3 on PATH.
      - uses: OWNER/ci-bench@v0
        with:
          stage: bisect
          base: ${{ inputs.good }}
          filter: ${{ inputs.case }}
          runner: ${{ fromJSON(needs.plan.outputs.matrix)[0].runner }}
          backends: ${{ fromJSON(needs.plan.outputs.matrix)[0].backends }}
          device-id: ${{ fromJSON(needs.plan.outputs.matrix)[0].device-id }}
