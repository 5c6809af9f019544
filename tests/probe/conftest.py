import pytest

from tests.support import outside


@pytest.fixture
def jq():
    outside.program("jq")
