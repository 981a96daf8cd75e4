# From `ci-bench init --forks`. A fork's token is read-only, so this comments for it. It works once
# it is on the default branch.
name: Benchmarks of forks
on: # zizmor: ignore[dangerous-triggers] It runs nothing from the fork, and validates its artifacts.
  workflow_run:
    workflows: [Benchmarks]
    types: [completed]
permissions: {}

jobs:
  publish:
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      github.event.workflow_run.conclusion != 'skipped' &&
      github.event.workflow_run.head_repository.full_name != github.repository
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      actions: read # To fetch the results.
      contents: read
      pull-requests: write # To comment.
      statuses: write # To set the check ci-bench.
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      - uses: OWNER/ci-bench@v0
        with:
          stage: publish
