"""Health caveats. These need a GPU that nobody else is using."""

import re
import subprocess
import sys

import pytest

from ci_bench.measure.devices.health import describe_nvml
from ci_bench.worker.devices.cpu import command_output
from tests.hardware.gpus import IMPORTS, ON_METAL, declare_products, framework_of, on

pytestmark = pytest.mark.hardware

nvidia = pytest.mark.skipif(ON_METAL, reason="NVML is for NVIDIA's GPUs")
NEIGHBOUR = """
a = square("cuda")
(a @ a)[0, 0].item()
print("busy", flush=True)
while True:
    (a @ a)[0, 0].item()
"""


@nvidia
@on("cuda", "mlx_gpu")
def test_our_own_workers_are_not_other_work(project, backend):
    assert describe_nvml().startswith("works")
    declare_products(project, backend, 32)
    project.branch()
    outcome = project.check("--backend", backend, "--mode", "paired")
    assert outcome.status == 0
    assert not re.search("other work|[oO]ther process", outcome.caveats)


@nvidia
@on("cuda", "mlx_gpu")
def test_a_busy_gpu_is_a_caveat(project, backend):
    declare_products(project, backend, 1)
    command = [sys.executable, "-c", IMPORTS[framework_of(backend)] + NEIGHBOUR]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as neighbour:
        try:
            assert neighbour.stdout.readline() == b"busy\n"
            outcome = project.run("--backend", backend)
        finally:
            neighbour.kill()
    assert outcome.status == 0
    assert re.search("busy with other work|Another process used", outcome.caveats)


@pytest.mark.skipif(not ON_METAL, reason="this is not a Mac")
@on("mps", "mlx_gpu")
def test_the_caveats_of_a_mac_agree_with_the_system(project, backend):
    key = "com.apple.system.thermalpressurelevel"
    assert re.fullmatch(rf"{key} [0-4]", command_output("notifyutil", "-g", key))
    script = "ObjC.import('Foundation'); $.NSProcessInfo.processInfo.isLowPowerModeEnabled"
    low_power = command_output("osascript", "-l", "JavaScript", "-e", script)
    source = re.match(r"Now drawing from '(\w+) Power'", command_output("pmset", "-g", "batt"))[1]
    declare_products(project, backend, 1)
    outcome = project.run("--backend", backend)
    assert outcome.status == 0
    assert ("on battery" in outcome.caveats) == (source == "Battery")
    assert ("low power mode" in outcome.caveats) == (low_power == "true")
