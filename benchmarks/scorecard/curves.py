"""The forecast on LCDB's published curves of error rates."""

import numpy as np
import pandas as pd

from biasvar.decomposition.extrapolation import BySize, fourfold_gain

STEP = 2
"""The file's sizes grow by a factor of √2, so two steps are one doubling."""
FEWEST_ROWS = 200


def points(folder, held_out):
    """Yield each point that has two doublings before and after it, with the later error.

    Data sets with an even number are kept out of the calibration.
    """
    frame = pd.read_parquet(folder / "learning_curves.parquet").sort_values("rows")
    frame = frame[(frame["openml_id"] % 2 == 0) == held_out]
    for _, curve in frame.groupby(["openml_id", "learner"]):
        rows, stderr = curve["rows"].to_numpy(), curve["validation_stderr"].to_numpy()
        train, error = curve[["train_error", "validation_error"]].to_numpy().T + 1e-4
        for now in range(2 * STEP, len(rows) - 2 * STEP, STEP):
            spans = rows[[now, now + 2 * STEP]] / rows[[now - 2 * STEP, now]]
            at = [now, now - STEP, now - 2 * STEP]
            if rows[now] < FEWEST_ROWS or not np.allclose(spans, 4, rtol=0.1):
                continue
            # Three draws are enough to carry the published standard error.
            draws = error[at, None] + np.outer([stderr[now], 0, 0], [0, 1.5**0.5, -(1.5**0.5)])
            by_size = BySize(
                rows[at], draws, np.nan * draws, train[at], None, 1, rows[now], rows[now], True
            )
            if np.isfinite([*draws.flat, *train[at], error[now + 2 * STEP]]).all():
                yield by_size, error[now + 2 * STEP]


def run(folder):
    found = []
    for by_size, later in points(folder, held_out=True):
        error, gain = by_size.error[0, 0], fourfold_gain(by_size)
        found.append(
            {
                "forecast": abs(error * (1 - gain.value) - later),
                "no change": abs(error - later),
                "damped slope": abs(error * 4 ** (-0.7 * by_size.falls[0]) - later),
                "covered": gain.low <= 1 - later / error <= gain.high,
            }
        )
    return pd.DataFrame(found)
