import pytest
from sklearn.base import clone


@pytest.fixture
def model(request):
    """For `estimators.each`."""
    return clone(request.param)
