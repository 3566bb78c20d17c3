"""What keeps pickles opening: names that never move, and a version."""

from typing import TypeVar

from .array_types import Record

# Of model files and of pickles, which hold the same records. See docs/model-format.md.
FORMAT_VERSION = 2
_KEY = "ordinal_native_version"

T = TypeVar("T")


def exported(definition: T) -> T:
    """Have pickles and ``help`` name a class or function by its place in ``ordinal_native``."""
    definition.__module__ = __name__.partition(".")[0]
    return definition


def versioned(state: Record) -> Record:
    """An object's state, for ``__getstate__``."""
    return state | {_KEY: FORMAT_VERSION}


def unversioned(state: Record) -> tuple[Record, int]:
    """The state and its version, for ``__setstate__``. Version 1 did not say so."""
    version = state.get(_KEY, 1)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This pickle has the newer format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}: upgrade ordinal-native."
        )
    return {name: value for name, value in state.items() if name != _KEY}, version
