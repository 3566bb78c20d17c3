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
from combinations import draw
from numpy.testing import assert_allclose, assert_array_equal

import ordinal_native as on
from ordinal_native._common import options

DRAWS = int(os.environ.get("COMBINATIONS", "60"))
SHARES = [0.05, 0.3, 0.5, 0.7, 0.95]
# A few rounds on a few rows may learn nothing; calibration rows are few, and tails heavy.
pytestmark = pytest.mark.filterwarnings(
    "ignore:No tree could|.*worse than the|.*too few rows|.*alone decides|.*last finite bound"
)


def is_regressor(model):
    return isinstance(model, on.LGBMOrdinalRegressor)


def summary(model, table, keywords):
    """Columns that all rise with the outcome: quantiles and the mean, or upper tails."""
    if is_regressor(model):
        return np.c_[model.predict_quantile(table, SHARES), model.predict(table)]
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


def check_regressor(model, table):
    quantiles = model.predict_quantile(table, SHARES)
    assert (np.diff(quantiles) >= 0).all()
    # The CDF may rise steeply within the rounding of a quantile, or of its ratio to the size.
    relative_to = model.__ordinal_model__.relative_to
    rounding = np.abs(quantiles[0]) * (relative_to.rounding if relative_to else 0)
    cdf = model.predict_cdf(table, np.nextafter(quantiles[0] + rounding, np.inf))
    assert (np.diff(cdf) >= 0).all()
    ends = model.predict_quantile(table, [0, 1])
    # Under censoring, some mass lies beyond the highest quantile.
    assert (cdf[0] >= np.array(SHARES) - 1e-9)[quantiles[0] < ends[0, 1]].all()
    fine = model.predict_quantile(table, (np.arange(4000) + 0.5) / 4000).mean(axis=1)
    assert_allclose(model.predict(table), fine, atol=1e-3 * np.ptp(ends))
    bound = quantiles[:, 2]
    below, above = (model.predict(table, clip=clip) for clip in ((None, bound), (bound, None)))
    assert_allclose(below + above - bound, model.predict(table), atol=1e-9)


def check_contributions(model, table, keywords):
    def total(**arguments):
        return model.predict_contrib(table, **arguments, **keywords).sum(axis=1)

    if is_regressor(model):
        mean, at = model.predict(table), np.median(model.predict(table))
        cdf = model.predict_cdf(table, at)
    else:
        mean, at = model.predict_proba(table, **keywords) @ model.classes_, 1
        cdf = model.predict_cumulative(table, **keywords)[:, 1]
    if hasattr(model, "predict_latent"):
        assert_allclose(total(output="latent"), model.predict_latent(table, **keywords), atol=1e-9)
    default = "latent" if isinstance(model, on.LGBMOrdinalClassifier) else "mean"
    assert_array_equal(total(), total(output=default))
    assert_allclose(total(output="mean"), mean, atol=1e-9)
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
    exported = model.to_onnx(SHARES) if is_regressor(model) else model.to_onnx()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported.SerializeToString(), settings)
    if is_regressor(model):
        mean, quantiles = session.run(None, {"X": drawn.new_x})
        assert_allclose(np.c_[quantiles, mean], summary(model, table, {}), atol=1e-8)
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
        check_regressor(model, table)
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
    """The names in backticks, and the other cells, of each row of a table in docs/api.md."""
    text = (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")
    for line in text.partition(header)[2].partition("\n\n")[0].splitlines()[2:]:
        first, *others = (cell.strip() for cell in line.strip("|").split("|"))
        yield re.findall(r"`(\w+)`", first), others


def test_the_reference_has_the_code_s_tables():
    columns = options.ONE_SCORE, options.SEQUENTIAL, options.BLEND, options.REGRESSOR
    taken_by = {
        name: tuple(cls for cls, cell in zip(columns, cells, strict=True) if cell == "yes")
        for names, cells in documented_rows("| Option | one score |")
        for name in names
    }
    assert taken_by == options.TAKEN_BY
    pairs = {tuple(names): reason for names, [reason] in documented_rows("| Refused together |")}
    assert pairs == options.EXCLUSIONS


@pytest.mark.parametrize("option", options.TAKEN_BY)
def test_an_option_is_refused_with_the_estimators_that_take_it(option, small):
    takers = options.TAKEN_BY[option]
    others = {*options.TAKEN_BY["levels"], options.REGRESSOR} - {*takers}
    for cls in (getattr(on, name) for name in others):
        # The blend's constructor takes no keywords but its own, so Python refuses the others.
        message = f"take {option}.* {' or '.join(takers)}|Blended.* keyword argument '{option}'"
        with pytest.raises((TypeError, ValueError), match=message):
            if option == "Ranges":
                cls().fit(small[0], on.Ranges(small[1], small[1].clip(1)))
            elif (
                option in ("raw_score", "num_iteration") and cls is not on.BlendedOrdinalClassifier
            ):
                # These are also among LightGBM's parameters, which the constructor takes.
                on.SequentialOrdinalClassifier(n_estimators=1).fit(*small).predict(
                    small[0], **{option: 1}
                )
            else:
                cls(**{option: 1}).fit(*small)
