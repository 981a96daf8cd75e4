# The Action and the reusable workflow, as this commit has them, on the example project.
name: Benchmarks

on:
  pull_request:
    types: [opened, synchronize, reopened, ready_for_review, edited, labeled, unlabeled]
  push:
    branches: [main]

permissions: {}

concurrency:
  group: >-
    ${{ github.workflow }}-${{ github.event.number || github.sha }}-${{
    (github.event.label || github.event.action == 'edited' && !github.event.changes.base) && github.run_id
    }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    if: github.event_name == 'pull_request'
    uses: $/.github/workflows/fleet.yml
    permissions:
      actions: read
      contents: read
      pull-requests: write
      statuses: write
    with:
      working-directory: examples/project
      install: |
        python3 -m venv "$RUNNER_TEMP/venv"
        "$RUNNER_TEMP/venv/bin/pip" install torch==2.13.0 "mlx[cpu]"
        echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"

  record:
    if: github.event_name == 'push'
    uses: $/.github/workflows/fleet.yml
    permissions:
      actions: read
      contents: write
      pull-requests: read
    with:
      working-directory: examples/project
      install: |
        python3 -m venv "$RUNNER_TEMP/venv"
        "$RUNNER_TEMP/venv/bin/pip" install torch==2.13.0 "mlx[cpu]"
        echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
