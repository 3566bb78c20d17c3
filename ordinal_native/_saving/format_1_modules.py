"""Stand-ins for the private modules that pickles of format 1 name."""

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
    """Make those modules importable. `public` has the package's own names, to fill them with."""
    known = {"Features": Features, "Levels": Levels, "LinearScore": LinearScore, **public}
    for path, names in _NAMES.items():
        full_path = f"{package}.{path}"  # which may be that of one of today's folders
        module = sys.modules.setdefault(full_path, types.ModuleType(full_path))
        vars(module).update({name: known[name] for name in names})
