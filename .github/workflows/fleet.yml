# For callers of the same owner: GitHub lends self-hosted runners to no other's reusable workflow.
# It serves pull_request, merge_group, push, schedule and, for forks, workflow_run. The jobs that
# publish have the permissions that the caller gives; docs/action.md lists them.
# The machines are the setting github.fleet. By default they are [self-hosted, cuda] and
# [self-hosted, macOS].
name: Fleet

on:
  workflow_call:
    inputs:
      install:
        description: A shell command that installs the project's dependencies on each runner.
        type: string
        default: ""
      args:
        description: More arguments for both `ci-bench check` and `ci-bench run`.
        type: string
        default: ""
      store:
        description: Where baselines live.
        type: string
        default: branch:ci-bench-data
      key:
        description: Each key has its own comment and status.
        type: string
        default: default
      fail-on:
        description: What fails the check. `never`, or any of `regression`, `error`, `inconclusive` and `unjudged`.
        type: string
        default: regression, error
      working-directory:
        description: The folder of the project.
        type: string
        default: .
      watch:
        description: Publish at the deadline if a runner is late. This uses a hosted runner until then.
        type: boolean
        default: false
    outputs:
      verdict:
        description: As the Action's output of that name.
        value: ${{ jobs.publish.outputs.verdict }}

jobs:
  plan:
    if: >-
      github.event_name != 'workflow_run' &&
      (github.event.action != 'edited' || github.event.changes.base)
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
      pull-requests: read
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - id: plan
        uses: $/.
        with:
          stage: plan
          key: ${{ inputs.key }}
          working-directory: ${{ inputs.working-directory }}

  measure:
    name: measure ${{ matrix.name }} # The publishing jobs find it by this name.
    needs: plan
    if: needs.plan.outputs.matrix != '[]'
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: ${{ matrix.labels }}
    container: ${{ matrix.container }} # zizmor: ignore[unpinned-images] The settings name it.
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Install the project's dependencies
        if: inputs.install
        working-directory: ${{ inputs.working-directory }}
        env:
          INSTALL: ${{ inputs.install }}
        run: bash -eo pipefail -c "$INSTALL"
      - id: bench
        uses: $/.
        with:
          stage: measure
          runner: ${{ matrix.runner }}
          backends: ${{ matrix.backends }}
          device-id: ${{ matrix.device-id }}
          args: ${{ matrix.args }} ${{ inputs.args }}
          check-args: ${{ matrix.check-args }}
          store: ${{ inputs.store }}
          working-directory: ${{ inputs.working-directory }}
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ matrix.artifact }}
          path: ${{ steps.bench.outputs.results }}
          overwrite: true
          retention-days: 14

  watch: # Publishes what has come, once a runner is later than the deadline.
    needs: plan
    if: >-
      inputs.watch && !cancelled() && (
        (github.event.action != 'completed' && github.event.workflow_run.event == 'pull_request' &&
          github.event.workflow_run.head_repository.full_name != github.repository) ||
        (needs.plan.result == 'success' && needs.plan.outputs.matrix != '[]' && (
          !github.event.pull_request ||
          github.event.pull_request.head.repo.full_name == github.repository)))
    runs-on: ubuntu-24.04
    timeout-minutes: 355
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.base_ref }}
          persist-credentials: false
      - uses: $/.
        with:
          stage: watch
          key: ${{ inputs.key }}
          working-directory: ${{ inputs.working-directory }}
          store: ${{ inputs.store }}
          fail-on: ${{ inputs.fail-on }}

  publish:
    needs: [measure, watch]
    if: >-
      always() && (github.event.action != 'edited' || github.event.changes.base) && (
        github.event_name != 'workflow_run' ||
        (github.event.action == 'completed' && github.event.workflow_run.event == 'pull_request' &&
          github.event.workflow_run.conclusion != 'skipped' &&
          github.event.workflow_run.head_repository.full_name != github.repository))
    outputs:
      verdict: ${{ steps.bench.outputs.verdict }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.base_ref }}
          persist-credentials: false
      - id: bench
        uses: $/.
        with:
          stage: publish
          key: ${{ inputs.key }}
          working-directory: ${{ inputs.working-directory }}
          store: ${{ inputs.store }}
          fail-on: ${{ inputs.fail-on }}
