import pytest

from truth.r import MissingR, r


@pytest.fixture
def in_r(unavailable):
    def run(code, table):
        try:
            return r(code, table)
        except MissingR as error:
            unavailable(str(error))

    return run
