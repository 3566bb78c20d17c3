"""Arguments that name columns, or that give a value for each. LightGBM trusts them blindly."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeAlias

from .._common.messages import warn
from .features import Features

ColumnList: TypeAlias = str | Iterable[str | int] | None

_ONE_EACH = (
    "feature_contri",
    "max_bin_by_feature",
    "cegb_penalty_feature_lazy",
    "cegb_penalty_feature_coupled",
)
_FILES = ("forcedsplits_filename", "forcedbins_filename")


def _items(given: object) -> list[object]:
    """A list, which LightGBM also takes as text with commas."""
    if isinstance(given, str):
        return [item.strip() for item in given.split(",") if item.strip()]
    return list(given) if isinstance(given, Iterable) else [given]


def _refuse(message: str, lenient: bool) -> None:
    if not lenient:
        raise ValueError(message)
    warn(message)


def positions(given: object, features: Features, name: str, lenient: bool = False) -> list[int]:
    """The positions of listed columns. With `lenient`, an unknown one only brings a warning."""
    if given is None or (isinstance(given, str) and given == "auto"):
        return []
    items = _items(given.removeprefix("name:") if isinstance(given, str) else given)
    if isinstance(given, str) and not given.startswith("name:"):
        items = [int(str(item)) if str(item).isdigit() else item for item in items]
    found = [features.position(item) for item in items]
    if None in found:
        item = items[found.index(None)]
        _refuse(
            f"{name} holds {item!r}, which is none of X's {features.count} columns: "
            "give their names or positions.",
            lenient,
        )
    return [place for place in found if place is not None]


def _monotone(given: object, count: int, unordered: list[int], lenient: bool) -> list[int]:
    message = (
        f"monotone_constraints={given!r} is not valid: list -1, 0 or 1 for each of the {count} "
        "features, and 0 for unordered categories."
    )
    try:
        values = [float(str(item)) for item in _items(given)]
    except ValueError:
        raise ValueError(message) from None
    if isinstance(given, Mapping) or len(values) != count or any(values[i] for i in unordered):
        raise ValueError(message)
    if not {*values} <= {-1, 0, 1}:
        _refuse(message, lenient)
    return [(value > 0) - (value < 0) for value in values]


def _features_in(node: object) -> Iterator[object]:
    """The features that a JSON file of forced splits or bins names."""
    if isinstance(node, dict):
        yield from [node["feature"]] if "feature" in node else []
        node = list(node.values())
    for child in node if isinstance(node, list) else []:
        yield from _features_in(child)


def _check_file(path: Path, features: Features, name: str) -> None:
    try:
        named = list(_features_in(json.loads(path.read_bytes())))
    except (OSError, ValueError) as error:
        warn(f"{name}={str(path)!r} cannot be read, so it has no effect ({error}): mend the file.")
    else:
        positions(named, features, name)


def check_column_params(
    params: Mapping[str, object], features: Features, unordered: list[int], lenient: bool = False
) -> dict[str, object]:
    """Those of LightGBM's parameters that are about columns, checked and by position."""
    checked: dict[str, object] = {}
    for name, value in params.items():
        if name == "monotone_constraints" and _items(value):
            checked[name] = _monotone(value, features.count, unordered, lenient)
        elif name == "interaction_constraints":
            text = isinstance(value, str)
            groups = re.findall(r"\[([^][]*)\]", str(value)) if text else _items(value)
            checked[name] = [positions(group, features, name) for group in groups]
        elif name in _ONE_EACH and len(_items(value)) not in (0, features.count):
            raise ValueError(
                f"{name}={value!r} is not valid: list a value for each of the {features.count} "
                "features."
            )
        elif name in _FILES and value:
            _check_file(Path(str(value)), features, name)
    return checked
