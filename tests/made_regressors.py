"""Regressors' models with chosen thresholds and no trees, for scores that a test makes up."""

import numpy as np
from scipy.special import logit

from ordinal_native._inputs.levels import Levels
from ordinal_native._loss.links import LINKS
from ordinal_native._models.distributions import Distributions
from ordinal_native._models.mixture import Mixture
from ordinal_native._models.score import Score
from ordinal_native._models.split import Split
from ordinal_native._models.spread import Spread


def made_score(levels, link, thresholds):
    return Score(levels, None, LINKS[link], None, np.array([thresholds]), None)


def distributions_with(bins, proba, scores=(0.0,)):
    """Distributions whose levels have these probabilities at a score of 0."""
    model = made_score(bins, "logit", logit(np.cumsum(proba)[:-1].clip(0, 1)))
    return Distributions(model, np.array([scores], float), None, 1)


def made_mixture(bins, link, rng):
    """One part of each shape that a regressor can have."""
    count = len(bins)

    def score(levels):
        return made_score(levels, link, np.sort(rng.normal(size=len(levels) - 1)))

    def split(outer, span, inner_count):
        return Split(bins, None, outer, span, score(Levels(range(inner_count))))

    main, two = score(bins), Levels(range(2))
    parts = {
        "main": main,
        "spread": Spread(bins, None, score(bins), score(two)),
        "upper half": split(main, range(count // 2, count), count - count // 2),
        "above a spike": split(score(two), range(1, 2), count - 1),
        "below a spike": split(score(two), range(1), count - 1),
    }
    return Mixture.with_equal_weights(parts)
