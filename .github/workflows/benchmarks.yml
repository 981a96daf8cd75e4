# The Action, as this commit has it, on the example project. One job, since the Action itself is
# the pull request's code here, and so a separate publishing job would protect nothing.
name: Benchmarks

on:
  pull_request:
  push:
    branches: [main]

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  example:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write # To record baselines.
      pull-requests: write # To comment.
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"
      - run: python -m pip install torch==2.13.0 "mlx[cpu]"
      - uses: ./ # zizmor: ignore[self-repository] This form works under act too.
        with:
          working-directory: examples/project
          backends: cpu,mlx_cpu
          runner: hosted-linux
