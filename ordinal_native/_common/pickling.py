"""Stable class names and a format version, so that later releases can open a pickle."""

from typing import TypeVar

from .array_types import Record

# Model files and pickles hold the same records, so they share a version. See docs/model-format.md.
FORMAT_VERSION = 4
_VERSION_KEY = "ordinal_native_version"

T = TypeVar("T")


def exported(definition: T) -> T:
    """Make pickles and ``help`` name a class or function as ``ordinal_native.<name>``."""
    definition.__module__ = __name__.partition(".")[0]
    return definition


class VersionedPickle:
    """A mixin that pickles an object's attributes with the format version."""

    def __getstate__(self) -> Record:
        return versioned(vars(self))

    def __setstate__(self, state: Record) -> None:
        vars(self).update(unversioned(state)[0])


def versioned(state: Record) -> Record:
    """Add the format version to an object's state, for ``__getstate__``."""
    return state | {_VERSION_KEY: FORMAT_VERSION}


def unversioned(state: Record) -> tuple[Record, int]:
    """Split a pickled state into its attributes and its format version, for ``__setstate__``.

    A state without a version is version 1. A version newer than this release's is refused.
    """
    version = state.get(_VERSION_KEY, 1)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This pickle has the newer format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}: upgrade ordinal-native."
        )
    return {name: value for name, value in state.items() if name != _VERSION_KEY}, version
