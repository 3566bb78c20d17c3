"""A fast, tail-exact ordinal objective for LightGBM."""

import importlib
import types

from . import diagnostics, metrics
from ._boosting.booster import OrdinalBooster
from ._boosting.engine import _Folds as _Folds  # pickles name it here
from ._boosting.engine import cv, train
from ._core.loss import OrdinalLoss
from ._core.recipe import OrdinalProbitLoss, predict_proba
from ._core.runtime import build_info
from ._core.structures import ScaledEdges
from ._core.thresholds import fit_thresholds
from ._estimators import old_paths as _old_paths
from ._estimators.blend import BlendedOrdinalClassifier
from ._estimators.one_score import LGBMOrdinalClassifier
from ._estimators.regressor import LGBMOrdinalRegressor
from ._estimators.sequential import SequentialOrdinalClassifier
from ._inputs.ranges import Ranges
from ._inputs.warn import DataWarning

__all__ = [
    "BlendedOrdinalClassifier",
    "DataWarning",
    "LGBMOrdinalClassifier",
    "LGBMOrdinalRegressor",
    "OrdinalBooster",
    "OrdinalLoss",
    "OrdinalProbitLoss",
    "Ranges",
    "ScaledEdges",
    "SequentialOrdinalClassifier",
    "build_info",
    "cv",
    "diagnostics",
    "fit_thresholds",
    "metrics",
    "predict_proba",
    "train",
]
_old_paths.register(__name__, globals())


def __getattr__(name: str) -> types.ModuleType:
    """Import `dask` and `plot` on first use, because their dependencies are optional."""
    if name in ("dask", "plot"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
