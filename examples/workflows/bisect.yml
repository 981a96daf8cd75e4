# From `ci-bench init --bisect`. The answer goes to the job summary.
name: Bisect
on:
  workflow_dispatch:
    inputs:
      good: {description: "A branch, tag or commit from before the slowdown", required: true}
      bad: {description: A later one that is slower. Empty means the one chosen above}
      case: {description: Text from the id of the case, required: true}
      runner: {description: Its name in the fleet, required: true, default: hosted}
      backend: {description: Empty means the runner's own}
permissions: {contents: read}

jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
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
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {ref: "${{ inputs.bad }}", persist-credentials: false}
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with: {python-version: "3.12", cache: pip, cache-dependency-path: pyproject.toml}
      - uses: OWNER/ci-bench@v0
        with:
          stage: bisect
          base: ${{ inputs.good }}
          filter: ${{ inputs.case }}
          runner: ${{ fromJSON(needs.plan.outputs.matrix)[0].runner }}
          backends: ${{ fromJSON(needs.plan.outputs.matrix)[0].backends }}
          device-id: ${{ fromJSON(needs.plan.outputs.matrix)[0].device-id }}
          install: | # Into a new environment, on top of the python3 on PATH.
            export PIP_EXTRA_INDEX_URL=https://download.pytorch.org/whl/cpu
            python3 -m pip install -e .
