"""Checks of arguments that name columns or give a value for each. LightGBM does not check them."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeAlias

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


def positions(given: object, features: Features, name: str) -> list[int]:
    """Return the positions of the columns that the argument `name` lists by name or position."""
    if given is None or (isinstance(given, str) and given == "auto"):
        return []
    items = _as_list(given.removeprefix("name:") if isinstance(given, str) else given)
    if isinstance(given, str) and not given.startswith("name:"):
        items = [int(str(item)) if str(item).isdigit() else item for item in items]
    found = [features.position(item) for item in items]
    if None in found:
        raise ValueError(
            f"{name} holds {items[found.index(None)]!r}, which is none of X's {features.count} "
            "columns: give their names or positions."
        )
    return [position for position in found if position is not None]


def read_monotone_signs(given: object, count: int, unordered: Iterable[int] = ()) -> list[int]:
    """Check ``monotone_constraints``. Return -1, 0 or 1 for each of `count` features, or []."""
    error = ValueError(
        f"monotone_constraints={given!r} is not valid: list -1, 0 or 1 for each of the {count} "
        "features, and 0 for unordered categories."
    )
    try:
        values = [] if given is None else [float(str(item)) for item in _as_list(given)]
    except ValueError:
        raise error from None
    is_list_of_signs = not isinstance(given, Mapping) and {*values} <= {-1, 0, 1}
    if values and not (is_list_of_signs and len(values) == count):
        raise error
    if values and any(values[i] for i in unordered):
        raise error
    return list(map(int, values))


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
    """Refuse a file of forced splits or bins that is unreadable, or has an unknown feature."""
    try:
        named = list(_features_in(json.loads(path.read_bytes())))
    except (OSError, ValueError) as error:
        raise ValueError(
            f"{name}={str(path)!r} cannot be read ({error}): correct the file."
        ) from None
    positions(named, features, name)


def check_column_params(
    params: Mapping[str, object], features: Features, unordered: list[int]
) -> dict[str, object]:
    """Check the LightGBM parameters that refer to columns.

    Return the constraints among them as lists: of signs, of positions, or of factors.
    """
    checked: dict[str, object] = {}
    for name, value in params.items():
        if name == "monotone_constraints":
            checked[name] = read_monotone_signs(value, features.count, unordered)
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
