"""The GitHub Action: what runs once action.yml has installed ci-bench.

`stages` reads the `inputs` and runs one of these:

    plan               planning
    measure, both      measuring, with importing and traces
    watch, publish     publishing, which goes on to watching or collecting, and to concluding
    bisect, dashboard  errands
"""
