"""A fast and numerically stable ordinal objective for LightGBM."""

import importlib
import types

# This comes first. With OMP_PROC_BIND, the first OpenMP runtime to load pins the thread to one
# CPU, and a later one, such as ours after scikit-learn's, sees only that CPU.
from ._native.runtime import build_info

# isort: split
from . import diagnostics, metrics
from ._common.messages import DataWarning
from ._frontends.blended_classifier import BlendedOrdinalClassifier
from ._frontends.booster import OrdinalBooster
from ._frontends.estimator import load
from ._frontends.one_score_classifier import LGBMOrdinalClassifier
from ._frontends.regressor import LGBMOrdinalRegressor
from ._frontends.sequential_classifier import SequentialOrdinalClassifier
from ._frontends.train_and_cv import _Folds as _Folds
from ._frontends.train_and_cv import cv, train
from ._loss.ordinal_loss import OrdinalLoss, fit_thresholds
from ._loss.scipy_recipe import OrdinalProbitLoss, predict_proba
from ._loss.structures import ScaledEdges
from ._outcomes.ranges import Ranges
from ._saving import earlier_formats as _earlier_formats

__version__ = "0.1.0"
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
    "load",
    "metrics",
    "predict_proba",
    "train",
]
_earlier_formats.register_modules_of_format_1(__name__, globals())


def __getattr__(name: str) -> types.ModuleType:
    """Import `dask` and `plot` on first use, because their dependencies are optional."""
    if name in ("dask", "plot"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
