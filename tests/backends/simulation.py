"""Putting a scratch project on the simulated GPU."""

from pathlib import Path


def simulate_gpu(project, kind):
    project.env["PYTHONPATH"] = str(Path(__file__).with_name("simulated_gpu"))
    project.env["SIMULATED_GPU"] = kind
