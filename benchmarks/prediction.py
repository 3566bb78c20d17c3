"""Time predict_proba beside LightGBM and ONNX Runtime on the same trees.

usage: python benchmarks/prediction.py [--rows N]        (on an idle machine)
"""

import argparse
import copy
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import lightgbm as lgb
import numpy as np
import onnxruntime
import pandas as pd
from peers import stopped
from sklearn.model_selection import train_test_split

import ordinal_native as on
from common import Array, best_seconds, draw_features, print_table
from ordinal_native._frontends.estimator import Estimator
from ordinal_native._native import runtime

Engines = dict[str, Callable[..., object]]
Rows = Iterator[list[object]]
CLASSES, TREES, TRAINING_ROWS, BATCH = 5, 100, 10_000, 10_000
HEADER = "ours", "LightGBM", "ONNX Runtime", "LightGBM over ours", "ONNX Runtime over ours"


def fit(x: Array | pd.DataFrame, y: Array, trees: int = TREES) -> on.LGBMOrdinalClassifier:
    """A model with exactly so many trees."""
    return on.LGBMOrdinalClassifier(n_estimators=trees, early_stopping=False, n_jobs=1).fit(x, y)


def engines(model: on.LGBMOrdinalClassifier, threads: int = 1) -> Engines:
    """Three ways through the model's trees. LightGBM stops at the score, which favours it."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Its idle threads would take the cores from the next engine.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    graph = model.to_onnx().SerializeToString()
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    return {
        "ours": copy.copy(model).set_params(n_jobs=threads).predict_proba,
        "LightGBM": partial(model.booster_.lightgbm.predict, num_threads=threads),
        "ONNX Runtime": lambda x: session.run(["probabilities"], {"X": x}),
    }


def microseconds(ways: Engines, x: Array | pd.DataFrame) -> list[float]:
    """Each engine's time for a row. A call that takes over half a second is timed only once."""
    seconds, quick = {}, {}
    for name, predict in ways.items():
        predict(x[:1])  # builds whatever is built on first use
        start = time.perf_counter()
        predict(x)
        seconds[name] = time.perf_counter() - start
        if seconds[name] < 0.5:
            quick[name] = partial(predict, x)
    seconds |= best_seconds(quick, turns=3)
    return [1e6 * value / len(x) for value in seconds.values()]


def with_ratios(times: list[float]) -> list[float]:
    """The times, and then each later one over the first."""
    return [*times, *(other / times[0] for other in times[1:])]


def by_batch(ways: Engines, x: Array) -> Rows:
    """One row for each power of ten."""
    for power in range(len(str(len(x)))):
        yield [f"{10**power:,}", *with_ratios(microseconds(ways, x[: 10**power]))]


def by_instruction_set(ways: Engines, x: Array) -> Rows:
    """Print a row for each instruction set. The other engines have no such choice."""
    others, chosen = microseconds(ways, x)[1:], runtime.SIMD
    for runtime.SIMD in on.build_info()["simd_available"]:
        yield [runtime.SIMD, *with_ratios(microseconds({"ours": ways["ours"]}, x) + others)]
    runtime.SIMD = chosen


def as_frame(x: Array, rng: np.random.Generator) -> pd.DataFrame:
    """Two informative columns become shuffled categories, and 5% of all cells go missing."""
    frame = pd.DataFrame(x, columns=[f"x{i}" for i in range(x.shape[1])])
    for name in ("x1", "x2"):
        codes = np.digitize(frame[name], np.linspace(-2, 2, 19)) * 7 % 20
        frame[name] = pd.Categorical.from_codes(codes, [f"c{i}" for i in range(20)])
    return frame.mask(rng.random(x.shape) < 0.05)


def on_frames(model: on.LGBMOrdinalClassifier, frame: pd.DataFrame) -> Rows:
    """ONNX Runtime takes only numbers, so its time includes making them from the frame."""
    ways = engines(model)
    on_codes = ways["ONNX Runtime"]

    def on_frame(rows: pd.DataFrame) -> object:
        codes = {name: rows[name].cat.codes.replace(-1, np.nan) for name in ("x1", "x2")}
        return on_codes(rows.assign(**codes).to_numpy(np.float64))

    for rows in (frame[:1], frame):
        times = microseconds(ways | {"ONNX Runtime": on_frame}, rows)
        yield [f"{len(rows):,}", *with_ratios(times)]


def of_blend(training: tuple[Array, Array], x: Array) -> Rows:
    """Each model as its defaults make it."""
    blend = on.BlendedOrdinalClassifier(n_jobs=1).fit(*training)
    multiclass = lgb.LGBMClassifier(n_jobs=1, verbose=-1).fit(*training)
    ways: Engines = {"blend": blend.predict_proba, "multiclass": multiclass.predict_proba}
    for rows in (x[:1], x):
        yield [f"{len(rows):,}", *with_ratios(microseconds(ways, rows))]


def of_regressor(training: tuple[Array, Array], x: Array) -> Rows:
    """Beside least squares for a mean, and beside a quantile model for each probability."""
    ours, probabilities = on.LGBMOrdinalRegressor(n_jobs=1).fit(*training), np.arange(0.05, 1, 0.1)
    split = train_test_split(np.arange(len(training[1])), test_size=0.15, random_state=0)
    objectives = [
        {"objective": "l2"},
        *({"objective": "quantile", "alpha": a} for a in probabilities),
    ]
    mean, *ten = (
        partial(
            stopped(objective, pd.DataFrame(training[0]), training[1], split).predict, num_threads=1
        )
        for objective in objectives
    )
    questions: dict[str, tuple[Callable[..., object], Callable[..., object]]] = {
        "mean": (ours.predict, mean),
        "clipped mean": (partial(ours.predict, clip=(1.5, 3.5)), mean),
        "ten quantiles": (
            partial(ours.predict_quantile, quantiles=probabilities),
            lambda rows: [predict(rows) for predict in ten],
        ),
    }
    for name, (own, other) in questions.items():
        for rows in (x[:1], x):
            times = microseconds({"ours": own, "LightGBM": other}, rows)
            yield [name, f"{len(rows):,}", *with_ratios(times)]


def after_loading(models: dict[str, Estimator], row: Array) -> Rows:
    """The shortest of five loads of each model's file, and of the first predictions after them."""
    for name, model in models.items():
        with tempfile.TemporaryDirectory() as folder:
            path, times = Path(folder, "model.txt"), []
            model.save_model(path)
            for _ in range(5):
                start = time.perf_counter()
                opened = model.load(path)
                loaded = time.perf_counter()
                opened.predict(row)
                times.append([loaded - start, time.perf_counter() - loaded])
            yield [name, path.stat().st_size / 1e6, *with_ratios([*1e3 * np.min(times, axis=0)])]


def main() -> None:
    """Print every table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="the largest batch")
    most, rng = parser.parse_args().rows, np.random.default_rng(0)
    known, y = draw_features(min(most, TRAINING_ROWS), CLASSES, rng)
    known, x = known.astype(np.float64), rng.standard_normal((most, known.shape[1]))
    model, batch, large = fit(known, y), x[:BATCH], x[: 10 * BATCH]
    ways = engines(model)
    print(on.build_info(), "LightGBM", lgb.__version__, "ONNX Runtime", onnxruntime.__version__)
    print(f"\nK = {CLASSES}, 20 features; unless stated, {TREES} trees of 31 leaves and one thread")

    print_table("µs per row", ["rows", *HEADER], by_batch(ways, x))

    title = f"µs per row; {len(batch):,} rows"
    counts = TREES // 10, TREES, 4 * TREES, 10 * TREES
    rows = ([n, *with_ratios(microseconds(engines(fit(known, y, n)), batch))] for n in counts)
    print_table(title, ["trees", *HEADER], rows)
    print_table(title, ["instruction set", *HEADER], by_instruction_set(ways, batch))

    rows = ([n, *with_ratios(microseconds(engines(model, n), large))] for n in (1, 2))
    print_table(f"µs per row; {len(large):,} rows", ["threads", *HEADER], rows)

    rows = on_frames(fit(as_frame(known, rng), y), as_frame(large, rng))
    print_table("µs per row; a pandas frame with categories and NaN", ["rows", *HEADER], rows)

    header = "rows", "blend", "LGBMClassifier", "LGBMClassifier over blend"
    rows = of_blend((known[:5000], y[:5000]), batch)
    print_table(f"µs per row; default models, fitted on {len(y[:5000]):,} rows", header, rows)

    amount = y + rng.random(len(y))
    header = "answer", "rows", "ours", "LightGBM", "LightGBM over ours"
    print_table("µs per row; the regressor", header, of_regressor((known, amount), batch))

    models = {
        "one score, 400 trees": fit(known, y, 4 * TREES),
        "blend": on.BlendedOrdinalClassifier(n_jobs=1).fit(known, y),
        "regressor": on.LGBMOrdinalRegressor(n_jobs=1).fit(known, amount),
    }
    header = "model", "MB", "load", "first prediction", "first prediction over load"
    print_table("ms after starting from a file", header, after_loading(models, x[:1]))


if __name__ == "__main__":
    main()
