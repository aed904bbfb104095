"""The forecast on LCDB's curves, where only the errors are known and no variance is measured."""

import numpy as np
import pandas as pd

from biasvar.curves.forecast import fourfold_gain, room_to_gain

STEP = 2
"""The file's sizes grow by a factor of √2, so two steps are one doubling."""
FEWEST_ROWS = 200


def run(folder):
    frame = pd.read_parquet(folder / "learning_curves.parquet").sort_values("rows")
    baselines = frame.groupby("openml_id")["validation_error"].quantile(0.95)
    found = []
    for (table, _), curve in frame.groupby(["openml_id", "learner"]):
        rows, train = curve["rows"].to_numpy(), curve["train_error"].to_numpy() + 1e-4
        error, stderr = curve["validation_error"].to_numpy() + 1e-4, curve["validation_stderr"]
        for now in range(2 * STEP, len(rows) - 2 * STEP, STEP):
            spans = rows[[now, now + 2 * STEP]] / rows[[now - 2 * STEP, now]]
            if rows[now] < FEWEST_ROWS or not np.allclose(spans, 4, rtol=0.1):
                continue
            last, before = np.diff(np.log2(error[[now, now - STEP, now - 2 * STEP]]))
            room = room_to_gain(
                np.clip(1 - train[now] / error[now], 0, 1), np.log2(train[now - STEP] / train[now])
            )
            explained = 1 - error[now] / (baselines[table] + 1e-4)
            gain = fourfold_gain(last, before, explained, 0, stderr.iloc[now] / error[now], room)
            value, high, low = error[now] * np.exp(-np.array([gain.value, gain.low, gain.high]))
            later = error[now + 2 * STEP]
            found.append(
                {
                    "forecast": abs(value - later),
                    "no change": abs(error[now] - later),
                    "damped slope": abs(error[now] * 4 ** (-0.7 * last) - later),
                    "covered": low <= later <= high,
                }
            )
    return pd.DataFrame(found).dropna()
