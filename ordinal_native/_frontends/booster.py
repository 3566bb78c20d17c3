"""The public class around a model with one score."""

from __future__ import annotations

import os
from typing import Self

import lightgbm as lgb
from numpy.typing import ArrayLike

from .._common.array_types import Array, Floats, Record, frozen
from .._common.pickling import exported, unversioned, versioned
from .._inference.batches import Batch, Batches
from .._inference.contributions import contributions
from .._inference.predictor import Predictor
from .._lightgbm import model_text
from .._loss.links import LinkName
from .._models.model import Score
from .._saving import earlier_formats, model_file
from .._saving.model_file import StrPath
from .._saving.records import from_record, to_record
from .._tables.frames import Records
from .._tables.tables import Matrix, TableLike, as_table, row_count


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
        self._model, self._threads, self._predictor = model, threads, Predictor(model)

    @property
    def __ordinal_model__(self) -> Score:
        """The model, for the rest of this package."""
        return self._model

    def __repr__(self) -> str:
        return (
            f"<OrdinalBooster: {self.num_trees()} trees, {self.link}, levels {self._model.levels}>"
        )

    def __getstate__(self) -> Record:
        own = {name: value for name, value in vars(self).items() if name != "_predictor"}
        return versioned(own | {"_model": to_record(self._model)})

    def __setstate__(self, state: Record) -> None:
        state, version = unversioned(state)
        if version == 1:
            state = earlier_formats.from_pickled_booster(state)
        vars(self).update(state, _model=from_record(state["_model"]))
        self._predictor = Predictor(self._model)

    @property
    def thresholds(self) -> Floats:
        """The K-1 thresholds."""
        return frozen(self._model.thresholds)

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
        """
        return self._model.tree_count

    def _batches(
        self, X: TableLike, num_iteration: int | None, init_score: ArrayLike | None
    ) -> Batches:
        table, features = as_table(X), self._model.features
        if isinstance(table, Records) and features.names is None:  # keys have no order to go by
            names = model_text.feature_names(self._model.trees.text)
            table = features.renamed(names).matched(table)
        batches = Batches(self._predictor, table, row_count(table), self._threads)
        batches = batches.with_first_trees(num_iteration)
        return batches if init_score is None else batches.with_offset(init_score, X)

    def predict_latent(
        self, X: TableLike, num_iteration: int | None = None, *, init_score: ArrayLike | None = None
    ) -> Floats:
        """Each row's score.

        Parameters
        ----------
        X : array, sparse matrix, frame or records, of shape (n, features)
        num_iteration : int, optional
            Use only the first trees.
        init_score : array-like of shape (n,) or float, optional
            The rows' offsets, which a model trained with ``init_score`` needs.

        Returns
        -------
        ndarray of shape (n,)
        """
        return self._batches(X, num_iteration, init_score).collect(Batch.main_score)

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
        """
        return self._batches(X, num_iteration, init_score).collect(Batch.proba)

    def predict_contrib(self, X: TableLike, *, sparse: bool = False) -> Matrix:
        """SHAP values of the score, without any ``init_score``. ``linear_tree`` is not supported.

        Parameters
        ----------
        X : array, sparse matrix, frame or records, of shape (n, features)
        sparse : bool, default=False
            Give a CSR matrix, and make no dense one of the same size.

        Returns
        -------
        ndarray or CSR matrix of shape (n, features + 1)
            With the base, which is last, each row sums to its score.
        """
        return contributions(self._batches(X, None, None), sparse)

    def save_model(self, path: StrPath) -> Self:
        """Write one text file, atomically.

        Parameters
        ----------
        path : str or path

        Returns
        -------
        self
        """
        model_file.write(path, self._model)
        return self

    @classmethod
    def load(cls, path: StrPath) -> OrdinalBooster:
        """Read the file of a booster, or of an estimator with one score.

        Parameters
        ----------
        path : str or path

        Returns
        -------
        OrdinalBooster
        """
        model, estimator = model_file.read(path)
        if not isinstance(model, Score):
            assert estimator is not None  # only they have models of other kinds
            name = estimator["class"]
            raise ValueError(
                f"{path} holds a {name}, not one booster: open it with ordinal_native.load."
            )
        return cls(model)


def earlier_model(given: object) -> Score | None:
    """Return the model that an ``init_model`` argument stands for."""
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
