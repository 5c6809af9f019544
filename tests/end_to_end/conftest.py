import pytest

from tests.support.isolation import loopback_only


@pytest.fixture(autouse=True)
def no_network():
    with loopback_only():
        yield
