"""Bin a fit's rows once. Every fold, stage, part and refit then copies its rows' bins."""

import threading
from dataclasses import replace

import lightgbm as lgb
import numpy as np

from .._lightgbm import private_api
from .._lightgbm.parameters import Params, Settings
from .._lightgbm.threads import lightgbm_threads, training_threads
from .._outcomes.target import Target
from .problem import Problem, Rows


class BinnedRows:
    """LightGBM's bins for all rows of a problem, from which its trainings get their Datasets."""

    def __init__(self, problem: Problem, settings: Settings) -> None:
        """No rows may have been held out of the `problem` yet."""
        self._problem, self._settings = problem, settings
        tables = [problem.train, *problem.held_out]
        if problem.train.communicator.size > 1:  # all workers need the same edges
            tables.insert(0, problem.train.sample(settings.params["bin_construct_sample_cnt"]))
        self._tables = [rows for rows in tables if len(rows)]  # the first one sets the bins' edges
        self._datasets: list[lgb.Dataset] = []  # one for each table, built at the first use
        self._lock = threading.Lock()  # trainings run side by side

    def dataset(self, rows: Rows, num_threads: int) -> lgb.Dataset:
        """Return a new Dataset of some of the problem's rows, with their labels and weights."""
        with self._lock:
            self._datasets = self._datasets or self._bin_tables()
        whole, positions = next(
            (dataset, positions)
            for table, dataset in zip(self._tables, self._datasets, strict=True)
            if (positions := table.positions_of(rows)) is not None
        )
        dataset = private_api.subset(whole, positions, num_threads)
        return dataset.set_label(rows.target.lowest).set_weight(rows.target.weight)

    def weightless_rows(self, level_count: int) -> Rows:
        """Return a stand-in for a worker that has none of some rows, as a Dataset needs one."""
        target = Target.exact(level_count, np.zeros(1, np.int32), np.zeros(1))
        return replace(self._tables[0].take(np.zeros(1, np.intp)), target=target)

    def _bin_tables(self) -> list[lgb.Dataset]:
        """Bin one table at a time, so that there is never more than one copy of features."""
        problem, datasets = self._problem, list[lgb.Dataset]()
        cells = len(problem.train) * problem.features.count
        with lightgbm_threads(training_threads(self._settings.threads, cells)) as num_threads:
            params: Params = self._settings.params | {"num_threads": num_threads}
            for rows in self._tables:
                dataset = lgb.Dataset(
                    rows.matrix(),
                    np.zeros(len(rows), np.float32),
                    reference=datasets[0] if datasets else None,
                    feature_name=problem.column_names or problem.features.stored_names or "auto",
                    categorical_feature=problem.unordered_columns,
                )
                private_api.build(dataset, params, None)
                datasets.append(dataset)
        return datasets
