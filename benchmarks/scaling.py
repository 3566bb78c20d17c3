"""Check that the objective's time and memory grow linearly from 1e7 to 1e8 rows. Needs 3 GB.

usage: python benchmarks/scaling.py
"""

import sys

import numpy as np

from common import added_megabytes, best_seconds, draw_ranks, print_table, training_pass


def per_row(rows: int) -> list[float]:
    """Nanoseconds and bytes for each row of the pass with threshold sums, on one thread."""
    rng = np.random.default_rng(0)
    score = 1.5 * rng.standard_normal(10**6)
    thresholds, rank = draw_ranks(score, 5, rng)
    columns = [np.tile(x, rows // len(x)) for x in (score, rank.astype(np.float32))]
    job = training_pass(thresholds, *columns, "probit")
    memory = added_megabytes(job)
    return [1e9 * best_seconds({"pass": job})["pass"] / rows, 1e6 * memory / rows]


if __name__ == "__main__":
    small, large = per_row(10**7), per_row(10**8)
    header = "rows", "ns per row", "bytes per row"
    print_table("The pass with threshold sums", header, [["1e7", *small], ["1e8", *large]])
    sys.exit(bool(max(np.divide(large, small)) > 1.5))
