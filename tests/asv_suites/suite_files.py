"""Writing an asv suite into a scratch project."""


def write_suite(project, text, folder="benchmarks"):
    project.write("asv.conf.json", f'{{"version": 1, "benchmark_dir": "{folder}"}}')
    project.write(f"{folder}/__init__.py", "")
    project.write(f"{folder}/cases.py", text)
