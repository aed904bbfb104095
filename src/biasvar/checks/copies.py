"""`duplicate-rows`: rows that are copies of other rows."""

import numpy as np
import pandas as pd

from biasvar.checks.base import MOST_ROWS, Check
from biasvar.checks.evidence import Evidence
from biasvar.data.dataset import Dataset
from biasvar.data.duplicates import equal_rows
from biasvar.data.fitted_inputs import stacked
from biasvar.finding import Finding

SOME_COPIES, MANY_COPIES = 0.002, 0.01
"""The shares of the rows from which copies are worth a word, and could move a verdict."""


def duplicate_rows(evidence: Evidence) -> Finding | None:
    data, seen, steps = evidence.data, [], []
    copies = np.array([], dtype=int)
    if data.copies is not None:
        copies = np.delete(data.positions, np.unique(data.copies, return_index=True)[1])
    divided = _divided_copies(evidence)
    if len(copies) > max(SOME_COPIES * len(data), 1):
        seen.append(
            f"{len(copies):,} of {len(data):,} rows ({len(copies) / len(data):.1%}) repeat an "
            "earlier row, target included, far beyond chance. "
            + (
                f"With these splits, {divided:,} validation rows have a copy among their training "
                "rows, which makes the validation error too good."
                if divided
                else "Copies are on one side of every split here; an ordinary split would score "
                "the model on rows it has seen."
            )
        )
        steps.append("Find what repeats them, such as a join or oversampling, and drop the copies.")
    if in_test := _copied_test_rows(data, evidence.test.data) if evidence.test else 0:
        seen.append(f"{in_test:,} test rows are copies of training rows, which flatters the test.")
        steps.append("Remove the training rows from the test set.")
    if not seen:
        return None
    return Finding(
        DUPLICATE_ROWS.code,
        " ".join(seen),
        " ".join(steps),
        {
            "copies": len(copies),
            "share": len(copies) / len(data),
            "rows": copies[:MOST_ROWS].tolist(),
            "validation_rows_in_training": divided,
            "test_rows_in_training": in_test,
        },
        leads=in_test > 0 or divided >= MANY_COPIES * len(evidence.rows),
    )


def _divided_copies(evidence: Evidence) -> int:
    """Count the validation rows with a copy in training. Only the user's own splits allow any."""
    copies = evidence.data.copies
    if copies is None:
        return 0
    folds = evidence.context.given_folds
    return sum(int(np.isin(copies[fold.test], copies[fold.train]).sum()) for fold in folds)


def _copied_test_rows(data: Dataset, test: Dataset) -> int:
    """Count the test rows that repeat a training row, if far more do than chance would explain."""
    if data.kernel is not None:
        return 0
    both = equal_rows(stacked(data.X, test.X), stacked(data.y, test.y))
    own, theirs = both[: len(data)], both[len(data) :]
    originals = own if data.copies is None else own[np.unique(data.copies, return_index=True)[1]]
    by_chance = pd.Series(originals).duplicated(keep=False).mean()
    copied = int(pd.Series(theirs).isin(own).sum())
    expected = by_chance * len(test)
    return copied if copied > 1.5 * expected + 3 * np.sqrt(expected) + 0.01 * len(test) else 0


DUPLICATE_ROWS = Check("duplicate-rows", duplicate_rows, leading=True)
