"""What Python needs to know about each link. The arithmetic is in the kernels."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy import special

from .._common.array_types import Floats

LinkName: TypeAlias = Literal["probit", "logit", "cloglog", "loglog", "cauchit"]


class Link(NamedTuple):
    """A link: the distribution of the noise that is added to a row's score."""

    name: LinkName
    code: int  # as in src/loss/block.h
    quantile: Callable[[Floats], Floats]
    # Resolution of the table in src/loss/table.h: a power of 2 that meets the float32 tolerance.
    cells_per_unit: int
    # The objective's Hessian is at least this times |gradient|, which bounds a row's Newton step.
    hess_per_grad: float = 0.0
    # The same in our own training. Rows in a flat tail have next to no information, and LightGBM
    # would count them as too few for a leaf.
    training_hess_per_grad: float = 1 / 8
    # Cauchit gains nothing from the Fisher information: its gradient itself vanishes on outliers.
    grows_on_information: bool = True


LINKS = {
    link.name: link
    for link in (
        Link("probit", 0, special.ndtri, 32),
        Link("logit", 1, special.logit, 16),
        Link("cloglog", 2, lambda p: np.log(-np.log1p(-p)), 32, 1 / 4, 1 / 2),
        Link("loglog", 3, lambda p: -np.log(-np.log(p)), 32, 1 / 4, 1 / 2),
        Link(
            "cauchit", 4, lambda p: np.tan(np.pi * (p - 0.5)), 64, 1, 1, grows_on_information=False
        ),
    )
}


def get_link(name: LinkName) -> Link:
    """Return the link with this name, or raise a ValueError that lists the known ones."""
    if not isinstance(name, str) or name not in LINKS:
        raise ValueError(f"link={name!r} is unknown: use one of {list(LINKS)}.")
    return LINKS[name]
