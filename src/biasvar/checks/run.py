"""The list of checks, and the calls that run them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from biasvar.checks.base import Check, Evidence, Skipped
from biasvar.checks.dartboard import Dartboard, make_dartboard
from biasvar.checks.duplicates import duplicate_rows, oversampled_rows
from biasvar.checks.groups import hidden_groups
from biasvar.checks.hotspots import Hotspots, find_hotspots, unstable_region
from biasvar.checks.label_noise import doubt_of, label_noise, wild_values
from biasvar.checks.leakage import dominant_feature, target_leak
from biasvar.checks.residuals import missed_pattern
from biasvar.checks.test_set import data_mismatch, dev_overfit, measure_mismatch, predict_test
from biasvar.checks.time import drift, hidden_time
from biasvar.checks.training import harmless_gap, not_converged, reweighted_classes
from biasvar.data.dataset import Dataset
from biasvar.decomposition.measurement import Measurement
from biasvar.decomposition.parts import Assessment
from biasvar.error_ladder import Ladder, measured_ladder
from biasvar.estimate import Array
from biasvar.exceptions import InputError, suggest
from biasvar.finding import Finding
from biasvar.fitting.context import Context
from biasvar.models.reweighting import RAW
from biasvar.models.spec import ModelSpec
from biasvar.rule import Verdict

CHECKS = (
    target_leak,
    oversampled_rows,
    hidden_groups,
    hidden_time,
    wild_values,
    duplicate_rows,
    data_mismatch,
    dev_overfit,
    drift,
    not_converged,
    reweighted_classes,
    label_noise,
    dominant_feature,
    missed_pattern,
    unstable_region,
    harmless_gap,
)
"""In the order in which they run and are shown: a budget may run out before the last."""
CODES = tuple(check.code for check in CHECKS)


@dataclass(frozen=True, eq=False)
class Checked:
    """What the checks add to a report.

    Attributes
    ----------
    skipped
        For each check that did not run, the reason.
    doubt
        If a finding leaves the verdict unclear, the reason.
    """

    findings: tuple[Finding, ...]
    skipped: dict[str, str]
    ladder: Ladder | None
    dartboard: Dartboard | None
    hotspots: Hotspots
    notes: tuple[str, ...]
    doubt: str
    evidence: Evidence

    def revised(self, assessment: Assessment) -> "Checked":
        """Return the same for another split of the error, as when a remedy lowers the floor."""
        return check_evidence(replace(self.evidence, assessment=assessment))


def check_codes(codes: Iterable[str]) -> None:
    """Refuse a code that no finding has."""
    for code in sorted(set(codes) - set(CODES), key=str):
        raise InputError(f"No finding has the code {code!r}. {suggest(code, CODES)}")


def leading_findings(
    context: Context, spec: ModelSpec, rows: Array, predictions: Array, name: str = ""
) -> tuple[Finding, ...]:
    """Return what puts a validation error in doubt, given held-out predictions for `rows`.

    `name` is what a message calls the model, such as "'tree'" or "the best setting".
    """
    evidence = Evidence(context, rows, predictions, spec=spec, name=name)
    findings = run_checks(evidence, [check for check in CHECKS if check.leading])[0]
    return tuple(finding for finding in findings if finding.leads)


def check_refitted(
    assessment: Assessment, test: Dataset | None, reassess: Callable[[Context], Assessment]
) -> Checked:
    """Check a model that was measured by refitting. `reassess` measures it in another context."""
    measurement = assessment.measurement
    assert isinstance(measurement, Measurement)
    context, spec = measurement.context, measurement.spec
    key, forms = RAW + context.loss.output, [f.levels[1].validation[0] for f in measurement.folds]
    raw = [one[key] for one in forms if key in one]
    evidence = Evidence.of(
        assessment,
        spec=spec,
        model=spec.example,
        raw_predictions=np.concatenate(raw) if len(raw) == len(forms) else None,
        test=None if test is None else predict_test(context, spec, test),
        reassess=lambda rows: reassess(context.subset(rows)),
    )
    return check_evidence(evidence)


def check_evidence(evidence: Evidence) -> Checked:
    """Run every check, and locate the bias and the variance."""
    findings, skipped = run_checks(evidence, CHECKS)
    test, doubt = evidence.test, doubt_of(findings)
    notes = test.data.notes if test else ()
    if test and test.failure:
        notes = (f"The test rows were not scored. {test.failure}",)
    ladder = _ladder(evidence, unclear=bool(doubt))
    dartboard, hotspots = make_dartboard(evidence), find_hotspots(evidence)
    return Checked(findings, skipped, ladder, dartboard, hotspots, notes, doubt, evidence)


def run_checks(
    evidence: Evidence, checks: Sequence[Check]
) -> tuple[tuple[Finding, ...], dict[str, str]]:
    """Return the findings, those that lead first, and the reason for each skipped check."""
    findings: dict[str, Finding] = {}
    skipped = {}
    for check in checks:
        try:
            if check.code in evidence.context.ignore:
                raise Skipped("It was ignored, as asked.")
            check.require(evidence)
            if causes := [code for code in check.explained_by if code in findings]:
                raise Skipped(f"It would mislead until {causes[0]} is settled.")
            if finding := check.run(evidence) if check.reads_parts else evidence.once(check.run):
                findings[check.code] = finding
        except Skipped as why:
            skipped[check.code] = str(why)
    return tuple(sorted(findings.values(), key=lambda finding: not finding.leads)), skipped


def _ladder(evidence: Evidence, unclear: bool) -> Ladder | None:
    judgement, parts, test = evidence.judgement, evidence.parts, evidence.test
    verdict = Verdict.UNCLEAR if unclear else judgement.verdict
    confidence = None if unclear else judgement.confidence
    if test and not test.failure:
        found = evidence.once(measure_mismatch)
        return measured_ladder(parts, verdict, confidence, found.errors.strict, found.dev_overfit)
    # Where the model was refitted, a ladder without test rows would only repeat the parts.
    return None if evidence.spec else measured_ladder(parts, verdict, confidence)
