"""Save a model of each kind with its predictions, or check those that another platform saved.

usage: python tools/platforms/exchange.py save|check FOLDER
"""

import pickle
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import ordinal_native as on

sys.path.insert(0, str(Path(__file__).parents[1]))
from fixtures import as_typed, models, sample, with_size

X, RANK = sample()


def answers(name: str, model: Any) -> np.ndarray:
    """A model's predictions and SHAP values, side by side."""
    rows = {"relative": with_size(X), "untidy": as_typed(X)}.get(name, X)
    if isinstance(model, on.LGBMOrdinalRegressor):
        predicted = np.c_[model.predict(rows), model.predict_quantile(rows, [0.1, 0.5, 0.9])]
    else:
        predicted = model.predict_proba(rows)
    return np.c_[predicted, model.predict_contrib(rows)]


def save(folder: Path) -> None:
    """Write each model as a file and as a pickle."""
    folder.mkdir()
    with warnings.catch_warnings(action="ignore", category=on.DataWarning):
        fitted = models(X, RANK)
    for name, model in fitted.items():
        model.save_model(folder / f"{name}.txt")
    expected = {name: (model, answers(name, model)) for name, model in fitted.items()}
    (folder / "all.pkl").write_bytes(pickle.dumps(expected))


def check(folder: Path) -> None:
    """Compare the files' and the pickles' answers with those at saving."""
    saved = pickle.loads((folder / "all.pkl").read_bytes())
    for name, (model, expected) in saved.items():
        for opened in model, type(model).load(folder / f"{name}.txt"):
            np.testing.assert_allclose(answers(name, opened), expected, 1e-12, 1e-13, err_msg=name)
    print(f"{len(saved)} models of {folder} predict the same")


if __name__ == "__main__":
    {"save": save, "check": check}[sys.argv[1]](Path(sys.argv[2]))
