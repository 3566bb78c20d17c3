"""Three normal features and five equally common levels."""

import numpy as np
from doors import distribution
from scipy.stats import norm

import ordinal_native as on

ESTIMATORS = on.LGBMOrdinalClassifier, on.SequentialOrdinalClassifier, on.BlendedOrdinalClassifier


def draw(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    latent = x @ [1.2, 0.7, 0] + rng.normal(size=rows)
    return x, np.digitize(latent, norm.ppf([0.2, 0.4, 0.6, 0.8]) * 1.71)


X, Y = draw(600, 0)
NEW = draw(3000, 1)
# For the regressor: numbers without ties, which round up to Y.
AMOUNTS = Y - np.random.default_rng(2).random(600)


def loss(model, x=NEW[0], y=NEW[1]):
    return on.metrics.log_loss(y, distribution(model, x))
