"""The public front to a model with one score."""

import numbers
import os
from collections.abc import Callable
from typing import Self

import lightgbm as lgb
import numpy as np
from numpy.typing import ArrayLike

from .._common.array_types import Array, Floats, Record, frozen
from .._common.pickling import exported, unversioned, versioned
from .._inputs.arrays import as_numbers, check_finite, check_length
from .._inputs.features import Features
from .._inputs.levels import Levels
from .._inputs.tables import Matrix, Table, TableLike, as_table, in_layout
from .._loss.links import LinkName
from .._models.contributions import of_score
from .._models.models import Score
from .._saving import format_1, model_file
from .._saving.model_file import StrPath
from .._saving.records import from_record, to_record


@exported
class OrdinalBooster:
    """Trees for a score, and the thresholds that go with them.

    It comes from `train`, from `load` or from an estimator, and is not constructed directly.

    Parameters
    ----------
    model, threads
        Private.

    Attributes
    ----------
    thresholds : ndarray of shape (K - 1,)
    link : str
    levels : ndarray of shape (K,)
    best_iteration : int
    best_score : dict
    lightgbm : lightgbm.Booster

    Examples
    --------
    >>> on.train({"verbose": -1}, lgb.Dataset(X, y), 5)
    <OrdinalBooster: 5 trees, probit, levels [0, 1, 2]>
    """

    def __init__(self, model: Score, threads: int | None = None) -> None:
        self._model, self._threads = model, threads

    @property
    def __ordinal_model__(self) -> Score:
        """For the rest of this package."""
        return self._model

    def __repr__(self) -> str:
        return (
            f"<OrdinalBooster: {self.num_trees()} trees, {self.link}, levels {self._model.levels}>"
        )

    def __getstate__(self) -> Record:
        return versioned(vars(self) | {"_model": to_record(self._model)})

    def __setstate__(self, state: Record) -> None:
        state, version = unversioned(state)
        if version == 1:
            state = format_1.from_pickled_booster(state)
        vars(self).update(state, _model=from_record(state["_model"]))

    @property
    def thresholds(self) -> Floats:
        """The K-1 thresholds."""
        return frozen(self._model.history[-1])

    @property
    def link(self) -> LinkName:
        """The link's name."""
        return self._model.link.name

    @property
    def levels(self) -> Array:
        """The K labels, lowest first."""
        return self._model.levels.values

    @property
    def best_iteration(self) -> int:
        """The number of trees that early stopping kept, or 0 if it did not act."""
        return self._model.report.best_iteration

    @property
    def best_score(self) -> dict[str, dict[str, float]]:
        """This model's metrics on each validation set."""
        return self._model.report.best_score

    @property
    def lightgbm(self) -> lgb.Booster:
        """LightGBM's own Booster for the trees, to inspect or plot."""
        return self._model.trees.booster

    def num_trees(self) -> int:
        """The number of trees.

        Returns
        -------
        int

        Examples
        --------
        >>> on.train({"verbose": -1}, lgb.Dataset(X, y), 5).num_trees()
        5
        """
        return self._model.tree_count

    def predict_latent(
        self, X: TableLike, num_iteration: int | None = None, *, init_score: ArrayLike | None = None
    ) -> Floats:
        """Each row's score.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, features)
        num_iteration : int, optional
            Use only the first trees.
        init_score : array-like of shape (n,) or float, optional
            The rows' offsets, which a model trained with ``init_score`` needs.

        Returns
        -------
        ndarray of shape (n,)

        Examples
        --------
        >>> on.train({"verbose": -1}, lgb.Dataset(X, y), 5).predict_latent(X[:4]).shape
        (4,)
        """
        return predict_score(self._model, as_table(X), self._threads, num_iteration, init_score)

    def predict_proba(
        self, X: TableLike, num_iteration: int | None = None, *, init_score: ArrayLike | None = None
    ) -> Floats:
        """Each level's probability.

        Parameters
        ----------
        X, num_iteration, init_score
            As in `predict_latent`. The thresholds are those of that round.

        Returns
        -------
        ndarray of shape (n, K)
            Lowest level first.

        Examples
        --------
        >>> on.train({"verbose": -1}, lgb.Dataset(X, y), 5).predict_proba(X[:4], 2).shape
        (4, 3)
        """
        table, model = as_table(X), self._model
        return predict_score(model, table, self._threads, num_iteration, init_score, np.asarray)

    def predict_contrib(self, X: TableLike, *, sparse: bool = False) -> Matrix:
        """SHAP values of the score, without any ``init_score``.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, features)
        sparse : bool, default=False
            Give a CSR matrix. For sparse X, no dense one is then made, unless the model has a
            linear start.

        Returns
        -------
        ndarray or CSR matrix of shape (n, features + 1)
            With the base, which is last, each row sums to its score.

        Examples
        --------
        >>> booster = on.train({"verbose": -1}, lgb.Dataset(X, y), 5)
        >>> np.allclose(booster.predict_contrib(X).sum(axis=1), booster.predict_latent(X))
        True
        """
        data = self._model.features.encode(as_table(X))
        return in_layout(of_score(self._model, data, self._threads), sparse)

    def save_model(self, path: StrPath) -> Self:
        """Write one text file, atomically. A stock ``lightgbm.Booster`` can read its trees.

        Parameters
        ----------
        path : str or path

        Returns
        -------
        self

        Examples
        --------
        >>> booster = on.train({"verbose": -1}, lgb.Dataset(X, y), 5).save_model("model.txt")
        """
        model_file.write(path, to_record(self._model))
        return self

    @classmethod
    def load(cls, path: StrPath) -> "OrdinalBooster":
        """Read the file of a booster, or of an estimator with one score.

        Parameters
        ----------
        path : str or path

        Returns
        -------
        OrdinalBooster

        Examples
        --------
        >>> booster = on.train({"verbose": -1}, lgb.Dataset(X, y), 5).save_model("model.txt")
        >>> on.OrdinalBooster.load("model.txt").num_trees()
        5
        """
        record = model_file.read(path)
        model = from_record(record)
        if not isinstance(model, Score):
            kind = record["estimator"]["class"]
            raise ValueError(f"{path} holds several boosters: open it with {kind}.load.")
        return cls(model)


def predict_score(
    model: Score,
    table: Table,
    threads: int | None,
    num_iteration: int | None = None,
    init_score: ArrayLike | None = None,
    from_proba: Callable[[Floats], Array] | None = None,
) -> Floats:
    """The scores of a table's rows, or a function of the probabilities at them."""
    trees, offset = tree_limit(model, num_iteration), read_offset(model, init_score, table.shape[0])

    def finish(latents: Floats, rows: slice) -> Floats:
        if offset is not None:
            latents[0] += offset[rows]
        if from_proba is None:
            return np.asarray(latents[0])
        return from_proba(model.combine(latents, threads, trees))

    return model.predict(table, threads, finish, trees)


def tree_limit(model: Score, num_iteration: int | None) -> int | None:
    """None for all trees. As in LightGBM, a count that is not positive means all."""
    if num_iteration is None:
        return None
    if not isinstance(num_iteration, numbers.Integral):
        raise TypeError(f"num_iteration={num_iteration!r} is not an integer: give a tree count.")
    return int(num_iteration) if 0 < num_iteration < model.tree_count else None


def read_offset(model: Score, init_score: ArrayLike | None, rows: int) -> Floats | None:
    """What to add to the scores of new rows."""
    if init_score is None:
        if model.needs_offset:
            raise ValueError(
                "This model was trained with init_score, which its trees leave out: pass the "
                "offsets of these rows as init_score=, or init_score=0 for none."
            )
        return None
    offset = as_numbers(init_score, "init_score")
    if np.ndim(init_score):
        check_length(offset, "init_score", rows, "X")
    check_finite(offset, "init_score")
    return np.broadcast_to(offset, rows)


def earlier_model(given: object) -> Score | None:
    """The model that an ``init_model`` argument stands for."""
    if given is None:
        return None
    loaded = OrdinalBooster.load(given) if isinstance(given, str | os.PathLike) else given
    model = getattr(loaded, "__ordinal_model__", None)
    if not isinstance(model, Score):
        raise TypeError(
            f"init_model is a {type(given).__name__}, which has no thresholds: "
            "give an OrdinalBooster, an LGBMOrdinalClassifier, or the path of its file."
        )
    return model


def check_continues(
    earlier: Score, link: LinkName, levels: Levels, ours: Features, offset: bool
) -> None:
    """Refuse training data that do not suit an ``init_model``."""
    if earlier.link.name != link:
        raise ValueError(
            f"link={link!r} differs from init_model's: pass link={earlier.link.name!r}."
        )
    if levels.values.tolist() != earlier.levels.values.tolist():
        raise ValueError(f"levels are {levels}, but init_model has {earlier.levels}: use the same.")
    if offset or earlier.needs_offset or earlier.linear is not None:
        raise ValueError(
            "init_model cannot be combined with init_score or a linear start, which LightGBM "
            "would overwrite: add the earlier model's predict_latent to init_score instead."
        )
    if earlier.groups is not None:
        raise ValueError("init_model has thresholds_by, and cannot be continued: fit a new model.")
    theirs = earlier.features
    both_named = ours.names is not None and theirs.names is not None
    if (ours.count, ours.categories) != (theirs.count, theirs.categories) or (
        both_named and ours.stored_names != theirs.stored_names
    ):
        raise ValueError(
            "The training set differs from init_model in its columns or their categories: "
            f"give the {theirs.count} columns that it was trained on, in the same order."
        )
