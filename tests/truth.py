"""The loss from its plain definition in 400-digit arithmetic, and the errors that we allow."""

import functools
import itertools

import mpmath as mp
import numpy as np

QUANTITIES = ("nll", "grad", "hess", "proba")
RTOL = {"nll": 1e-12, "grad": 1e-12, "hess": 1e-11, "proba": 1e-12}
RTOL32, ATOL32 = 1e-5, 1e-6


def _probit(x):
    density, tail = mp.npdf(x), mp.ncdf(-abs(x))  # slow, so the larger side is taken from it
    below, above = (tail, 1 - tail) if x < 0 else (1 - tail, tail)
    return below, above, density, -x * density


def _logit(x):
    below, above = 1 / (1 + mp.exp(-x)), 1 / (1 + mp.exp(x))
    return below, above, below * above, below * above * (above - below)


def _cloglog(x):
    e = mp.exp(min(x, 1000))  # the rest is 0 in any float
    density = e * mp.exp(-e)
    return -mp.expm1(-e), mp.exp(-e), density, (1 - e) * density


def _loglog(x):
    above, below, density, slope = _cloglog(-x)
    return below, above, density, -slope


def _cauchit(x):
    density = 1 / (mp.pi * (1 + x**2))
    return 0.5 + mp.atan(x) / mp.pi, 0.5 - mp.atan(x) / mp.pi, density, -2 * mp.pi * x * density**2


# F, 1 - F, F' and F''
NOISE = {
    "probit": _probit,
    "logit": _logit,
    "cloglog": _cloglog,
    "loglog": _loglog,
    "cauchit": _cauchit,
}
FARTHEST = {"probit": 1e6, "logit": 1e6, "cloglog": 60, "loglog": 60, "cauchit": 1e15}


def regime_edges(width):
    """The lower bounds, less the score, at which some kernel changes its method for this width."""
    gap_is_1 = -np.log(np.expm1(width))
    underflow = [-13.2, -37.6, -87.3, -708]
    right = np.array([0, -width / 2, 0.25 / width - width / 2, 1 - width / 2, 4, 40, 64, 128, 300])
    right = np.r_[right, gap_is_1, underflow]
    return np.r_[right, -width - right]


def _row(link, lower, upper, score):
    a, b = lower - score, upper - score
    cdf_a, sf_a, pdf_a, slope_a = NOISE[link](a) if mp.isfinite(a) else (0, 1, 0, 0)
    cdf_b, sf_b, pdf_b, slope_b = NOISE[link](b) if mp.isfinite(b) else (1, 0, 0, 0)
    p = sf_a - sf_b if a > 0 else cdf_b - cdf_a
    grad = (pdf_b - pdf_a) / p
    return -mp.log(p), grad, grad**2 - (slope_b - slope_a) / p, p


@functools.cache
def true_row(link, lower, upper, score):
    """For each quantity: its value, and the float64 error allowed.

    That is a relative error, plus the effect of moving the score by 8 units in the last place.
    """
    nudge = 8 * np.spacing(max(abs(x) for x in (1, score, lower, upper) if np.isfinite(x)))
    with mp.workdps(400):
        bounds = mp.mpf(lower), mp.mpf(upper)
        here, there = (_row(link, *bounds, mp.mpf(score) + step) for step in (0, nudge))
        return {
            name: (float(x), float(RTOL[name] * abs(x) + abs(moved - x)) + 1e-300)
            for name, x, moved in zip(QUANTITIES, here, there, strict=True)
        }


def _row_with_log_scale(link, lower, upper, score, log_scale):
    precision = mp.exp(-log_scale)
    a, b = (lower - score) * precision, (upper - score) * precision
    loss, grad, hess, p = _row(link, a, b, 0)
    # F's two derivatives at each bound, and the bound, with 0 at an open end.
    pdf_a, slope_a, a = (*NOISE[link](a)[2:], a) if mp.isfinite(a) else (0, 0, 0)
    pdf_b, slope_b, b = (*NOISE[link](b)[2:], b) if mp.isfinite(b) else (0, 0, 0)
    in_log_scale = (b * pdf_b - a * pdf_a) / p
    curvature = in_log_scale**2 - in_log_scale - (b**2 * slope_b - a**2 * slope_a) / p
    return loss, grad * precision, hess * precision**2, in_log_scale, curvature, p


@functools.cache
def true_row_with_log_scale(link, lower, upper, score, log_scale):
    """The loss, two derivatives in the score, two in the log-scale, and p; and the errors allowed.

    Those are as in `true_row`. The Hessian in the log-scale may also err as its gradient does.
    """
    finite = [abs(x) for x in (np.exp(log_scale), score, lower, upper) if np.isfinite(x)]
    nudge = 8 * np.spacing(max(finite))
    with mp.workdps(400):
        bounds = mp.mpf(lower), mp.mpf(upper)
        here, there = (
            np.array(_row_with_log_scale(link, *bounds, mp.mpf(score) + step, mp.mpf(log_scale)))
            for step in (0, nudge)
        )
        allowed = [1e-12, 1e-12, 1e-11, 1e-12, 1e-11, 1e-12] * abs(here) + abs(there - here)
        allowed[4] += allowed[3]
        return here.astype(float), allowed.astype(float) + 1e-300


def computed(loss, score, rank):
    """Every per-row quantity of a loss, by name."""
    rows = np.arange(len(score))
    names = ("nll", "grad", "hess", "proba", "log_proba", "grad32", "hess32")
    values = (
        loss.nll(score, rank),
        *loss.grad_hess(score, rank),
        loss.predict_proba(score)[rows, rank],
        loss.predict_log_proba(score)[rows, rank],
        *loss.grad_hess(score, rank, dtype=np.float32),
    )
    return dict(zip(names, values, strict=True))


def true_and_allowed(name, link, lower, upper, score):
    """The truth and the error allowed, for any name of `computed`."""
    row = true_row(link, float(lower), float(upper), float(score))
    if name == "log_proba":
        return -row["nll"][0], row["nll"][1]
    if name.endswith("32"):
        true = row[name[:-2]][0]
        return true, RTOL32 * abs(true) + ATOL32
    return row[name]


def assert_exact(loss, score, rank, rows=None):
    """Compare `rows`, by default all, with the truth."""
    bounds = np.r_[-np.inf, loss.thresholds, np.inf]
    for name, values in computed(loss, score, rank).items():
        for i in range(len(score)) if rows is None else rows:
            where = loss.link, *bounds[rank[i] : rank[i] + 2], score[i]
            true, allowed = true_and_allowed(name, *where)
            error = abs(float(values[i]) - true)
            assert error <= allowed, f"{name}{where}: {values[i]!r}, true {true!r}, off {error:.1e}"


@functools.cache
def true_information(link, thresholds, score):
    """The mean of the squared gradient over the levels, which is the Fisher information."""
    with mp.workdps(400):
        bounds = [-mp.inf, *map(mp.mpf, thresholds), mp.inf]
        rows = (_row(link, *pair, mp.mpf(score)) for pair in itertools.pairwise(bounds))
        return float(sum(p * grad**2 for _, grad, _, p in rows))
