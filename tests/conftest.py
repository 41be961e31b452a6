import os
from urllib.request import getproxies

import pytest

from tests.support.postgres import Postgres

# A proxy of the developer's could not reach the tests' servers.
os.environ["no_proxy"] = f"{getproxies().get('no', '')},127.0.0.1,localhost"


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _refuse_a_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _refuse_a_skip((yield))


def _refuse_a_skip(report):
    """In CI a skipped test is a failure, so that a missing tool cannot pass for success."""
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        _path, _line, reason = report.longrepr
        report.outcome, report.longrepr = "failed", f"CI allows no skipping. {reason}"
    return report
