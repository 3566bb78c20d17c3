"""Open a model file without knowing which class wrote it."""

from typing import Any

from .._common.pickling import exported
from .._models.model import Score
from .._saving import model_file
from .._saving.model_file import StrPath
from .blended_classifier import BlendedOrdinalClassifier
from .booster import OrdinalBooster
from .estimator import Estimator
from .one_score_classifier import LGBMOrdinalClassifier
from .regressor import LGBMOrdinalRegressor
from .sequential_classifier import SequentialOrdinalClassifier

_CLASSES: tuple[type[Estimator], ...] = (
    LGBMOrdinalClassifier,
    SequentialOrdinalClassifier,
    BlendedOrdinalClassifier,
    LGBMOrdinalRegressor,
)


@exported
def load(path: StrPath) -> Any:
    """Open the file that ``save_model`` of any estimator or booster wrote.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    estimator or OrdinalBooster
        Of the class that saved it; for a subclass, of our class that it is derived from.

    Examples
    --------
    >>> _ = on.LGBMOrdinalClassifier().fit(X, y).save_model("model.txt")
    >>> on.load("model.txt").classes_
    array([0, 1, 2])
    """
    model, saved = model_file.read(path)
    if saved is None:
        assert isinstance(model, Score)
        return OrdinalBooster(model)
    return {cls.__name__: cls for cls in _CLASSES}[saved["class"]].__from_file__(model, saved)
