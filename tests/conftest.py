import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder with real data and PyTorch's reference numbers, which we may not pass on."""
    folder = os.environ.get("GAITJAX_TEST_DATA")
    if not folder:
        pytest.skip("GAITJAX_TEST_DATA does not name the folder with the reference data")
    return Path(folder).resolve()


def pytest_sessionfinish(session):
    """Where the reference data exists, a skipped test is a check that silently did not run."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    strict = os.environ.get("CI") and os.environ.get("GAITJAX_TEST_DATA")
    if strict and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
