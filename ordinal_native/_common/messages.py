"""Warnings that point at the user's line."""

import inspect
import itertools
import warnings
from collections.abc import Iterable

_PACKAGE = __name__.partition(".")[0]
_GO_BETWEENS = {_PACKAGE, "contextlib", "joblib", "lightgbm", "sklearn"}


class DataWarning(UserWarning):
    """The input runs, but is probably not what was meant.

    Attributes
    ----------
    args : tuple
        The message, which names the argument or column and gives the cure.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=on.DataWarning):
    ...     model = on.LGBMOrdinalClassifier().fit(X, np.where(y == 2, 99, y))
    """

    __module__ = _PACKAGE


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Issue a warning from the first caller outside this package and the tools that call it."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _GO_BETWEENS:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def first_few(values: Iterable[object]) -> str:
    """The first few values, for a message."""
    shown = [f"{value!r:.40}" for value in itertools.islice(values, 4)]
    return ", ".join(shown if len(shown) < 4 else [*shown[:3], "..."])
