"""Write src/loss/coefficients.h, the minimax approximations under the vector kernels.

usage: python tools/coefficients.py [--check]
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import mpmath as mp

HEADER = Path(__file__).parents[1] / "src" / "loss" / "coefficients.h"
GRID = 1500
EXCHANGES = 6


@dataclass(frozen=True)
class Approximation:
    """A function, its domain as a map from (0, 1), and (top, bottom) degrees for each C type."""

    name: str
    meaning: str
    function: Callable[[mp.mpf], mp.mpf]
    domain: Callable[[mp.mpf], mp.mpf]
    degrees: dict[str, tuple[int, int]]


APPROXIMATIONS = [
    Approximation(
        "mean_excess",
        "pdf(x) / sf(x) - x for the standard normal, 0 <= x <= 128",
        lambda x: mp.npdf(x) / mp.ncdf(-x) - x,
        lambda s: 4 * s / (1 + mp.mpf(1) / 32 - s),
        {"float": (4, 5), "double": (9, 10)},
    ),
    Approximation(
        "exp_rest",
        "(exp(x) - 1 - x) / x^2, |x| <= log(2) / 2",
        lambda x: mp.hyp1f1(1, 3, x) / 2,
        lambda s: (2 * s - 1) * mp.mpf("0.3467"),
        {"float": (4, 0), "double": (10, 0)},
    ),
    Approximation(
        "atanh_ratio",
        "atanh(s) / s in x = s^2, |s| <= 3 - sqrt(8)",
        lambda x: mp.atanh(mp.sqrt(x)) / mp.sqrt(x),
        lambda s: s * mp.mpf("0.0295"),
        {"float": (3, 0), "double": (7, 0)},
    ),
    Approximation(
        "atan_ratio",
        "atan(s) / s in x = s^2, |s| <= 1",
        lambda x: mp.atan(mp.sqrt(x)) / mp.sqrt(x),
        lambda s: s,
        {"float": (3, 3), "double": (6, 6)},
    ),
    Approximation(
        "bernoulli_rest",
        "(s / expm1(s) - 1 + s / 2) / s^2 in x = s^2, |s| <= 1",
        lambda x: (mp.sqrt(x) / mp.expm1(mp.sqrt(x)) - 1 + mp.sqrt(x) / 2) / x,
        lambda s: s,
        {"float": (3, 0), "double": (7, 0)},
    ),
]


def alternating_peaks(errors: list[mp.mpf]) -> list[int]:
    """Index of the largest error in each run of one sign."""
    peaks = [0]
    for i, error in enumerate(errors):
        if (error > 0) != (errors[peaks[-1]] > 0):
            peaks.append(i)
        elif abs(error) > abs(errors[peaks[-1]]):
            peaks[-1] = i
    return peaks


def remez(
    x: list[mp.mpf], y: list[mp.mpf], m: int, n: int
) -> tuple[list[mp.mpf], list[mp.mpf], mp.mpf]:
    """Coefficients (highest first, the bottom monic) and worst relative error on the grid."""
    count = m + n + 2
    peaks = [j * (GRID - 1) // (count - 1) for j in range(count)]
    bottom = [mp.mpf(1)] * (n + 1)
    for _ in range(EXCHANGES):
        # top = y (1 +- level) bottom is linear once the level's factor uses the previous bottom.
        for _ in range(4):
            rows = [
                [x[i] ** p for p in range(m, -1, -1)]
                + [-y[i] * x[i] ** p for p in range(n - 1, -1, -1)]
                + [(-1) ** j * y[i] * mp.polyval(bottom, x[i])]
                for j, i in enumerate(peaks)
            ]
            solution = list(mp.lu_solve(rows, [y[i] * x[i] ** n for i in peaks]))
            top, bottom = solution[: m + 1], [mp.mpf(1), *solution[m + 1 : -1]]
        errors = [
            mp.polyval(top, at) / mp.polyval(bottom, at) / true - 1
            for at, true in zip(x, y, strict=True)
        ]
        peaks = alternating_peaks(errors)
        if len(peaks) != count:
            raise ArithmeticError(f"degrees {m}/{n}: {len(peaks)} alternations, not {count}")
    return top, bottom, max(map(abs, errors))


def array(name: str, ctype: str, values: list[mp.mpf]) -> list[str]:
    """Lines that declare one C array."""
    digits, suffix = (8, "f") if ctype == "float" else (16, "")
    numbers = [f"        {float(value):.{digits}e}{suffix}," for value in values]
    return [f"    static constexpr {ctype} {name}[] = {{", *numbers, "    };"]


def header() -> str:
    """The text of the header."""
    members: dict[str, list[str]] = {"float": [], "double": []}
    for job in APPROXIMATIONS:
        x = [job.domain((1 - mp.cospi((i + mp.mpf(0.5)) / GRID)) / 2) for i in range(GRID)]
        y = [job.function(at) for at in x]
        for ctype, (m, n) in job.degrees.items():
            top, bottom, error = remez(x, y, m, n)
            lines = members[ctype]
            lines.append(f"    // {job.meaning}: relative error {float(error):.1e}")
            lines += array(f"{job.name}_top" if n else job.name, ctype, top)
            if n:
                lines += array(f"{job.name}_bottom", ctype, bottom)
    lines = [
        "// Written by tools/coefficients.py: change that, not this. Highest power first.",
        "// Errors are those of the approximation, before rounding.",
        "template <class T> struct Coefficients;",
    ]
    for ctype, body in members.items():
        lines += ["", f"template <> struct Coefficients<{ctype}> {{", *body, "};"]
    return "\n".join(lines) + "\n"


def main() -> None:
    """Write the header, or with --check fail if it differs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check
    with mp.workdps(80):
        text = header()
    if not check:
        HEADER.write_text(text)
    elif HEADER.read_text() != text:
        sys.exit(f"{HEADER.name} is stale: run python tools/coefficients.py")


if __name__ == "__main__":
    main()
