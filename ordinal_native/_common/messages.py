"""Warnings that point at the user's line."""

import contextlib
import inspect
import itertools
import warnings
from collections.abc import Iterable, Iterator
from contextvars import ContextVar

_PACKAGE = __name__.partition(".")[0]
# A warning is attributed to the nearest caller that is in none of these packages.
_SKIPPED_PACKAGES = {_PACKAGE, "contextlib", "joblib", "lightgbm", "sklearn"}
_collected: ContextVar[list[Warning] | None] = ContextVar("collected", default=None)


class DataWarning(UserWarning):
    """The result is what was asked for, but the data may make it unreliable.

    Attributes
    ----------
    args : tuple
        The message, which names the argument or column and gives the cure.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=on.DataWarning):
    ...     model = on.LGBMOrdinalClassifier().fit(X, y, sample_weight=np.exp(9 * X[:, 1]))
    """

    __module__ = _PACKAGE


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Issue a warning from the first caller outside this package and the tools that call it."""
    if (collected := _collected.get()) is not None:
        collected.append(category(message))
        return
    frame, stacklevel = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _SKIPPED_PACKAGES:
        frame, stacklevel = frame.f_back, stacklevel + 1
    warnings.warn(message, category, stacklevel=stacklevel)


@contextlib.contextmanager
def collecting_warnings() -> Iterator[list[Warning]]:
    """Put what this thread would `warn` of in a list. Python's own way is for the whole process."""
    token = _collected.set(found := list[Warning]())
    try:
        yield found
    finally:
        _collected.reset(token)


def first_few(values: Iterable[object]) -> str:
    """Format the first three values for a message, followed by "..." if there are more."""
    shown = [f"{value!r:.40}" for value in itertools.islice(values, 4)]
    return ", ".join(shown if len(shown) < 4 else [*shown[:3], "..."])
