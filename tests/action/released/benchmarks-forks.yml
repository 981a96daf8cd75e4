# Copy to .github/workflows/. ci-bench has no public address yet: replace OWNER/ci-bench@v0 with
# your copy of it, pinned by commit.
# A fork's token is read-only, so this comments for it. It works once it is on the default branch.
name: Benchmarks of forks

on: # zizmor: ignore[dangerous-triggers] It runs nothing from the fork, and validates its artifacts.
  workflow_run:
    workflows: [Benchmarks]
    types: [requested, in_progress, completed] # A re-run, or an approved run, is not "requested".

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.event.workflow_run.id }}
  cancel-in-progress: false

jobs:
  publish:
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      github.event.workflow_run.head_repository.full_name != github.repository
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
          persist-credentials: false
      - uses: OWNER/ci-bench@v0
        with:
          stage: ${{ github.event.action == 'completed' && 'publish' || 'watch' }}
