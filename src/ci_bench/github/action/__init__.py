"""The GitHub Action: what runs once action.yml has installed ci-bench.

`stages` reads the inputs and calls the module of the stage:

    plan               plan
    measure            plan, if it has the input `machine`, and then measure
    both               measure, and then publish
    watch              watch
    publish            publish
    bisect, dashboard  commands

Stages watch and publish find the measuring jobs in `reported_run`, get their results from
`job_results`, and record baselines through `default_branch`.
"""
