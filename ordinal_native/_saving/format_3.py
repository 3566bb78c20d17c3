"""A regressor's record of format 3, which had its bins beside the models, as today's record."""

import numpy as np

from .._common.array_types import Record
from .._inputs.bins import Bins
from .._loss.likelihood import Likelihood
from .._loss.links import LINKS


def upgraded(record: Record) -> Record:
    """Return the record with a numeric model last, and with a list of inner models in a split."""
    entries = [
        entry | {"inners": [[*entry["span"], entry["inner"]]]} if "span" in entry else entry
        for entry in record["models"]
    ]
    last = entries[-1]
    if last["kind"] == "mixture":  # and not the regressor's ``booster_`` alone
        entries[-1] = last | {"mean_shares": None}
        own = {"bins": record["bins"], "open_shares": _open_shares(entries[0], record["bins"])}
        entries.append(last | own | {"kind": "numeric", "mixture": len(entries) - 1})
    return record | {"models": entries}


def _open_shares(main: Record, bins: Record) -> list[float]:
    """Estimate the training rows' probability of each open level, from their main scores."""
    scores = np.array(main["score_quantiles"] or [0.0])
    thresholds = np.array(main["thresholds_by_trees"][-1])
    ends = Likelihood(LINKS[main["link"]], 1).proba(thresholds, scores).mean(axis=0)[[0, -1]]
    return [float(share) for share in ends * np.isfinite(Bins(**bins).limits)]
