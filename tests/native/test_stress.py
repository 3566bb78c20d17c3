"""Threads, processes, signals and long runs."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from processes import command, run
from sklearn.model_selection import GridSearchCV

import ordinal_native as on

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
DATA = """
        import os, signal
        import numpy as np
        import ordinal_native as on
        x = np.random.default_rng(0).normal(size=(100_000, 2))
        y = np.digitize(x.sum(axis=1), [-1, 0, 1])
"""


def test_threads_share_a_loss_and_a_model(xy, rng):
    loss, model = on.OrdinalLoss([-1, 0, 1]), on.LGBMOrdinalClassifier(n_estimators=20).fit(*xy)
    score, rank = rng.normal(size=2_200_000), rng.integers(4, size=2_200_000)

    def work(i):
        grad, hess = loss.sklearn_obj(rank, score + i % 3)  # large enough for recycled memory
        proba = model.predict_proba(xy[0] + i % 3)
        return np.r_[grad[::1000], hess[::1000], proba.ravel()]

    expected = [work(i) for i in range(3)]
    with ThreadPoolExecutor(8) as pool:
        for i, result in enumerate(pool.map(work, range(24))):
            assert_array_equal(result, expected[i % 3])


@posix
def test_a_forked_child_does_not_hang():
    code = f"""{DATA}
        loss = on.OrdinalLoss([-1, 0, 1], n_threads=2)
        model = on.LGBMOrdinalClassifier(n_estimators=3, n_jobs=2).fit(x, y)
        expected = loss.nll(x[:, 0], y), model.predict_proba(x)
        if os.fork() == 0:
            signal.alarm(60)
            results = loss.nll(x[:, 0], y), model.predict_proba(x)
            os._exit(7 if all(map(np.array_equal, results, expected)) else 1)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert run(code).stdout.strip() == "7"


def test_parallel_search_equals_serial_search(xy):
    model, grid = on.LGBMOrdinalClassifier(n_estimators=10, n_jobs=1), {"num_leaves": [2, 8]}
    serial, parallel = (
        GridSearchCV(model, grid, scoring=on.metrics.scorer("rps"), cv=2, n_jobs=jobs).fit(*xy)
        for jobs in (1, 2)
    )
    assert_array_equal(*(search.cv_results_["mean_test_score"] for search in (serial, parallel)))


@posix
def test_ctrl_c_stops_a_fit():
    code = f"""{DATA}
        signal.signal(signal.SIGINT, signal.default_int_handler)
        model = on.LGBMOrdinalClassifier(n_estimators=10**7, early_stopping=False)
        try:
            model.fit(x, y, callbacks=[lambda env: env.iteration == 2 and print(flush=True)])
        except KeyboardInterrupt:
            print("fitted" if hasattr(model, "classes_") else "untouched")
    """
    with subprocess.Popen(command(code), stdout=subprocess.PIPE, text=True) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=30)[0].strip() == "untouched"
        finally:
            process.kill()


@posix
def test_a_killed_save_leaves_the_earlier_file(xy, tmp_path):
    path = tmp_path / "model.txt"
    on.LGBMOrdinalClassifier(n_estimators=2).fit(*xy).booster_.save_model(path)
    before = path.read_bytes()
    code = f"""{DATA}
        import resource
        booster = on.LGBMOrdinalClassifier(n_estimators=5).fit(x, y).booster_
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # dies on writing past 1000 bytes
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        booster.save_model({str(path)!r})
    """
    assert run(code).returncode == -signal.SIGXFSZ
    assert path.read_bytes() == before


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_ten_thousand_calls_leak_nothing():
    code = f"""{DATA}
        import sys
        from ordinal_native._loss.likelihood import Labels, Likelihood
        from ordinal_native._loss.links import LINKS
        likelihood, thresholds = Likelihood(LINKS["probit"], 1), np.array([-1.0, 0, 1])
        score, labels = x[:40_000, 0].copy(), Labels(y[:40_000])

        def usage(calls):
            for _ in range(calls):
                likelihood.training_objective(thresholds, score, labels, with_sums=True)
            pages = int(open("/proc/self/statm").read().split()[1])
            resident = pages * os.sysconf("SC_PAGESIZE")
            return np.array([resident, sys.getallocatedblocks(), sys.getrefcount(score)])

        before = usage(1000)
        print(*usage(10_000) - before)
    """
    resident, objects, references = map(int, run(code).stdout.split())
    assert resident < 4e6  # one leaked table would be 3e8
    assert objects < 1000
    assert references == 0
