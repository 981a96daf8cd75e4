name: Benchmarks of forks

on: # zizmor: ignore[dangerous-triggers] It runs nothing from the fork, and validates its artifacts.
  workflow_run:
    workflows: [Benchmarks]
    types: [requested, in_progress, completed]

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.event.workflow_run.id }}
  cancel-in-progress: false

jobs:
  forks:
    uses: $/.github/workflows/fleet.yml
    permissions:
      actions: read
      contents: read
      pull-requests: write
      statuses: write
    with:
      working-directory: examples/project
