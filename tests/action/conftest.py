from tests.github.fixtures import api, start_job, waits  # noqa: F401
