"""Findings on the test rows."""

from biasvar.checks.case import Case
from biasvar.checks.mismatch import Mismatch
from biasvar.checks.wording import both_errors, listed
from biasvar.estimate import figure
from biasvar.finding import Finding


def is_dev_overfit(mismatch: Mismatch) -> bool:
    return mismatch.worse and not mismatch.shifts and not mismatch.another_rule


def data_mismatch(case: Case) -> Finding | None:
    mismatch = case.probes.mismatch.get()
    if mismatch is None or not (mismatch.shifts or mismatch.another_rule):
        return None
    evidence = {"shifted": list(mismatch.shifts), "distances": list(mismatch.shifts.values())}
    step = "Train on rows like the test rows: collect some, or give more weight to those you have."
    if mismatch.shifts:
        seen = f"The test rows differ from the training rows in {listed(list(mismatch.shifts))}."
    else:
        seen = (
            "The test rows look like the training rows, but their target follows another rule: "
            f"refitted on them, the model reaches {figure(mismatch.own_error or 0)}."
        )
        step = "Check that the target is defined alike in both. Train on rows from the same source."
    if not mismatch.worse:
        step = (
            "The error has not clearly suffered. Check that the difference is meant, and watch it."
        )
    return Finding(
        "data-mismatch",
        f"{seen} {_errors(mismatch)}",
        step,
        evidence | both_errors(mismatch.errors, "test_error", "validation_error"),
    )


def dev_overfit(case: Case) -> Finding | None:
    mismatch = case.probes.mismatch.get()
    if mismatch is None or not is_dev_overfit(mismatch):
        return None
    return Finding(
        "dev-overfit",
        f"{_errors(mismatch)} No column differs, so the likely cause is that features or settings "
        "were chosen on these training rows, which makes their validation error too good.",
        "Trust the test error. Put selection and tuning inside the model, as a Pipeline or a "
        "GridSearchCV, so that each fold repeats them. If none was done, check the test labels.",
        both_errors(mismatch.errors, "test_error", "validation_error"),
    )


def _errors(mismatch: Mismatch) -> str:
    test, usual = mismatch.errors.estimates()
    return f"The test error is {test}, against {figure(usual.value)} in cross-validation."
