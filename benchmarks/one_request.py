"""Time one row at a time, and a batch, beside the fastest other engines on the same trees.

usage: python benchmarks/one_request.py [--rows N]        (on an idle machine)

An engine that is not installed is left out. The others stop at the score, which favours them.
"""

import argparse
import importlib.util
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm as lgb
import numpy as np
from prediction import as_frame, engines, fit

import ordinal_native as on
from common import Array, best_seconds, draw_features, print_table

TREES, TURNS = 400, 10
Job = tuple[Callable[[Any], object], Sequence[Any]]  # a function, and the requests to give it


def peers(booster: lgb.Booster, folder: Path) -> dict[str, Callable[[Array], Any]]:
    """Return each installed engine's way to the trees' score, on one thread."""
    path, found = folder / "trees.txt", {}
    text = booster.model_to_string().replace(
        "\nfeature_names=", "\nobjective=regression\nfeature_names=", 1
    )
    path.write_text(text, "utf-8")
    if importlib.util.find_spec("lignum"):
        import lignum

        interpreted, compiled = lignum.load(str(path)), lignum.load(str(path))
        compiled.compile(work_dir=str(folder))
        found["pylignum"] = partial(interpreted.predict, n_jobs=1)
        found["pylignum, compiled"] = partial(compiled.predict, n_jobs=1)
    if importlib.util.find_spec("lleaves"):
        import lleaves

        model = lleaves.Model(str(path))
        model.compile()
        found["lleaves"] = partial(model.predict, n_jobs=1)
    if importlib.util.find_spec("daal4py"):
        import daal4py

        daal4py.daalinit(1)
        found["daal4py"] = daal4py.mb.convert_model(lgb.Booster(model_file=path)).predict
    return found


def percentiles(jobs: Mapping[str, Job]) -> dict[str, list[float]]:
    """Return the median and the 99th percentile of a call's µs. The jobs take turns."""
    times: dict[str, list[int]] = {name: [] for name in jobs}
    clock = time.perf_counter_ns
    for _ in range(TURNS):
        for name, (answer, requests) in jobs.items():
            answer(requests[0])  # builds whatever is built on first use
            for request in requests:
                start = clock()
                answer(request)
                times[name].append(clock() - start)
    return {name: (np.percentile(one, [50, 99]) / 1e3).tolist() for name, one in times.items()}


def compare_engines(model: on.LGBMOrdinalClassifier, x: Array) -> None:
    """Print each engine's time for different single rows, and for a batch."""
    with tempfile.TemporaryDirectory() as folder:
        others = peers(model.booster_.lightgbm, Path(folder))
        for name, predict in others.items():  # daal4py adds up in float32
            np.testing.assert_allclose(predict(x), model.predict_latent(x), atol=1e-4, err_msg=name)
        ways, rows = engines(model) | others, np.split(x[:1000], len(x[:1000]))
        single = percentiles({name: (predict, rows) for name, predict in ways.items()})
        batch = best_seconds({name: partial(predict, x) for name, predict in ways.items()}, turns=3)
    print_table(
        f"µs; {TREES} trees, 20 features, one thread",
        ["engine", "one row, median", "99th percentile", f"a row among {len(x):,}"],
        ([name, *single[name], 1e6 * batch[name] / len(x)] for name in ways),
    )


def compare_inputs(known: Array, y: Array, x: Array, rng: np.random.Generator) -> None:
    """Print our time for one request, by its form and by the model."""
    training, frame = as_frame(known, rng), as_frame(x[:1000], rng)
    records = frame.astype(object).where(frame.notna(), None).to_dict("records")
    one = fit(training, y, TREES)
    blend = on.BlendedOrdinalClassifier(n_jobs=1).fit(training, y)
    regressor = on.LGBMOrdinalRegressor(n_jobs=1).fit(training, y + rng.random(len(y)))
    jobs: dict[str, Job] = {
        "one score, a record": (one.predict_proba, records),
        "the same, with an unseen category": (
            one.predict_proba,
            [record | {"x1": f"new {i}"} for i, record in enumerate(records)],
        ),
        "the same, as a ready pandas frame": (
            one.predict_proba,
            [frame[i : i + 1] for i in range(len(frame))],
        ),
        "the blend, a record": (blend.predict_proba, records),
        "the regressor's mean, a record": (regressor.predict, records),
        "its three quantiles": (
            partial(regressor.predict_quantile, quantiles=[0.1, 0.5, 0.9]),
            records,
        ),
    }
    print_table(
        "µs for one request, with two category columns and missing values",
        ["request", "median", "99th percentile"],
        ([name, *times] for name, times in percentiles(jobs).items()),
    )


def main() -> None:
    """Print both tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000, help="to train on, and in the batch")
    count, rng = parser.parse_args().rows, np.random.default_rng(0)
    known, y = draw_features(count, 5, rng)
    known, x = known.astype(np.float64), rng.standard_normal(known.shape)
    print(on.build_info())
    compare_engines(fit(known, y, TREES), x)
    compare_inputs(known, y, x, rng)


if __name__ == "__main__":
    main()
