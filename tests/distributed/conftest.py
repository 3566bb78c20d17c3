import pytest
from clusters import new_client


@pytest.fixture(scope="session")
def client():
    """Four workers. Rows that lie on two of them make a training of two."""
    with new_client(4) as client:
        yield client
