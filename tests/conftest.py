import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A folder stays in one process, which starts its servers once. So does SmolLM3, which needs 10 GB each time."""
    for item in items:
        group = "smollm3" if item.get_closest_marker("smollm3") else item.path.parent.name
        item.add_marker(pytest.mark.xdist_group(group))
