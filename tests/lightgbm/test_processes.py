"""Forked and spawned children, pinned threads, pipes and wide sparse rows."""

import multiprocessing
import os
import stat
import sys
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from doors import distribution, one_score, regressor, through
from numpy.testing import assert_allclose, assert_array_equal
from processes import run
from scipy import sparse

import ordinal_native as on

posix = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and pipes")


@posix
def test_a_forked_child_does_everything(tmp_path):
    code = """
        import multiprocessing, pickle
        import numpy as np, ordinal_native as on
        x = np.random.default_rng(0).normal(size=(3000, 4))
        model = on.LGBMOrdinalClassifier(n_estimators=9, n_jobs=2).fit(x, x[:, 0] > 0)
        model.predict_contrib(x)

        def work(_):
            model.booster_.lightgbm.model_to_string()
            copy = pickle.loads(pickle.dumps(model)).save_model("model.txt").load("model.txt")
            on.BlendedOrdinalClassifier(n_jobs=2).fit(x[:200], x[:200, 0] > 0)
            return copy.predict_contrib(x).sum(axis=1)

        with multiprocessing.get_context("fork").Pool(1) as pool:
            proba = pool.map_async(model.predict_proba, [x]).get(40)[0]
            score = pool.map_async(work, [0]).get(40)[0]
        print((proba == model.predict_proba(x)).all(), np.allclose(score, model.predict_latent(x)))
    """
    assert run(code, cwd=tmp_path).stdout.split() == ["True", "True"]


def test_a_spawned_child_fits_and_predicts_with_all_threads(xy):
    x, y = xy
    model = on.LGBMOrdinalRegressor(n_estimators=9, n_jobs=2)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        fitted = pool.submit(model.fit, x, y).result()
        assert_array_equal(pool.submit(fitted.predict, x).result(), model.fit(x, y).predict(x))
        assert pool.submit(on.build_info).result()["threads"] == on.build_info()["threads"]


@pytest.mark.skipif(
    sys.platform == "linux" and on.build_info()["compiler"].startswith("clang"),
    reason="LightGBM's libgomp pins the main thread before clang's libomp counts the CPUs",
)
@pytest.mark.parametrize("binding", [{"OMP_PROC_BIND": "true"}, {"OMP_PLACES": "threads"}], ids=str)
def test_pinned_threads_all_count(binding):
    code = "import ordinal_native as on; print(on.build_info()['threads'])"
    assert int(run(code, **binding).stdout) >= on.build_info()["threads"]


@posix
@through(one_score, regressor)
def test_saving_writes_through_a_pipe(door, xy, tmp_path):
    model, pipe = door(*xy), tmp_path / "pipe"
    os.mkfifo(pipe)
    with ThreadPoolExecutor() as pool:
        saving = pool.submit(model.save_model, pipe)
        assert_array_equal(distribution(model.load(pipe), xy[0]), distribution(model, xy[0]))
    assert saving.result() is model
    assert stat.S_ISFIFO(pipe.stat().st_mode)


@through(one_score, regressor)
def test_sparse_contributions(door, xy):
    x = sparse.hstack([xy[0], sparse.csr_matrix((1200, 20_000))], "csr", np.float32)
    model = door(x, xy[1])
    tracemalloc.start()
    values = model.predict_contrib(x, sparse=True, output="latent")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # a dense result has 190 MB
    assert_allclose(np.ravel(values.sum(axis=1)), model.predict_latent(x), atol=1e-12)
    assert_array_equal(values[:5].toarray(), model.booster_.predict_contrib(x[:5]))
