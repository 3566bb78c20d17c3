"""The plots draw the model's own numbers, and users' text stays text."""

import io
import itertools

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import ordinal_native as on

LEVELS = ["_none", "$1 to $5", r"$\bad{$", "top"]


@pytest.fixture(scope="module")
def fitted(xy):
    x = pd.DataFrame({"$x^$": xy[0][:, 0], "kind": np.where(xy[0][:, 1] > 0, "$a_$", "b")})
    y = np.array(LEVELS)[xy[1]]
    return on.LGBMOrdinalClassifier(levels=LEVELS, n_estimators=60, n_jobs=1).fit(x, y), x, y


@pytest.fixture
def ax():
    return Figure().subplots()


def drawn_text(ax):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := io.StringIO(), format="svg")
    return svg.getvalue()


def test_level_probabilities(fitted, ax):
    model = fitted[0]
    assert on.plot.level_probabilities(model, ax) is ax
    assert_allclose([line.get_xdata()[0] for line in ax.lines[:3]], model.thresholds_)
    expected = on.OrdinalLoss(model.thresholds_).predict_proba(ax.lines[3].get_xdata())
    assert_allclose([line.get_ydata() for line in ax.lines[3:]], expected.T)
    text = drawn_text(ax)
    assert all(f">{level}<" in text for level in LEVELS)


def test_plots_show_where_the_rows_are(fitted, ax):
    model, x, _ = fitted
    for draw, values in [
        (lambda: on.plot.level_probabilities(model, ax), model.predict_latent(x)),
        (lambda: on.plot.feature_effect(model, x, 0, ax), x["$x^$"]),
    ]:
        ax.clear()
        ticks = [segment[0, 0] for segment in draw().child_axes[0].collections[0].get_segments()]
        assert_allclose(ticks, np.quantile(values, np.arange(0.01, 1, 0.02)), atol=0.1)
        assert np.ptp(ax.get_xlim()) < 1.2 * np.ptp(values)


def test_calibration(fitted, ax):
    assert on.plot.calibration(*fitted, bins=4, ax=ax) is ax
    assert len(ax.lines) == 4
    for k, line in enumerate(ax.lines[1:]):
        fraction = np.isin(fitted[2], LEVELS[: k + 1]).mean()
        assert_allclose(line.get_ydata().mean(), fraction, atol=0.003)  # ties unbalance the groups
        assert_allclose(line.get_xdata(), line.get_ydata(), atol=0.1)


def test_feature_effect(fitted, ax):
    model, x, _ = fitted
    assert on.plot.feature_effect(model, x[:200], "kind", ax) is ax
    expected = model.predict_cumulative(x[:200].assign(kind="b")).mean(axis=0)
    assert_allclose([bar.get_y() + bar.get_height() for bar in ax.patches[1::2]], expected)
    assert ">$a_$<" in drawn_text(ax)
    ax.clear()
    assert len(on.plot.feature_effect(model, x, 0, ax).collections) == 4
    assert ">$x^$<" in drawn_text(ax)
    with pytest.raises(ValueError, match="feature='age'"):
        on.plot.feature_effect(model, x, "age", ax)


def test_training_history(fitted, ax):
    model = fitted[0]
    assert on.plot.training_history(model, ax) is ax
    assert_allclose([line.get_ydata()[-1] for line in ax.lines], model.thresholds_)
    assert all(f">{level}<" in drawn_text(ax) for level in LEVELS[:-1])
    curve = ax.figure.axes[1].lines[0].get_ydata()
    assert_allclose(curve, model.evals_result_["valid_0"]["ordinal_log_loss"])
    assert ax.figure.axes[1].lines[1].get_xdata()[0] == np.argmin(curve) + 1


def test_a_booster_is_not_an_estimator(fitted, ax):
    model, x, y = fitted
    for draw, last in [(on.plot.calibration, y), (on.plot.feature_effect, 0)]:
        with pytest.raises(TypeError, match="one of our fitted estimators"):
            draw(model.booster_, x, last, ax=ax)


@pytest.fixture(scope="module")
def spiked():
    """A regressor, and new rows of which half are 0."""
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"x": rng.normal(size=4000), "kind": rng.choice(["a", "b"], 4000)})
    y = (x["x"] + rng.normal(size=4000)).clip(0).to_numpy()
    model = on.LGBMOrdinalRegressor(n_levels=24, n_jobs=1, num_leaves=4).fit(x[:2000], y[:2000])
    return model, x[2000:], y[2000:]


def band(collection):
    """The lower and the upper edge of a filled band."""
    x, y = collection.get_paths()[0].vertices.T
    return np.array([(y[x == place].min(), y[x == place].max()) for place in np.unique(x)]).T


def test_quantile_fan(spiked, fitted, ax):
    model, x = spiked[0], spiked[1][:200]
    assert on.plot.quantile_fan(model, x, "x", 0.8, ax) is ax
    grid, median = ax.lines[0].get_data()
    expected = [model.predict_quantile(x.assign(x=v), [0.5, 0.1, 0.9]).mean(axis=0) for v in grid]
    assert_allclose([median, *band(ax.collections[0])], np.transpose(expected))
    ax.clear()
    on.plot.quantile_fan(model, x, "kind", [0.5, 0.8], ax)
    expected = model.predict_quantile(x.assign(kind="b"), [0.9, 0.75]).mean(axis=0)
    assert_allclose([bar.get_y() + bar.get_height() for bar in ax.patches[1::2]], expected)
    with pytest.raises(ValueError, match="coverage=90"):
        on.plot.quantile_fan(model, x, "x", 90, ax)
    with pytest.raises(TypeError, match="use feature_effect"):
        on.plot.quantile_fan(*fitted[:2], 0, ax=ax)


def test_calibration_of_distributions_is_flat_despite_a_spike(spiked, ax):
    model, x, y = spiked
    on.plot.calibration(model, x, y, 5, ax)
    assert_allclose([bar.get_height() for bar in ax.containers[0]], 0.2, atol=0.025)
    ax.clear()
    on.plot.calibration(model, x, 2 * y, 5, ax)
    assert ax.containers[0][-1].get_height() > 0.3


def test_calibration_keeps_ties_together_and_has_wilson_bands(rng):
    x = rng.integers(0, 2, (600, 1))
    y = rng.binomial(1, 0.3 + 0.4 * x[:, 0])
    model = on.LGBMOrdinalClassifier(n_estimators=20, n_jobs=1).fit(x, y)
    tests = [stats.binomtest(sum(y[x[:, 0] == v] == 0), sum(x[:, 0] == v)) for v in (1, 0)]
    for order in np.argsort(y), rng.permutation(600):
        ax = on.plot.calibration(model, x[order], y[order], ax=Figure().subplots())
        assert_allclose(ax.lines[1].get_ydata(), [test.statistic for test in tests])
        limits = [test.proportion_ci(method="wilson") for test in tests]
        assert_allclose(band(ax.collections[0]).T, limits)


def test_residuals(fitted, ax):
    model, x, y = fitted
    residual = pd.Series(on.diagnostics.residuals(model, x, y))
    assert on.plot.residuals(model, x, y, 0, 4, ax) is ax
    groups = residual.groupby(pd.qcut(x["$x^$"], 4, labels=False))
    assert_allclose(ax.lines[0].get_ydata(), groups.mean())
    assert_allclose(np.ptp(band(ax.collections[0]), axis=0), 2 * 1.96 * groups.sem(), rtol=0.02)
    ax.clear()
    on.plot.residuals(model, x, y, "kind", ax=ax)
    assert_allclose(ax.lines[0].get_ydata(), residual.groupby(x["kind"]).mean())
    assert ">$a_$<" in drawn_text(ax)


def test_a_regressor_s_levels_are_ranges_of_its_outcome(spiked, ax):
    model, x, _ = spiked
    on.plot.feature_effect(model, x[:100], "kind", ax)
    *_, second, first = (text.get_text() for text in ax.get_legend().get_texts())
    assert first == "0"  # half of the rows
    low, high = map(float, second.split(" to "))
    assert (low, high) == (float(f"{low:.3g}"), float(f"{high:.3g}"))
    below = model.predict_cdf(x[:100].assign(kind="a"), [0, high]).mean(axis=0)
    assert_allclose(np.cumsum([bar.get_height() for bar in ax.patches[:4:2]]), below, atol=2e-3)
    ax.clear()
    assert len(on.plot.level_probabilities(model, ax).lines) == 5 + 6
    ax.clear()
    assert len(on.plot.training_history(model, ax).lines) == 12


@pytest.mark.parametrize("kind", [on.SequentialOrdinalClassifier, on.BlendedOrdinalClassifier])
def test_models_with_several_scores(kind, small, ax):
    model = kind(n_jobs=1).fit(*small)
    with pytest.raises(TypeError, match="give some rows as X="):
        on.plot.level_probabilities(model, ax)
    curves = [line.get_ydata() for line in on.plot.level_probabilities(model, ax, X=small[0]).lines]
    assert_allclose(np.mean(curves, axis=1), model.predict_proba(small[0]).mean(axis=0), atol=0.01)
    assert_allclose(np.arange(4) @ curves, ax.lines[0].get_xdata())
    ax.clear()
    lines = on.plot.training_history(model, ax).lines
    assert len(lines) == (4 if kind is on.BlendedOrdinalClassifier else 3)
    assert all(line.get_markevery() == [line.get_ydata().argmin()] for line in lines)


def test_the_history_of_a_continued_model_keeps_its_rounds(xy, ax):
    first = on.LGBMOrdinalClassifier(n_estimators=5, early_stopping=False, n_jobs=1).fit(*xy)
    model = on.LGBMOrdinalClassifier(early_stopping=3, n_jobs=1)
    model.fit(xy[0][:300], xy[1][:300], eval_set=[(xy[0][300:], xy[1][300:])], init_model=first)
    curve, best = on.plot.training_history(model, ax).figure.axes[1].lines
    assert curve.get_xdata()[0] == 6
    assert curve.get_xdata()[curve.get_ydata().argmin()] == best.get_xdata()[0]


def assert_readable(ax):
    """The data keep their room, and no label is cut off or lies on another."""
    ax.figure.draw_without_rendering()
    assert min(ax.bbox.size / ax.figure.dpi) > 3
    ticks = [t for t in ax.get_xticklabels() + ax.get_yticklabels() if "word" in t.get_text()]
    boxes = [text.get_window_extent() for text in ticks + ax.get_legend().get_texts()]
    assert all(ax.figure.bbox.count_contains(box.corners()) == 4 for box in boxes)
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
    plt.close(ax.figure)


@pytest.mark.parametrize("count", [12, 100])
def test_long_and_many_labels_are_readable(count, rng):
    plt.switch_backend("agg")
    names = np.array([f"{'word ' * 15}{i:05}" for i in range(100)])
    x, y = pd.DataFrame({"kind": rng.choice(names[:12], 1000)}), names[np.arange(1000) % count]
    model = on.LGBMOrdinalClassifier(levels=names[:count], n_estimators=2, early_stopping=False)
    model.fit(x, y)
    assert_readable(on.plot.level_probabilities(model))
    assert_readable(on.plot.calibration(model, x, y))
    assert_readable(on.plot.feature_effect(model, x, "kind"))


@pytest.mark.parametrize("count", [3, 200])
def test_group_thresholds(count, fitted, xy, ax):
    x = pd.DataFrame({"x": xy[0][:, 0], "rater": [f"${i % count}$" for i in range(1200)]})
    y = np.where(x["rater"] == "$1$", xy[1].clip(max=2), xy[1])
    model = on.LGBMOrdinalClassifier(thresholds_by="rater", n_estimators=20, n_jobs=1)
    groups = model.fit(x.astype({"rater": "category"}), y).group_thresholds_
    assert on.plot.group_thresholds(model, ax) is ax
    drawn = np.transpose([line.get_ydata() for line in ax.lines[::2]])
    assert_allclose(drawn, sorted(groups.values(), key=np.mean))
    assert_allclose([line.get_ydata()[0] for line in ax.lines[1::2]], model.thresholds_)
    if count == 3:
        names = [tick.get_text().replace("\\", "") for tick in ax.get_xticklabels()]
        assert_allclose(drawn, [groups[name] for name in names])
    assert (">$1$<" in drawn_text(ax)) == (count == 3)
    with pytest.raises(ValueError, match="thresholds_by="):
        on.plot.group_thresholds(fitted[0], ax)


@pytest.mark.parametrize("feature", ["risk", "arm"])
def test_the_fan_is_open_past_the_last_finite_bound(feature, rng):
    x = pd.DataFrame({"risk": rng.normal(size=1500), "arm": rng.choice(["a", "b"], 1500)})
    time = np.exp(x["risk"] + 2 * (x["arm"] == "b") - 1 + rng.normal(size=1500) / 2)
    y = on.Ranges(np.minimum(time, 2), np.where(time > 2, np.inf, time))
    ax = on.plot.quantile_fan(on.LGBMOrdinalRegressor(num_leaves=4).fit(x, y), x, feature)
    median = ax.lines[0].get_ydata()
    assert median[0] < 1
    assert np.isnan(median[-1])
    assert ax.dataLim.y1 == pytest.approx(ax.get_ylim()[1])
    assert ax.dataLim.y1 > 2


@pytest.mark.parametrize("inches", [1.6, 2.5, 4, 8])
def test_the_ticks_of_a_stretched_calibration_plot_do_not_collide(inches, rng):
    x = rng.normal(size=(900, 2))
    y = np.digitize(x[:, 0] + rng.normal(size=900), [-2, -1, 0, 1, 2])
    model = on.LGBMOrdinalClassifier(n_estimators=5).fit(x, y)
    ax = on.plot.calibration(model, x, y, ax=plt.subplots(figsize=(inches, inches))[1])
    ax.figure.canvas.draw()
    for labels in ax.get_xticklabels(), ax.get_yticklabels():
        boxes = [label.get_window_extent() for label in labels]
        assert len(boxes) >= (3 if inches < 8 else 11)
        assert not any(a.overlaps(b) for a, b in itertools.pairwise(boxes))


def test_an_axis_of_dates_shows_dates(rng):
    days = rng.integers(1500, size=600)
    x, y = pd.DataFrame({"day": pd.Timestamp("2030") + pd.to_timedelta(days, "D")}), days // 400
    model = on.LGBMOrdinalRegressor(n_estimators=5).fit(x, y)
    for ax in (
        on.plot.feature_effect(model, x, "day"),
        on.plot.quantile_fan(model, x, "day"),
        on.plot.residuals(model, x, y, "day"),
    ):
        ax.figure.canvas.draw()
        assert "2032" in [label.get_text() for label in ax.get_xticklabels()]
