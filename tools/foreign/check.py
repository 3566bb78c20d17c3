"""Check the loss's AVX-512 kernel against the exact path, on a processor that has only AVX2.

usage: python tools/foreign/check.py

Needs Debian's libsimde-dev. The source is run through portable intrinsics, which checks its logic
but not the instructions that a compiler picks for it.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import ordinal_native as on
from ordinal_native._loss.likelihood import Labels, Likelihood
from ordinal_native._loss.links import LINKS

HERE = Path(__file__).parent
SOURCES = HERE.parents[1] / "src"
sys.path.insert(0, str(HERE.parent))
from sweep import Batch, batches, errors_over_allowance, exact_and_allowed  # noqa: E402

FLAGS = ["-std=c++17", "-ffp-contract=fast", "-fno-math-errno", "-fno-trapping-math", "-static"]
SIMDE = ["-mavx2", "-mfma", "-Wno-psabi", "-include", str(HERE / "simde_avx512.h")]


def check_batch(program: Path, link: str, batch: Batch) -> tuple[float, float]:
    """The worst error over its allowance, and the fraction of values that the kernel declined."""
    thresholds, score, rank = batch
    per_unit = LINKS[link].cells_per_unit if len(score) > 100_000 else 0
    score, rank = score[:9001], rank[:9001]
    rows = len(score)
    given = np.r_[LINKS[link].code, per_unit, rows, thresholds, score, rank].tobytes()
    output = np.frombuffer(subprocess.check_output([program], input=given))
    *columns, proba, log_proba, sums = np.split(output, rows * np.cumsum([1] * 5 + [3, 3]))
    got = dict(zip(("nll", "grad", "hess", "grad32", "hess32"), columns, strict=True))
    for name, values in (("proba", proba), ("log_proba", log_proba)):
        got[name] = values.reshape(rows, 3)[np.arange(rows), rank]

    loss = on.OrdinalLoss(thresholds, link)
    exact = exact_and_allowed(loss, score, rank)
    worst = max(
        errors_over_allowance(x, *exact[name])[~np.isnan(x)].max(initial=0)
        for name, x in got.items()
    )
    if per_unit:
        done = Labels(rank, 1.0 * ~np.isnan(got["grad32"]))
        result = Likelihood(LINKS[link], 1).derivatives(
            loss.thresholds, score, done, with_sums=True
        )
        true = result.sums.ravel()
        worst = max(
            worst, errors_over_allowance(sums, true, 1e-5 * np.abs(true) + 1e-6 * rows).max()
        )
    return worst, float(np.isnan(list(got.values())).mean())


def main() -> bool:
    """Return whether any link fails."""
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "driver")
        sources = [HERE / "driver.cpp", SOURCES / "loss" / "kernels.cpp"]
        options = [
            *FLAGS,
            *SIMDE,
            f"-I{SOURCES}/loss",
            f"-I{SOURCES}/common",
            "-DKERNEL=ordinal_block_baseline",
        ]
        subprocess.run(["g++", "-O1", *options, *sources, "-o", program], check=True)
        for link in LINKS:
            cases = batches(link, 50_300, np.random.default_rng(0))
            results = np.array([check_batch(program, link, case) for case in cases])
            worst, declined = results[:, 0].max(), results[:, 1].mean()
            print(f"{link}: worst {worst:.2f} of allowed, {declined:.0%} declined")
            failed |= bool(worst > 1 or declined > 0.3)
    return failed


if __name__ == "__main__":
    sys.exit(main())
