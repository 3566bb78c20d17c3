"""Models nest in any way, and each way predicts, saves and exports with no code of its own."""

import json

import onnxruntime
import pytest
from doors import one_score, sequential
from numpy.testing import assert_allclose, assert_array_equal

from ordinal_native._inference.batches import Batch
from ordinal_native._inference.predictor import Predictor
from ordinal_native._models.combined import Mixture, Split
from ordinal_native._onnx.export import export_classifier
from ordinal_native._saving.records import from_record, to_record


def proba(model, x):
    return Batch(Predictor(model), x, threads=1).proba()


@pytest.fixture(scope="module")
def nested(xy):
    """A mixture of a score, and of a split whose inner model is a chain."""
    x, y = xy
    score = one_score(x, y).__ordinal_model__
    middle = (y == 1) | (y == 2)
    chain = sequential(x[middle], y[middle]).__ordinal_model__
    split = Split(score.levels, score.features, score, {range(1, 3): chain})
    return Mixture.with_equal_weights({"main": score, "split": split})


def test_probabilities_follow_the_definition(nested, xy):
    x, split = xy[0], nested.parts["split"][0].model
    outer = proba(split.outer, x)
    shared_out = outer.copy()
    shared_out[:, 1:3] = outer[:, 1:3].sum(axis=1, keepdims=True) * proba(*split.inners.values(), x)
    assert_allclose(proba(nested, x), (outer + shared_out) / 2, rtol=1e-14)


def test_a_shared_part_is_saved_once(nested, xy):
    record = json.loads(json.dumps(to_record(nested)))
    kinds = [entry["kind"] for entry in record["models"]]
    assert kinds == ["score", "score", "chain", "split", "mixture"]
    assert_array_equal(proba(from_record(record), xy[0]), proba(nested, xy[0]))


def test_the_graph_gives_the_same_probabilities(nested, xy):
    exported = export_classifier(nested)
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    assert_allclose(session.run(None, {"X": xy[0]})[0], proba(nested, xy[0]), atol=1e-13)
