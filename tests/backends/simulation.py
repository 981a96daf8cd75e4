"""Putting a scratch project on the simulated GPU."""

import os
from pathlib import Path


def simulate_gpu(project, kind):
    paths = str(Path(__file__).with_name("simulated_gpu")), project.env.get("PYTHONPATH")
    project.env["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    project.env["SIMULATED_GPU"] = kind
