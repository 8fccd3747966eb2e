"""The main tests of the page again: in Firefox, in public mode, and behind a login."""

import pytest

from tests.browser.conftest import LOGIN

# ruff: noqa: F401 (pytest collects them here, with this module's fixtures)
from tests.browser.test_debugger import test_lanes_follow_the_text_as_it_is_typed
from tests.browser.test_generate import (
    test_a_reload_ends_the_run_and_keeps_its_trace,
    test_a_run_fills_both_panes_and_marks_the_boundaries,
    test_stop_keeps_the_partial_trace_and_the_next_run_works,
)
from tests.browser.test_steering import test_a_branch_leaves_the_original_and_both_are_saved
from tests.browser.test_viewer import test_a_downloaded_trace_opens_again

pytestmark = pytest.mark.slow


@pytest.fixture(params=[("firefox", "app"), ("chromium", "public"), ("chromium", "with_login")], ids="-".join)
def setting(request):
    return request.param


@pytest.fixture
def browser(browsers, setting):
    return browsers(setting[0])


@pytest.fixture
def visit(request, visit_at, setting):
    return visit_at(request.getfixturevalue(setting[1]).url, LOGIN if setting[1] == "with_login" else None)
