"""The modules that pickles of format 1 name."""

import sys
import types
from collections.abc import Mapping

from .._inputs.features import Features
from .._inputs.levels import Levels
from .._models.linear_score import LinearScore

_NAMES = {
    "_blend": ["BlendedOrdinalClassifier"],
    "_booster": ["OrdinalBooster"],
    "_classifier": ["LGBMOrdinalClassifier"],
    "_engine": ["train", "cv", "_Folds"],
    "_features": ["Features"],
    "_levels": ["Levels"],
    "_linear": ["LinearScore"],
    "_loss": ["OrdinalLoss"],
    "_recipe": ["OrdinalProbitLoss", "predict_proba"],
    "_runtime": ["build_info"],
    "_sequential": ["SequentialOrdinalClassifier"],
    "_structures": ["ScaledEdges"],
    "_thresholds": ["fit_thresholds"],
}


def register(package: str, public: Mapping[str, object]) -> None:
    """Let them be imported, with today's definitions from the package's own names."""
    known = {"Features": Features, "Levels": Levels, "LinearScore": LinearScore, **public}
    for path, names in _NAMES.items():
        module = sys.modules[f"{package}.{path}"] = types.ModuleType(f"{package}.{path}")
        vars(module).update({name: known[name] for name in names})
