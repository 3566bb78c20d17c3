"""Saving and loading."""

import copy
import errno
import os
import pickle
from pathlib import Path

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from doors import blend, distribution, each_door, one_score, through
from numpy.testing import assert_array_equal

import ordinal_native as on
from ordinal_native._common.pickling import FORMAT_VERSION

FIXTURES = Path(__file__).parents[1] / "data"
LEVELS = ["löw\n", 'mid "x"', "pandas_categorical:", "\u2028top"]


@pytest.fixture(scope="module")
def frame(xy):
    words = np.array(["a\nb", "ordinal_native:", "é"])[np.digitize(xy[0][:, 0], [-0.5, 0.5])]
    return pd.DataFrame({"größe\n1": xy[0][:, 1], "the word": words})


@pytest.fixture(scope="module")
def booster(frame, xy):
    model = on.LGBMOrdinalClassifier("cloglog", LEVELS, n_estimators=12, n_jobs=1, num_leaves=4)
    return model.fit(frame, [LEVELS[k] for k in xy[1]]).booster_


@pytest.fixture
def path(booster, tmp_path):
    booster.save_model(tmp_path / "modèle.txt")
    return tmp_path / "modèle.txt"


def test_copies_are_whole(booster, frame, path):
    for other in (
        on.OrdinalBooster.load(path),
        copy.deepcopy(booster),
        pickle.loads(pickle.dumps(booster)),
    ):
        assert (other.levels.tolist(), other.link) == (LEVELS, "cloglog")
        assert (other.best_iteration, other.best_score) == (12, booster.best_score)
        for trees in (None, 3):
            assert_array_equal(
                other.predict_proba(frame, trees), booster.predict_proba(frame, trees)
            )


def test_a_stock_booster_reads_the_trees_and_categories(booster, frame, path):
    reordered = frame.astype({"the word": pd.CategoricalDtype(["é", "a\nb", "ordinal_native:"])})
    plain = path.rename(path.with_name("model.txt"))  # LightGBM on Windows needs an ASCII path
    assert_array_equal(
        lgb.Booster(model_file=plain).predict(reordered), booster.predict_latent(frame)
    )


def test_windows_line_ends_and_byte_order_mark(booster, frame, path):
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert_array_equal(
        on.OrdinalBooster.load(path).predict_proba(frame), booster.predict_proba(frame)
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        *[(lambda text, n=n: text[:n], "truncated") for n in (0, 3, 900, -300, -5)],
        (lambda text: text[: text.rindex("\npandas_cat") + 1], "truncated"),
        (lambda text: "a,b\n1,2\n", "not an ordinal-native model"),
        (lambda text: lgb.Booster(model_str=text).model_to_string(), "plain LightGBM model"),
        (lambda text: text.replace('"format_version": ', '"format_version": 9'), "newer format"),
        (lambda text: text.replace("num_leaves=4", "num_leaves=9"), "damaged"),
        (lambda text: text.replace("cloglog", "probit"), "damaged"),
    ],
)
def test_a_bad_file_says_what_it_is(path, change, message):
    path.write_text(change(path.read_text("utf-8")), "utf-8")
    with pytest.raises(ValueError, match=message):
        on.OrdinalBooster.load(path)


def test_a_failed_save_leaves_the_earlier_file(booster, path, monkeypatch):
    before = path.read_bytes()

    def disk_full(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        booster.save_model(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "nt", reason="only Windows refuses to replace an open file")
def test_an_open_file_is_named_and_kept(booster, path):
    path.write_text("earlier")
    with path.open(), pytest.raises(PermissionError, match=r"open.*another path.*modèle"):
        booster.save_model(path)
    assert path.read_text() == "earlier"
    assert list(path.parent.iterdir()) == [path]


def test_levels_that_are_not_numbers_or_text_are_refused(xy, tmp_path):
    model = on.LGBMOrdinalClassifier(n_estimators=2).fit(xy[0], pd.cut(xy[0][:, 0], 3))
    with pytest.raises(TypeError, match=r"Interval.*pickle"):
        model.booster_.save_model(tmp_path / "model.txt")
    assert not list(tmp_path.iterdir())


def test_the_current_format_has_fixtures():
    assert len(list(FIXTURES.glob(f"format_{FORMAT_VERSION}/*.txt"))) == 11


def test_each_class_names_the_one_that_opens_a_file():
    folder = FIXTURES / "format_1"
    assert on.OrdinalBooster.load(folder / "LGBMOrdinalClassifier.txt").link == "logit"
    assert lgb.Booster(model_file=folder / "LGBMOrdinalClassifier.txt").num_trees() == 3
    with pytest.raises(ValueError, match=r"BlendedOrdinalClassifier.*ordinal_native\.load"):
        on.OrdinalBooster.load(folder / "BlendedOrdinalClassifier.txt")
    with pytest.raises(ValueError, match=r"OrdinalBooster.*\.load"):
        on.LGBMOrdinalClassifier.load(folder / "OrdinalBooster.txt")


def test_a_copy_still_asks_for_its_offsets(xy, tmp_path):
    x, y = xy
    booster = on.train({"verbose": -1}, lgb.Dataset(x, y, init_score=x[:, 0]), 3)
    loaded = booster.save_model(tmp_path / "model").load(tmp_path / "model")
    for other in (loaded, pickle.loads(pickle.dumps(booster))):
        with pytest.raises(ValueError, match="init_score="):
            other.predict_proba(x)


@each_door
def test_load_opens_the_file_of_any_class(door, xy, tmp_path):
    model = door(*xy)
    model.save_model(tmp_path / "model")
    opened = on.load(tmp_path / "model")
    assert type(opened) is type(model)
    assert_array_equal(distribution(opened, xy[0]), distribution(model, xy[0]))


def test_a_failed_save_names_the_path_and_keeps_the_earlier_file(xy, tmp_path, monkeypatch):
    def run_out_of_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    model, path = one_score(*xy), tmp_path / "model"
    path.write_text("earlier", "utf-8")
    monkeypatch.setattr(os, "fsync", run_out_of_space)
    with pytest.raises(OSError, match="Nothing was saved: No space") as failure:
        model.save_model(path)
    assert (failure.value.errno, failure.value.filename) == (errno.ENOSPC, str(path))
    assert [one.read_text("utf-8") for one in tmp_path.iterdir()] == ["earlier"]


@through(one_score, blend)
def test_a_file_may_lose_or_gain_its_final_newline(door, small, tmp_path):
    model, path = door(*small), tmp_path / "model"
    model.save_model(path)
    for content in path.read_bytes()[:-1], path.read_bytes() + b"\n", path.read_bytes() + b"\r\n":
        path.write_bytes(content)
        assert_array_equal(model.load(path).predict_proba(small[0]), model.predict_proba(small[0]))
