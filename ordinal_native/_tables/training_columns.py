"""Decide on a training table's features: their kinds, categories and stand-ins."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from .._common.array_types import Array
from .._common.communicator import ONE_MACHINE, Communicator
from .cells import Lookup, is_missing, merge_spellings
from .column_arguments import read_monotone_signs
from .column_counts import (
    DECLARED,
    SHORT_LIST,
    ColumnCounts,
    ColumnOptions,
    Tally,
    kind_of,
    refuse_unsplit_lines,
    sort_key,
)
from .features import ColumnKind, Features, Key, category_key
from .missing_values import MissingValues, sample_of
from .tables import Encoded, Table

_READ_AS_ZERO = 1e-35  # by LightGBM


class TrainingColumns(NamedTuple):
    """A training table's features, and how the trees are to treat them."""

    features: Features
    unordered: list[int]  # positions of the columns to split by category, and not by order
    missing: MissingValues | None = None  # None leaves missing values to LightGBM

    @classmethod
    def read(
        cls,
        table: Table,
        weight: Array | None,
        options: ColumnOptions,
        earlier: Features | None,
        communicator: Communicator = ONE_MACHINE,
    ) -> tuple["TrainingColumns", Encoded]:
        """Describe and encode a table. A model that is continued brings its `earlier` features."""
        if earlier is not None:
            table = earlier.matched(table)
            codes = [i for i, kind in earlier.column_kinds if kind == "code"]
            options = options._replace(categorical_features=(*options.categorical_features, codes))
        counted = ColumnCounts.of(table, weight, options).of_all_workers(communicator)
        columns = cls.of(counted, options).continuing(earlier)
        return columns, columns.features.encode(table)

    @classmethod
    def of(cls, counted: ColumnCounts, options: ColumnOptions) -> Self:
        """Decide on each column's kind, and on its categories."""
        shape, is_read_alike = counted.shape, True
        signs = read_monotone_signs(options.monotone_constraints, shape.count)
        kinds: dict[int, ColumnKind] = {}
        categories: dict[int, list[Key]] = {}
        unordered = set(counted.chosen)
        for i, (column_type, counts) in counted.tallies.items():
            if shape.count == 1 and column_type == "text" and counts and not counted.chosen:
                refuse_unsplit_lines(shape.name_of(i), counts)
            kind = kind_of(Tally(column_type, counts), i in counted.chosen, shape.names is None)
            if kind not in (None, "number"):
                kinds[i] = kind
            if counts is None or kind not in (None, "code"):
                continue
            counts = {value: rows for value, rows in counts.items() if not is_missing(value)}
            # Polars has no fixed categories but its Enum, so a long one is seldom meant as a scale.
            is_scale = len(counts) <= SHORT_LIST or bool(signs and signs[i])
            if not (column_type == "ordered" or (column_type == "enum" and is_scale)):
                unordered.add(i)
            merged = merge_spellings(counts) if column_type == "text" else counts
            # A category of one row teaches nothing, and may well be a person's name or address.
            kept = [value for value, rows in merged.items() if rows > 1 or i not in unordered]
            keys = list(dict.fromkeys(map(category_key, kept)))
            categories[i] = keys if column_type in DECLARED else sorted(keys, key=sort_key)
            is_read_alike &= len(merged) == len(counts) and keys == kept
        features = replace(
            shape,
            categories=[*categories.values()],
            category_columns=[*categories],
            column_kinds=[*kinds.items()],
            is_read_alike_by_lightgbm=is_read_alike and {*kinds.values()} <= {"empty"},
        )
        return cls(features, sorted(unordered))

    def continuing(self, earlier: Features | None) -> Self:
        """Read the columns as an earlier model did, and give new categories codes after its own.

        Its trees send a new unordered category where they send a missing one, as they did before.
        """
        if earlier is None:
            return self
        own = self.features
        own_lists = dict(zip(own.category_columns or [], own.categories, strict=False))
        lists = []
        for i, keys in zip(earlier.category_columns or own_lists, earlier.categories, strict=False):
            known, seen = Lookup(keys), own_lists.get(i, [])
            may_grow = keys and (i in self.unordered or seen[: len(keys)] == keys)
            lists.append([*keys, *(key for key in seen if may_grow and known.find(key) < 0)])
        return self.read_as(replace(earlier, categories=lists))

    def read_as(self, earlier: Features) -> Self:
        """Read the columns as an earlier model did, but for those that it knows nothing of."""
        own = self.features
        own_lists = dict(zip(own.category_columns or [], own.categories, strict=False))
        lists = dict(zip(earlier.category_columns or own_lists, earlier.categories, strict=False))
        blank = {i for i, kind in earlier.column_kinds if kind == "empty"}
        blank |= {i for i, keys in lists.items() if not keys}
        kinds = {i: kind for i, kind in earlier.column_kinds if i not in blank}
        kinds |= {i: kind for i, kind in own.column_kinds if i in blank}
        lists = {i: keys for i, keys in lists.items() if i not in blank}
        lists = dict(sorted((lists | {i: own_lists[i] for i in blank & own_lists.keys()}).items()))
        features = replace(
            earlier,
            categories=[*lists.values()],
            category_columns=[*lists],
            column_kinds=[*kinds.items()],
            is_read_alike_by_lightgbm=earlier.is_read_alike_by_lightgbm
            and own.is_read_alike_by_lightgbm,
        )
        numbers_now = own_lists.keys() - lists.keys() - {*own.kinds}
        return self._replace(features=features, unordered=sorted({*self.unordered} - numbers_now))

    def with_values(
        self,
        data: Encoded,
        rows: Array,
        options: ColumnOptions,
        communicator: Communicator = ONE_MACHINE,
    ) -> Self:
        """Check the encoded values of the training rows, and find stand-ins for missing ones."""
        sample = sample_of(data, rows, communicator)
        size = np.abs(sample)
        tiny, others = ((size > 0) & (size < _READ_AS_ZERO)).sum(0), (size >= _READ_AS_ZERO).sum(0)
        for i in np.flatnonzero(tiny > others.clip(len(sample) // 10)).tolist():
            raise ValueError(
                f"Column {self.features.name_of(i)!r} of X holds mostly values under "
                f"{_READ_AS_ZERO:g}, which LightGBM reads as 0: give their logarithm, or rescale."
            )
        if options.leaves_missing_to_lightgbm:
            return self
        missing = MissingValues.of(data, rows, sample, self.unordered, communicator)
        return self._replace(missing=missing)

    def filled(self, data: Encoded) -> Encoded:
        """Return encoded rows as training is to see them."""
        return data if self.missing is None else self.missing.filled(data)
