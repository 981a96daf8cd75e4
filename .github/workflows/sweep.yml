# Runs a built-in suite on the default fleet, with the frameworks that each machine has. It is apart
# from benchmarks.yml, so that a copy of this repository that has no such machines can still merge.
name: Sweep
on:
  workflow_dispatch:
    inputs:
      suite: {description: The built-in suite, type: choice, options: [ops, layers], default: ops}
      size: {description: Its size, type: choice, options: [small, full], default: small}
      base: {description: "A branch, tag or commit to compare with"}
      filter: {description: Only cases whose id holds this text}
      params: {description: "Such as dtype=float16,float32"}
      backends: {description: "Such as cuda,mlx_gpu"}
      runners: {description: "Some of cuda-box,mac"}
      device-id: {description: Which GPU}
      pull-request: {description: The number of a pull request to comment on}
permissions: {contents: read}

jobs:
  measure:
    name: measure ${{ matrix.name }} # The job publish finds it by this name.
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: cuda-box, labels: [self-hosted, cuda]}
          - {name: mac, labels: [self-hosted, macOS]}
    # A machine that the sweep leaves out may be offline, so its job ends on a hosted one.
    runs-on: ${{ (!inputs.runners || contains(inputs.runners, matrix.name)) && matrix.labels || 'ubuntu-24.04' }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      - id: bench
        uses: ./ # zizmor: ignore[self-repository] It must be that of the checkout.
        with:
          stage: measure
          machine: ${{ matrix.name }}
          sweep: ${{ toJSON(inputs) }}
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: {name: "${{ steps.bench.outputs.artifact }}", path: "${{ steps.bench.outputs.results }}",
          overwrite: true, retention-days: 14}

  publish:
    needs: measure
    if: always()
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      actions: read # To fetch the results.
      contents: read
      pull-requests: write # For the input pull-request.
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      - id: bench
        uses: ./ # zizmor: ignore[self-repository] It must be that of the checkout.
        with: {stage: publish, pull-request: "${{ inputs.pull-request }}"}
      - if: ${{ !cancelled() && steps.bench.outputs.reports }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: {name: sweep, path: "${{ steps.bench.outputs.reports }}", overwrite: true, retention-days: 14}
