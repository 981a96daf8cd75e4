"""What makes a cached build out of date."""

import os
import subprocess
import sys

from ci_bench.measure.distributions import Installs
from ci_bench.measure.toolchain import toolchain_digest


def test_each_part_of_the_toolchain_counts_but_not_the_project(project, monkeypatch):
    env, tools = project.outside / "env", project.outside / "tools"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", env], check=True)
    site = next(env.glob("lib/*/site-packages"))
    project.write("setup.py", "setup(name='mylib')")
    # The wrapper stays as it is while the compiler behind it changes.
    project.write(tools / "nvcc", f"#!/bin/sh\ncat {tools}/version").chmod(0o755)
    project.write(tools / "builder", "#!/bin/sh").chmod(0o755)

    def digest():
        installs = Installs([project.root], ["setup.py"])
        return toolchain_digest([env / "bin/python"], f"{tools}:{os.defpath}", "builder", installs)

    seen = [digest()]
    project.write(site / "mylib-2.0.dist-info/METADATA", "Version: 2.0")
    assert digest() == seen[0]
    for change in (
        lambda: project.write(site / "torch-2.dist-info/METADATA", "Version: 2.1"),
        lambda: project.write(site / "torch-2.dist-info/METADATA", "Version: 2.2"),
        lambda: project.write(site / "python.pth", "import sys; sys.version = 'another'"),
        lambda: project.write(tools / "version", "13.0"),
        lambda: project.write(tools / "builder", "#!/bin/sh\n# Upgraded."),
        lambda: monkeypatch.setenv("CXXFLAGS", "-O1"),
    ):
        change()
        seen.append(digest())
    assert len(set(seen)) == len(seen)
