"""Regressors' models with chosen thresholds and no trees, for scores that a test makes up."""

import numpy as np
from scipy.special import logit

from ordinal_native._inference.distributions import Distributions
from ordinal_native._inference.formula import summariser_of
from ordinal_native._loss.links import LINKS
from ordinal_native._models.combined import Mixture, ScaledScore, Split
from ordinal_native._models.model import Score
from ordinal_native._models.numeric import NumericModel
from ordinal_native._outcomes.binning import Binning
from ordinal_native._outcomes.levels import Levels
from ordinal_native._outcomes.numeric_labels import NumericLabels


def made_score(levels, link, thresholds):
    return Score(levels, None, LINKS[link], None, np.array([thresholds]), None)


def bins_of(y, most):
    return Binning(most).forms(NumericLabels.read(y, "y"), None)[0]


def ranks_in(bins, y):
    return bins.target(NumericLabels.read(y, "y"), None).lowest


def distributions_of(model, scores, threads=1):
    return Distributions(model.bins, summariser_of(model), scores, None, threads)


def distributions_with(bins, proba, scores=(0.0,)):
    """Distributions whose levels have these probabilities at a score of 0."""
    score = made_score(Levels(range(len(bins))), "logit", logit(np.cumsum(proba)[:-1].clip(0, 1)))
    return distributions_of(NumericModel.of(score, bins), np.array([scores], float))


def made_model(bins, link, rng):
    """One part of each shape that a regressor can have."""
    count = len(bins)

    def score(count):
        return made_score(Levels(range(count)), link, np.sort(rng.normal(size=count - 1)))

    def scaled_score(count):
        return ScaledScore(Levels(range(count)), None, score(count), score(2))

    def gated(sizes):
        """Segments with so many levels each."""
        if len(sizes) == 1:
            return scaled_score(sizes[0]) if sizes[0] > 1 else None
        sides = {range(1): gated(sizes[:1]), range(1, 2): gated(sizes[1:])}
        inners = {side: inner for side, inner in sides.items() if inner}
        return Split(Levels(range(sum(sizes))), None, score(2), inners)

    main, half = score(count), count // 2
    parts = {
        "main": main,
        "spread": scaled_score(count),
        "upper half": Split(main.levels, None, main, {range(half, count): score(count - half)}),
        "above a spike": gated([1, count - 1]),
        "below a spike": gated([count - 1, 1]),
        "around a spike": gated([half, 1, count - half - 1]),
    }
    return NumericModel.of(Mixture.with_equal_weights(parts), bins)
