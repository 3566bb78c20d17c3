import numpy as np
import pytest
from sklearn.base import clone

import ordinal_native as on
from ordinal_native._loss.links import LINKS
from ordinal_native._native import runtime

# They open ports: `make test-distributed` runs them in isolation.
collect_ignore = ["distributed"]


@pytest.fixture(params=on.build_info()["simd_available"])
def simd(request, monkeypatch):
    monkeypatch.setattr(runtime, "SIMD", request.param)
    return request.param


@pytest.fixture(params=list(LINKS))
def link(request):
    return request.param


@pytest.fixture
def model(request):
    """For `estimators.each`."""
    return clone(request.param)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def xy():
    """1200 rows of three features, and ranks 0..3 from a probit model on two of them."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=(1200, 3))
    latent = 1.5 * x[:, 0] + np.sin(2 * x[:, 1]) + rng.normal(size=1200)
    y = np.digitize(latent, [-1.5, 0, 1])
    x.flags.writeable = y.flags.writeable = False
    return x, y


@pytest.fixture
def small(xy):
    return xy[0][:300], xy[1][:300]
