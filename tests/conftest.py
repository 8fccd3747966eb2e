import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# An app that a test starts keeps its runs here, and not among the user's own.
_DATA_HOME = tempfile.TemporaryDirectory()
os.environ["XDG_DATA_HOME"] = _DATA_HOME.name


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A group stays in one process: SmolLM3's tests, which need 10 GB, a folder that shares fixtures, or a file."""
    for item in items:
        shares = item.path.parent if item.path.with_name("conftest.py").exists() else item.path
        group = "smollm3" if item.get_closest_marker("smollm3") else shares.stem
        item.add_marker(pytest.mark.xdist_group(group))
        if item.get_closest_marker("smollm3") or item.get_closest_marker("engines"):
            item.add_marker(pytest.mark.slow)
