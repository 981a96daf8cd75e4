name: ci-bench
description: Catch slowdowns and backend errors of torch and MLX projects in pull requests.
branding:
  icon: activity
  color: purple

inputs:
  stage:
    description: >-
      `measure` runs the benchmarks. `publish` comments on a pull request, or records a baseline on
      the default branch. `both` does one after the other. `plan` builds a matrix from the fleet,
      and `watch` publishes if runners are late. `bisect` and `dashboard` run those commands.
    default: both
  machine:
    description: >-
      For `measure`, this job's machine in the setting `github.fleet`, such as `mac` or, for a
      shard, `mac 1/2`. That gives it its backends and its GPU.
    default: ""
  install:
    description: >-
      Shell commands that install the project, in a new environment on top of the job's `python3`.
    default: ""
  sweep:
    description: The inputs of a manual run, as JSON. Those that are not empty replace the Action's own.
    default: ""
  backends:
    description: The backends to measure, such as `cpu,cuda`. One that does not work fails the check.
    default: ""
  runner:
    description: The name of this machine in reports and baselines. For `plan` and `machine`, which ones to use.
    default: ""
  device-id:
    description: The GPU, counted within CUDA_VISIBLE_DEVICES.
    default: ""
  base:
    description: A branch, tag or commit to compare with. A pull request needs none.
    default: ""
  suite:
    description: A built-in suite, `ops` or `layers`, in place of the project's benchmarks.
    default: ""
  size:
    description: The size of that suite, `small` or `full`.
    default: ""
  filter:
    description: Only cases whose id holds this text.
    default: ""
  params:
    description: Values for parameters, such as `dtype=float16,float32 length=128`.
    default: ""
  args:
    description: More arguments for both `ci-bench check` and `ci-bench run`, such as `--tag quick`.
    default: ""
  check-args:
    description: More arguments for `ci-bench check` alone, such as `--mode paired`.
    default: ""
  import:
    description: >-
      Other tools' result files, with any flags of `ci-bench import`. They are judged against the
      store. The project's own benchmarks run beside them only if `backends` or `suite` is given.
    default: ""
  store:
    description: Where baselines live, `branch:NAME` or a folder.
    default: branch:ci-bench-data
  results:
    description: For `publish`, a folder of results. Without it, those of the run's jobs are fetched.
    default: ""
  pull-request:
    description: For a sweep, the number of a pull request to comment on.
    default: ""
  key:
    description: Each key has its own comment. Give each suite on a pull request a different one.
    default: default
  fail-on:
    description: What fails the check. `never`, or any of `regression`, `error`, `inconclusive` and `unjudged`.
    default: regression, error
  working-directory:
    description: The folder of the project.
    default: .
  token:
    description: The token for fetching, commenting and recording.
    default: ${{ github.token }}

outputs:
  verdict:
    description: >-
      The first that applies of `regression`, `error`, `incomplete`, `inconclusive`, `unjudged` (if
      `fail-on` lists it) and `fine`, or `skipped`.
    value: ${{ steps.run.outputs.verdict }}
  regressions:
    description: How many cases got worse.
    value: ${{ steps.run.outputs.regressions }}
  new-errors:
    description: How many cases have a new error.
    value: ${{ steps.run.outputs.new-errors }}
  results:
    description: The folder that holds the results, to upload as an artifact.
    value: ${{ steps.run.outputs.results }}
  artifact:
    description: With `machine`, the name under which `publish` looks for those results.
    value: ${{ steps.run.outputs.artifact }}
  matrix:
    description: From `plan`, the measuring jobs as JSON, which is `[]` if there is nothing to measure.
    value: ${{ steps.run.outputs.matrix }}
  reports:
    description: The folder of a sweep's CSV, JSON and HTML files, or of the dashboard.
    value: ${{ steps.run.outputs.reports }}

runs:
  using: composite
  steps:
    - id: install
      name: Install ci-bench
      shell: bash
      env:
        CI_BENCH_INPUT_STAGE: ${{ inputs.stage }}
      run: bash "$GITHUB_ACTION_PATH/action/install.sh"

    - id: run
      name: Run ci-bench
      shell: bash
      env:
        CI_BENCH_ACTION_PYTHON: ${{ steps.install.outputs.python }}
        CI_BENCH_INPUT_STAGE: ${{ inputs.stage }}
        CI_BENCH_INPUT_MACHINE: ${{ inputs.machine }}
        CI_BENCH_INPUT_INSTALL: ${{ inputs.install }}
        CI_BENCH_INPUT_SWEEP: ${{ inputs.sweep }}
        CI_BENCH_INPUT_BACKENDS: ${{ inputs.backends }}
        CI_BENCH_INPUT_RUNNER: ${{ inputs.runner }}
        CI_BENCH_INPUT_DEVICE_ID: ${{ inputs.device-id }}
        CI_BENCH_INPUT_BASE: ${{ inputs.base }}
        CI_BENCH_INPUT_SUITE: ${{ inputs.suite }}
        CI_BENCH_INPUT_SIZE: ${{ inputs.size }}
        CI_BENCH_INPUT_FILTER: ${{ inputs.filter }}
        CI_BENCH_INPUT_PARAMS: ${{ inputs.params }}
        CI_BENCH_INPUT_ARGS: ${{ inputs.args }}
        CI_BENCH_INPUT_CHECK_ARGS: ${{ inputs.check-args }}
        CI_BENCH_INPUT_IMPORT: ${{ inputs.import }}
        CI_BENCH_INPUT_STORE: ${{ inputs.store }}
        CI_BENCH_INPUT_RESULTS: ${{ inputs.results }}
        CI_BENCH_INPUT_PULL_REQUEST: ${{ inputs.pull-request }}
        CI_BENCH_INPUT_KEY: ${{ inputs.key }}
        CI_BENCH_INPUT_FAIL_ON: ${{ inputs.fail-on }}
        CI_BENCH_INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        GITHUB_TOKEN: ${{ inputs.token }}
      # exec, so that the signal that cancels a job reaches ci-bench.
      run: exec "$CI_BENCH_ACTION_PYTHON" -I -m ci_bench action
