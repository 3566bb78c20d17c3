"""The worked example of docs/example.md: party identification in the 1996 election study.

usage: python examples/party.py FOLDER_FOR_PICTURES        (needs pandas and matplotlib)
"""

import sys
from importlib import resources
from pathlib import Path

import pandas as pd
from sklearn.model_selection import train_test_split

import ordinal_native as on

PARTY = ["strong Dem", "weak Dem", "lean Dem", "independent", "lean Rep", "weak Rep", "strong Rep"]

with (resources.files("ordinal_native") / "data" / "anes96_party.csv").open() as file:
    X = pd.read_csv(file).rename(columns={"selfLR": "own position, liberal to conservative"})
y = pd.Categorical.from_codes(X.pop("target"), PARTY, ordered=True)
X_fit, X_held, y_fit, y_held = train_test_split(X, y, test_size=0.4, stratify=y, random_state=0)

model = on.LGBMOrdinalClassifier().fit(X_fit, y_fit)
pictures = {
    "levels": on.plot.level_probabilities(model),
    "calibration": on.plot.calibration(model, X_held, y_held, bins=6),
    "feature": on.plot.feature_effect(model, X_held, "own position, liberal to conservative"),
    "history": on.plot.training_history(model),
}
for name, ax in pictures.items():
    figure = ax.figure
    figure.set_size_inches(7, 3.6)
    figure.savefig(Path(sys.argv[1], f"{name}.png"), dpi=100)

cost = on.diagnostics.proportional_odds(model, X_held, y_held)
print(f"Log loss that one axis costs: {cost.total:.3f}")

blend = on.BlendedOrdinalClassifier().fit(X_fit, y_fit)
blend.conformalize(X_held[5:], y_held[5:])
for truth, (low, high) in zip(y_held[:5], blend.predict_interval(X_held[:5], 0.8), strict=True):
    print(f"{truth:12} 80% range: {low} to {high}")
