import pytest

from support.joined import Joined


@pytest.fixture
def study(tmp_path):
    with Joined(tmp_path) as study:
        study.start_coordinator()
        yield study
