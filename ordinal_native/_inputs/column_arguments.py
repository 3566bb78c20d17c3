"""Checks of arguments that name columns or give a value for each. LightGBM does not check them."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeAlias

from .._common.messages import warn
from .features import Features

ColumnList: TypeAlias = str | Iterable[str | int] | None

_PER_FEATURE_PARAMS = (
    "feature_contri",
    "max_bin_by_feature",
    "cegb_penalty_feature_lazy",
    "cegb_penalty_feature_coupled",
)
_FILE_PARAMS = ("forcedsplits_filename", "forcedbins_filename")


def _as_list(given: object) -> list[object]:
    """Convert a parameter's value to a list. As in LightGBM, text is split at commas."""
    if isinstance(given, str):
        return [item.strip() for item in given.split(",") if item.strip()]
    return list(given) if isinstance(given, Iterable) else [given]


def _raise_or_warn(message: str, lenient: bool) -> None:
    if not lenient:
        raise ValueError(message)
    warn(message)


def positions(given: object, features: Features, name: str, lenient: bool = False) -> list[int]:
    """Return the positions of the columns that the argument `name` lists by name or position.

    An unknown column is an error, or with `lenient` is skipped with a warning.
    """
    if given is None or (isinstance(given, str) and given == "auto"):
        return []
    items = _as_list(given.removeprefix("name:") if isinstance(given, str) else given)
    if isinstance(given, str) and not given.startswith("name:"):
        items = [int(str(item)) if str(item).isdigit() else item for item in items]
    found = [features.position(item) for item in items]
    if None in found:
        item = items[found.index(None)]
        _raise_or_warn(
            f"{name} holds {item!r}, which is none of X's {features.count} columns: "
            "give their names or positions.",
            lenient,
        )
    return [position for position in found if position is not None]


def _monotone_signs(given: object, count: int, unordered: list[int], lenient: bool) -> list[int]:
    """Check ``monotone_constraints``, and return -1, 0 or 1 for each of `count` features."""
    message = (
        f"monotone_constraints={given!r} is not valid: list -1, 0 or 1 for each of the {count} "
        "features, and 0 for unordered categories."
    )
    try:
        values = [float(str(item)) for item in _as_list(given)]
    except ValueError:
        raise ValueError(message) from None
    if isinstance(given, Mapping) or len(values) != count or any(values[i] for i in unordered):
        raise ValueError(message)
    if not {*values} <= {-1, 0, 1}:
        _raise_or_warn(message, lenient)
    return [1 if value > 0 else -1 if value < 0 else 0 for value in values]


def _features_in(node: object) -> Iterator[object]:
    """Yield every feature that the parsed JSON of forced splits or bins names, at any depth."""
    if isinstance(node, dict):
        if "feature" in node:
            yield node["feature"]
        yield from _features_in(list(node.values()))
    elif isinstance(node, list):
        for child in node:
            yield from _features_in(child)


def _check_file(path: Path, features: Features, name: str) -> None:
    """Refuse a file of forced splits or bins with an unknown feature. Warn if it is unreadable."""
    try:
        named = list(_features_in(json.loads(path.read_bytes())))
    except (OSError, ValueError) as error:
        warn(f"{name}={str(path)!r} cannot be read, so it has no effect ({error}): mend the file.")
    else:
        positions(named, features, name)


def check_column_params(
    params: Mapping[str, object], features: Features, unordered: list[int], lenient: bool = False
) -> dict[str, object]:
    """Check the LightGBM parameters that refer to columns.

    Return the constraints among them as lists: of signs, of positions, or of factors.
    """
    checked: dict[str, object] = {}
    for name, value in params.items():
        if name == "monotone_constraints":
            is_empty = not _as_list(value)
            checked[name] = (
                [] if is_empty else _monotone_signs(value, features.count, unordered, lenient)
            )
        elif name == "interaction_constraints":
            # As text, the sets of columns are written "[0,1],[2,3]".
            column_sets = (
                re.findall(r"\[([^][]*)\]", str(value))
                if isinstance(value, str)
                else _as_list(value)
            )
            checked[name] = [positions(columns, features, name) for columns in column_sets]
        elif name in _PER_FEATURE_PARAMS and len(_as_list(value)) not in (0, features.count):
            raise ValueError(
                f"{name}={value!r} is not valid: list a value for each of the {features.count} "
                "features."
            )
        elif name == "feature_contri":
            checked[name] = [float(str(item)) for item in _as_list(value)]
        elif name in _FILE_PARAMS and value:
            _check_file(Path(str(value)), features, name)
    return checked
