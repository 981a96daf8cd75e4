"""A project whose `mylib` is a submodule."""


def add_submodule(project):
    """At a cost of 1."""
    upstream = project.outside / "upstream"
    project.git("init", "-q", upstream)
    commit_cost(project, upstream, 1)
    project.git("submodule", "-q", "add", upstream, "mylib")
    return project.root / "mylib"


def commit_cost(project, folder, cost):
    (folder / "__init__.py").write_text(f"COST = {cost}")
    project.git("add", "-A", cwd=folder)
    project.git("commit", "-qm", "Cost", cwd=folder)
