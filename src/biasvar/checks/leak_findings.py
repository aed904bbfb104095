"""Findings on what the model gets too easily: the target, copies of rows, or one column."""

import numpy as np

from biasvar.checks.case import Case
from biasvar.checks.reliance import RareLevel
from biasvar.checks.split_findings import flatters
from biasvar.checks.wording import MOST_ROWS, both_errors, listed
from biasvar.estimate import figure
from biasvar.finding import Finding
from biasvar.words import capital

SOME_COPIES, MANY_COPIES = 0.002, 0.01
"""The shares of the rows from which copies are worth a word, and could move a verdict."""
CARRIES = 0.8
"""The share of its gain over a constant that the model must lose with the column."""


def target_leak(case: Case) -> Finding | None:
    if (leak := case.probes.leak.get()) is None:
        return None
    groups = case.probes.groups.value
    # An identifier gives the target away only for groups that were seen; that has its own finding.
    places = [column.place for column in leak.columns]
    if groups and groups.labelled and flatters(groups.errors) and groups.column.place in places:
        return None
    names, several = listed([column.title for column in leak.columns]), len(leak.columns) > 1
    target = f"target {leak.output!r}" if len(case.data.outputs) > 1 else "the target"
    if leak.together:
        seen = f"{target} is exactly a weighted sum of {names}."
    else:
        explained = f"{1 - leak.unexplained:.1%}" if leak.unexplained >= 0.0005 else "all"
        verb, which = ("each give", "the first") if several else ("gives", "it")
        seen = f"{names} {verb} {target} away: alone, {which} explains {explained} of it."
    return Finding(
        "target-leak",
        f"{capital(seen)} If that is not known at the time of predicting, every figure here is "
        "too good.",
        f"Check when {names} {'are' if several else 'is'} recorded. Drop what is recorded with or "
        "after the target, and diagnose again.",
        {
            "column": leak.columns[0].name,
            "columns": [column.name for column in leak.columns],
            "column_positions": places,
            "explained": 1 - leak.unexplained,
        },
        leads=True,
        voids=True,
    )


def duplicate_rows(case: Case) -> Finding | None:
    data, seen, steps = case.data, [], []
    copies = np.array([], dtype=int)
    if data.copies is not None:
        copies = np.delete(data.positions, np.unique(data.copies, return_index=True)[1])
    if len(copies) > max(SOME_COPIES * len(data), 1):
        seen.append(
            f"{len(copies):,} of {len(data):,} rows ({len(copies) / len(data):.1%}) repeat an "
            "earlier row, target included, far beyond chance. Copies were kept on one side of "
            "every split here; an ordinary split would score the model on rows it has seen."
        )
        steps.append("Find what repeats them, such as a join or oversampling, and drop the copies.")
    if in_test := case.probes.copied_test_rows.value or 0:
        seen.append(f"{in_test:,} test rows are copies of training rows, which flatters the test.")
        steps.append("Remove the training rows from the test set.")
    if not seen:
        return None
    return Finding(
        "duplicate-rows",
        " ".join(seen),
        " ".join(steps),
        {
            "copies": len(copies),
            "share": len(copies) / len(data),
            "rows": copies[:MOST_ROWS].tolist(),
            "test_rows_in_training": in_test,
        },
        leads=len(copies) >= MANY_COPIES * len(data) or in_test > 0,
    )


def dominant_feature(case: Case) -> Finding | None:
    if (reliance := case.probes.reliance.get()) is None:
        return None
    column = reliance.column
    step = (
        f"Check that {column.title} will be known, and will mean the same, when the model is used. "
        "If so this is no fault, but watch that column."
    )
    if isinstance(reliance, RareLevel):
        return Finding(
            "dominant-feature",
            f"The {reliance.row_share:.1%} of rows where {column.title} is {reliance.level} give "
            f"{min(reliance.gain_share, 1):.0%} of the model's gain over a constant.",
            f"{step} Score the other rows apart.",
            {
                "column": column.name,
                "level": reliance.level,
                "row_share": reliance.row_share,
                "gain_share": reliance.gain_share,
            },
        )
    without, intact = reliance.errors.strict[0], reliance.errors.kind[0]
    gain = reliance.baseline - intact
    if gain <= 0 or without - intact < CARRIES * gain or not reliance.errors.worse(1):
        return None
    return Finding(
        "dominant-feature",
        f"{capital(column.title)} carries the model. Refitted on {reliance.errors.rows:,} rows "
        f"with it shuffled, the error goes from {figure(intact)} to {figure(without)}; a "
        f"constant's is {figure(reliance.baseline)}.",
        step,
        {"column": column.name, "baseline": reliance.baseline}
        | both_errors(reliance.errors, "error_without", "error_with"),
    )
