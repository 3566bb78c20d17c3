"""Progress bars, which promise a time left only where the amount of work is known."""

import threading
from typing import TYPE_CHECKING, NoReturn

from tqdm.auto import tqdm

if TYPE_CHECKING:
    _Base = tqdm[NoReturn]
else:
    _Base = tqdm

_OPEN_ENDED = "{desc}: {n_fmt} {unit}s [{elapsed}]"
_UNEVEN = "{l_bar}{bar}| {n_fmt}/{total_fmt} {unit}s [{elapsed}]"


class Bar(_Base):
    """A tqdm bar that leaves the process as it is."""

    _lock = threading.RLock()  # tqdm's own would fix multiprocessing's start method
    monitor_interval = 0  # or it would leave a thread running


def bar_of_rounds(title: str | None, rounds: int | None) -> Bar:
    """Return a bar for so many rounds, or for an unknown number. Without a title it is silent."""
    layout = _OPEN_ENDED if rounds is None else None
    return Bar(desc=title, total=rounds, unit="round", bar_format=layout, disable=title is None)


def bar_of_trainings(title: str | None, count: int, unit: str) -> Bar:
    """Return a bar for trainings of unknown lengths. Without a title it is silent."""
    return Bar(desc=title, total=count, unit=unit, bar_format=_UNEVEN, disable=title is None)
