import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from support.secrets import secrets_from

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

_FETCHED = Path(__file__).parents[1] / "data"
_SHARED = Path(__file__).parents[2] / "shared" / "data"
DATA = Path(os.environ.get("ARGUENDO_DATA", _FETCHED if _FETCHED.is_dir() else _SHARED))


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(fixturedef):
    """By the fixture's own name, so that it does not matter which test asks for it first."""
    with secrets_from(fixturedef.argname):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    if "real_secrets" in item.fixturenames:
        return (yield)
    with secrets_from(item.name):
        return (yield)


@pytest.fixture
def real_secrets():
    """Ask for this to have the test's ledgers draw their secrets as a user's do."""


@pytest.fixture(scope="session")
def unavailable():
    """Call with the reason when something that a test needs is absent: a skip, in CI a failure."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture(scope="session")
def data(unavailable):
    """The path of a public data set, which the repository does not hold."""

    def find(name):
        if not (DATA / name).is_file():
            unavailable(f"{name} not found: run `make data`, or set ARGUENDO_DATA to its folder")
        return DATA / name

    return find
