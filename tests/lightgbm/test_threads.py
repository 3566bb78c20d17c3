"""Any calls on any threads are safe, and leave the process as it was. Each runs in a child."""

import os
import textwrap

import pytest
from processes import run

import ordinal_native as on

START = """
import threading, time
import lightgbm as lgb, numpy as np, pandas as pd, threadpoolctl
import ordinal_native as on
rng = np.random.default_rng(0)
x = rng.normal(size=(2000, 100)) * (rng.random((2000, 100)) < 0.1)
y = np.digitize(x[:, :20].sum(axis=1) + rng.normal(size=2000), [-1, 1])
"""
two_cores = pytest.mark.skipif(on.build_info()["threads"] < 2, reason="needs two threads")
linux = pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs Linux's /proc")


def printed(code, **environment):
    result = run(START + textwrap.dedent(code), **environment)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


@pytest.mark.parametrize("by_process", [False, True], ids=["count by thread", "count by process"])
def test_calls_with_different_thread_counts_overlap(by_process):
    code = f"""
        if {by_process}:  # as on Windows
            on._lightgbm.private_api.openmp_function = lambda name: None
        model = on.LGBMOrdinalClassifier(n_estimators=20, n_jobs=4).fit(x, y)
        calls = [
            lambda: model.predict_contrib(x[:300]),
            lambda: model.predict(x, pred_leaf=True),
            lambda: on.LGBMOrdinalClassifier(n_estimators=3).fit(x, y).predict_proba(x),
            lambda: on.LGBMOrdinalRegressor(n_estimators=3, n_jobs=3).fit(x, y).predict(x),
            lambda: on.cv({{"verbose": -1, "n_jobs": 2}}, lgb.Dataset(x, y), 2).popitem()[1],
        ]
        expected, end, agree = [call() for call in calls], time.time() + 2, []

        def repeat(call, result):
            while time.time() < end:
                agree.append(np.allclose(call(), result))
            agree.append("done")

        threads = [threading.Thread(target=repeat, args=pair) for pair in zip(calls, expected)]
        for step in threading.Thread.start, threading.Thread.join:
            list(map(step, threads))
        print(all(agree), agree.count("done"))
    """
    assert printed(code) == ["True", "5"]


def test_no_setting_changes():
    code = """
        import multiprocessing
        before = threadpoolctl.threadpool_info(), threading.active_count()
        for _ in range(3):
            on.BlendedOrdinalClassifier(n_jobs=8, progress=True).fit(x[:500], y[:500])
        model = on.LGBMOrdinalRegressor(n_jobs=1, n_estimators=5, progress=True).fit(x, y)
        on.diagnostics.proportional_odds(model, x, y)
        print(before == (threadpoolctl.threadpool_info(), threading.active_count()))
        multiprocessing.set_start_method("spawn")
    """
    assert printed(code, OPENBLAS_NUM_THREADS="2") == ["True"]


@linux
def test_one_job_starts_no_thread():
    code = """
        import os, pickle
        before, many = len(os.listdir("/proc/self/task")), np.tile(x[:, :6], (10, 1))
        for cls in on.LGBMOrdinalClassifier, on.LGBMOrdinalRegressor:
            model = pickle.loads(pickle.dumps(cls(n_jobs=1, n_estimators=9).fit(x[:, :6], y)))
            on.metrics.scorer("log_loss")(model, many, np.tile(y, 10))
            on.diagnostics.proportional_odds(model, many, np.tile(y, 10))
            on.plot.feature_effect(model, many, 0)
            model.predict_contrib(many), model.feature_importances_
        print(len(os.listdir("/proc/self/task")) - before)
    """
    assert printed(code, MPLBACKEND="agg") == ["0"]


def test_a_method_for_constraints_that_are_not_there():
    code = """
        frame = pd.DataFrame({"x": x[:, 0], "kind": pd.Categorical(y + rng.integers(5, size=2000))})
        for signs in None, [], [0, 0], [1, 0]:
            params = {"mc_method": "advanced", "monotone_constraints": signs, "verbose": -1}
            print(on.LGBMOrdinalClassifier(**params).fit(frame, y).n_estimators_ > 0)
            print(on.train(params, lgb.Dataset(frame, y), 9).num_trees() > 0)
    """
    assert printed(code) == ["True"] * 8


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("option", ["pred_contrib", "pred_leaf"])
def test_an_interrupt_stops_a_long_call_early(option):
    code = f"""
        import signal
        model = on.LGBMOrdinalClassifier(n_estimators=300, early_stopping=False, n_jobs=1)
        model.fit(x[:, :8], y)
        many, seen = np.tile(x[:, :8], (200, 1)), []
        signal.signal(signal.SIGALRM, lambda *_: seen.append(1) or len(seen) == 10 and 1 / 0)
        signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
        try:
            model.predict(many, {option}=True)
        except ZeroDivisionError:  # Python had its turn 10 times before the call ended
            print("stopped")
        signal.setitimer(signal.ITIMER_REAL, 0)
    """
    assert printed(code) == ["stopped"]


@pytest.mark.parametrize("places", [{}, {"OMP_PLACES": "cores"}], ids=str)
def test_a_quota_of_cpus_holds_when_binding_is_off(places):
    code = "import ordinal_native as on; print(on.build_info()['threads'])"
    assert printed(code, OMP_PROC_BIND="FALSE", LOKY_MAX_CPU_COUNT="1", **places) == ["1"]
