"""Any combination of options is refused by the tables, or gives a model that agrees with itself.

`make combinations` runs thousands of draws.
"""

import os
import pickle
import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from combinations import TAKEN_BY, draw
from numpy.testing import assert_allclose, assert_array_equal

import ordinal_native as on
from ordinal_native._common import options
from ordinal_native._frontends.parameters import ESTIMATORS

DRAWS = int(os.environ.get("COMBINATIONS", "60"))
PROBABILITIES = [0.05, 0.3, 0.5, 0.7, 0.95]
# A few rounds on a few rows may learn nothing; calibration rows are few, and tails heavy.
pytestmark = pytest.mark.filterwarnings("ignore:No tree could|.*worse than the|.*too few rows")


def is_regressor(model):
    return isinstance(model, on.LGBMOrdinalRegressor)


def known_clip(model):
    """No bounds if a regressor's mean is known, and else some within the limits of all rows."""
    fitted = model.__ordinal_model__
    if not any(fitted.needs_clip):
        return None
    lower, upper = fitted.limits(None if model.relative_to is None else np.array([1, 8])).T
    low, high = np.where(fitted.needs_clip, [lower.max(), upper.min()], [-np.inf, np.inf])
    return (low, high) if low <= high else pytest.skip("no bounds suit all sizes")


def summary(model, table, keywords):
    """Columns that all rise with the outcome: quantiles and the mean, or upper tails."""
    if is_regressor(model):
        mean = model.predict(table, clip=known_clip(model))
        return np.c_[model.predict_quantile(table, PROBABILITIES), mean].clip(-1e300, 1e300)
    return 1 - model.predict_cumulative(table, **keywords)


def check_classifier(model, table, keywords):
    proba = model.predict_proba(table, **keywords)
    assert ((proba >= 0) & (proba <= 1)).all()
    assert_allclose(proba.sum(axis=1), 1, atol=1e-12)
    assert_allclose(model.predict_cumulative(table, **keywords), proba.cumsum(axis=1), atol=1e-12)
    assert_array_equal(model.predict(table, **keywords), proba.argmax(axis=1))
    assert model.score(table, proba.argmax(axis=1), **keywords) == 1
    if isinstance(model, on.LGBMOrdinalClassifier):
        stages = list(model.staged_predict_proba(table, **keywords))
        assert_allclose(stages[-1], proba, atol=1e-12)
        first = model.predict_proba(table, num_iteration=1, **keywords)
        assert_allclose(stages[0], first, atol=1e-12)
        assert_array_equal(model.booster_.predict_proba(table, **keywords), proba)


def check_regressor(model, drawn, table):
    fitted, quantiles = model.__ordinal_model__, model.predict_quantile(table, PROBABILITIES)
    assert (quantiles[:, 1:] >= quantiles[:, :-1]).all()
    cdf = model.predict_cdf(table, quantiles, per_row=True)
    assert (np.diff(cdf) >= 0).all()
    assert (cdf >= np.array(PROBABILITIES) - 1e-9)[quantiles > -np.inf].all()
    sizes = None if model.relative_to is None else drawn.new_x[:, 3]
    low, high = np.broadcast_to(fitted.limits(sizes), (len(cdf), 2)).T
    assert np.isnan(model.predict_cdf(table, high + 1e3, per_row=True)[high < np.inf]).all()
    mean = model.predict(table, clip=(low, high))
    fine = model.predict_quantile(table, (np.arange(4000) + 0.5) / 4000).T.clip(low, high)
    ends = model.predict_quantile(table, [0, 1]).T.clip(low, high)
    # Quantiles of a ratio are rounded to the grid of y, and its mean is not.
    relative_to = fitted.bins.relative_to
    rounding = (
        0 if relative_to is None else relative_to.is_scaled(sizes) * relative_to.grid.step / 2
    )
    assert (np.abs(mean - fine.mean(axis=0)) <= 1e-3 * np.ptp(ends) + rounding).all()
    bound = quantiles[:, 2].clip(low, high)
    below, above = (model.predict(table, clip=clip) for clip in ((low, bound), (bound, high)))
    assert_allclose(below + above - bound, mean, atol=1e-9)
    if isinstance(drawn.y, np.ndarray) and sizes is None:
        weight = drawn.fit_keywords.get("sample_weight")
        errors = model.predict(drawn.table(drawn.x)) - drawn.y
        assert abs(np.average(errors, weights=weight)) < 0.01 * drawn.y.std()


def check_contributions(model, table, keywords):
    def total(**arguments):
        return model.predict_contrib(table, **arguments, **keywords).sum(axis=1)

    of_mean = {}
    if is_regressor(model):
        of_mean["clip"] = known_clip(model)
        mean = model.predict(table, **of_mean)
        cdf = model.predict_cdf(table, at := np.median(mean))
    else:
        mean, at = model.predict_proba(table, **keywords) @ model.classes_, 1
        cdf = model.predict_cumulative(table, **keywords)[:, 1]
    if hasattr(model, "predict_latent"):
        assert_allclose(total(output="latent"), model.predict_latent(table, **keywords), atol=1e-9)
    default = "latent" if isinstance(model, on.LGBMOrdinalClassifier) else "mean"
    assert_array_equal(total(**of_mean), total(output=default, **of_mean))
    assert_allclose(total(output="mean", **of_mean), mean, atol=1e-9)
    if not np.isnan(cdf).any():
        assert_allclose(total(output="cdf", at=at), cdf, atol=1e-9)


def check_constraints(model, drawn):
    x, keywords = drawn.new_x, drawn.new_keywords
    before = summary(model, drawn.table(x), keywords)

    def change(column):
        return summary(model, drawn.table(x + np.eye(5)[column]), keywords) - before

    if "monotone_constraints" in drawn.params:
        assert (change(0) >= -1e-10).all()
        assert (change(1) <= 1e-10).all()
    if drawn.params.keys() & {"interaction_constraints", "feature_contri"}:
        assert not change(2).any()
        keywords = {"clip": known_clip(model)} if is_regressor(model) else keywords
        assert not model.predict_contrib(drawn.table(x), output="mean", **keywords)[:, 2].any()


def check_intervals(model, table, drawn):
    model.conformalize(table, drawn.new_y, **drawn.new_keywords)
    low, high = model.predict_interval(table, 0.8, **drawn.new_keywords).T
    assert np.mean((low <= drawn.new_y) & (drawn.new_y <= high)) >= 0.8


def check_copies(model, table, keywords, path):
    for copy in model.save_model(path).load(path), pickle.loads(pickle.dumps(model)):
        assert_array_equal(summary(copy, table, keywords), summary(model, table, keywords))
        intervals = (one.predict_interval(table, 0.8, **keywords) for one in (copy, model))
        assert_array_equal(*intervals)


def check_export(model, table, drawn):
    if is_regressor(model):
        clip = known_clip(model) or (None, (0.2, 1.5))[drawn.params["random_state"] % 2]
    exported = model.to_onnx(PROBABILITIES, clip=clip) if is_regressor(model) else model.to_onnx()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported.SerializeToString(), settings)
    if is_regressor(model):
        mean, quantiles = session.run(None, {"X": drawn.new_x})
        assert_allclose(quantiles, model.predict_quantile(table, PROBABILITIES), atol=1e-8)
        assert_allclose(mean, model.predict(table, clip=clip), atol=1e-8)
        return
    expected = model.predict_proba(table, **drawn.new_keywords)
    assert_allclose(
        session.run(None, {"X": drawn.new_x} | drawn.new_keywords)[0], expected, atol=1e-11
    )


@pytest.mark.parametrize("seed", range(DRAWS))
def test_a_combination(seed, tmp_path):
    drawn = draw(seed)
    if drawn.refusals:
        with pytest.raises((TypeError, ValueError), match="|".join(drawn.refusals)):
            drawn.fit()
        return
    model, table, keywords = drawn.fit(), drawn.table(drawn.new_x), drawn.new_keywords
    if is_regressor(model):
        check_regressor(model, drawn, table)
    else:
        check_classifier(model, table, keywords)
    check_contributions(model, table, keywords)
    check_constraints(model, drawn)
    check_intervals(model, table, drawn)
    check_copies(model, table, keywords, tmp_path / "model")
    check_export(model, table, drawn)


def test_most_draws_fit():
    assert 0.1 < np.mean([bool(draw(seed).refusals) for seed in range(200)]) < 0.35


def documented_rows(header):
    """The names in backticks, and the other cells, of each row of a table in docs/choosing.md."""
    text = (Path(__file__).parents[1] / "docs" / "choosing.md").read_text("utf-8")
    for line in text.partition(header)[2].partition("\n\n")[0].splitlines()[2:]:
        first, *others = (cell.strip() for cell in line.strip("|").split("|"))
        yield re.findall(r"`(\w+)`", first), others


def test_the_manual_has_the_code_s_tables():
    columns = [*ESTIMATORS]
    taken_by = {
        name: tuple(cls for cls, cell in zip(columns, cells, strict=True) if cell == "yes")
        for names, cells in documented_rows("| Option | one score |")
        for name in names
    }
    assert taken_by == TAKEN_BY
    pairs = {tuple(names): reason for names, [reason] in documented_rows("| Refused together |")}
    assert pairs == options.EXCLUSIONS


@pytest.mark.parametrize("option", TAKEN_BY)
def test_an_option_is_refused_with_the_estimators_that_take_it(option, small):
    takers = TAKEN_BY[option]
    others = {*ESTIMATORS} - {*takers}
    for cls in (getattr(on, name) for name in others):
        message = f"take {option}.* {' or '.join(takers)}"
        with pytest.raises((TypeError, ValueError), match=message):
            if option == "Ranges":
                cls().fit(small[0], on.Ranges(small[1], small[1].clip(1)))
            elif option in ("raw_score", "num_iteration"):
                # These are also among LightGBM's parameters, which the constructor takes.
                on.SequentialOrdinalClassifier(n_estimators=1).fit(*small).predict(
                    small[0], **{option: 1}
                )
            else:
                cls(**{option: 1}).fit(*small)
