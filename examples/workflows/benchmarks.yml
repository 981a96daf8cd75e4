# Copy to .github/workflows/. ci-bench has no public address yet: replace OWNER/ci-bench@v0 with
# your copy of it, pinned by commit.
name: Benchmarks

on:
  pull_request:
  push:
    branches: [main]

permissions: {}

# A new push cancels a pull request's old run. Pushes to main go by commit, or baselines get lost.
concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  measure: # Runs the pull request's code, so it can write nothing.
    runs-on: [self-hosted, cuda]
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
          backends: cpu,cuda
          runner: cuda-box
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ci-bench-cuda-box
          path: ${{ steps.bench.outputs.results }}
          overwrite: true

  publish: # Can write, so it runs nothing from the pull request.
    needs: measure
    if: ${{ !cancelled() }} # If measuring died, the comment must say so.
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: write # To record baselines.
      pull-requests: write # To comment.
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.event.pull_request.base.sha || github.sha }}
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: ci-bench-*
          path: ${{ runner.temp }}/results
      - uses: OWNER/ci-bench@v0
        with:
          stage: publish
          results: ${{ runner.temp }}/results
