"""The checks in the order in which their findings are shown."""

from collections.abc import Callable

from biasvar.checks import label_noise as labels
from biasvar.checks import leak_findings as leaks
from biasvar.checks import residuals as fitting
from biasvar.checks import split_findings as splits
from biasvar.checks import test_set as holdout
from biasvar.checks.case import Case
from biasvar.checks.probes import attempt
from biasvar.finding import Finding

CHECKS: dict[str, Callable[[Case], Finding | None]] = {
    "target-leak": leaks.target_leak,
    "duplicate-rows": leaks.duplicate_rows,
    "hidden-groups": splits.hidden_groups,
    "hidden-time": splits.hidden_time,
    "data-mismatch": holdout.data_mismatch,
    "dev-overfit": holdout.dev_overfit,
    "drift": splits.drift,
    "not-converged": fitting.not_converged,
    "label-noise": labels.label_noise,
    "dominant-feature": leaks.dominant_feature,
    "missed-pattern": fitting.missed_pattern,
    "unstable-region": fitting.unstable_region,
    "harmless-gap": fitting.harmless_gap,
}
EXPLAINED_BY = {
    "hidden-groups": {"target-leak"},
    "missed-pattern": {"drift"},
    "unstable-region": {"drift"},
    "harmless-gap": {"hidden-groups", "hidden-time", "dev-overfit"},
}
"""Findings whose advice would mislead beside these earlier ones."""


def run_checks(case: Case) -> tuple[tuple[Finding, ...], dict[str, str]]:
    """Return the findings, those that lead first, and the reason for each skipped check."""
    findings: dict[str, Finding] = {}
    skipped = {}
    for code, check in CHECKS.items():
        outcome = attempt(check, case)
        if outcome.reason:
            skipped[code] = outcome.reason
        elif outcome.value and (causes := EXPLAINED_BY.get(code, set()) & findings.keys()):
            skipped[code] = f"It would mislead until {min(causes)} is settled."
        elif outcome.value:
            findings[code] = outcome.value
    return tuple(sorted(findings.values(), key=lambda finding: not finding.leads)), skipped
