"""The list of checks, and the calls that run them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from biasvar.checks.base import Check, Skipped, needs_test_rows, needs_verdict
from biasvar.checks.copies import DUPLICATE_ROWS
from biasvar.checks.dartboard import Dartboard, make_dartboard
from biasvar.checks.evidence import Blocks, Evidence, Reference
from biasvar.checks.groups import HIDDEN_GROUPS
from biasvar.checks.hotspots import UNSTABLE_REGION, Hotspots, find_hotspots
from biasvar.checks.label_noise import LABEL_NOISE
from biasvar.checks.leakage import TARGET_LEAK
from biasvar.checks.mismatch import DATA_MISMATCH, DEV_OVERFIT, measure_mismatch
from biasvar.checks.oversampling import OVERSAMPLED_ROWS
from biasvar.checks.reliance import DOMINANT_FEATURE
from biasvar.checks.residuals import MISSED_PATTERN
from biasvar.checks.test_rows import predict_test
from biasvar.checks.time import DRIFT, HIDDEN_TIME
from biasvar.checks.training import HARMLESS_GAP, NOT_CONVERGED, REWEIGHTED_CLASSES
from biasvar.checks.wild_values import WILD_VALUES, doubt_of
from biasvar.data.dataset import Dataset
from biasvar.decomposition.measurement import Measurement
from biasvar.decomposition.parts import Assessment, Parts
from biasvar.error_ladder import Ladder, measured_ladder
from biasvar.estimate import Array, Estimate
from biasvar.exceptions import InputError, suggest
from biasvar.finding import Finding
from biasvar.fitting.context import Context
from biasvar.models.reweighting import RAW
from biasvar.models.spec import ModelSpec
from biasvar.rule import Verdict

CHECKS = (
    TARGET_LEAK,
    OVERSAMPLED_ROWS,
    HIDDEN_GROUPS,
    HIDDEN_TIME,
    WILD_VALUES,
    DUPLICATE_ROWS,
    DATA_MISMATCH,
    DEV_OVERFIT,
    DRIFT,
    NOT_CONVERGED,
    REWEIGHTED_CLASSES,
    LABEL_NOISE,
    DOMINANT_FEATURE,
    MISSED_PATTERN,
    UNSTABLE_REGION,
    HARMLESS_GAP,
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

    def revised(self, parts: Parts, verdict: Verdict, confidence: float) -> "Checked":
        """Return the same for another split of the error, as when a remedy lowers the floor."""
        stale = [check for check in CHECKS if needs_verdict in check.needs]
        codes = {check.code for check in stale}
        evidence = self.evidence.with_parts(parts, verdict)
        kept = [finding for finding in self.findings if finding.code not in codes]
        findings, skipped = run_checks(evidence, stale, kept)
        skipped = {code: why for code, why in self.skipped.items() if code not in codes} | skipped
        return _checked(evidence, confidence, findings, skipped)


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


def check_assessment(
    assessment: Assessment,
    verdict: Verdict,
    confidence: float,
    test: Dataset | None,
    rejudge: Callable[[Context], Any],
) -> Checked:
    """Check a model that was measured by refitting.

    `rejudge` measures it again in another context, and returns its `verdict` and `error`.
    """
    measurement, context = assessment.measurement, assessment.measurement.context
    assert isinstance(measurement, Measurement)

    def on_rows(rows: Array) -> tuple[Verdict, float]:
        judged = rejudge(context.subset(rows))
        return judged.verdict, judged.error.value

    log = measurement.blocks.log
    evidence = Evidence(
        context,
        measurement.rows,
        measurement.predictions,
        folds=measurement.splits,
        spec=measurement.spec,
        model=measurement.spec.example,
        raw_predictions=_raw_predictions(measurement),
        verdict=verdict,
        parts=assessment.parts,
        floor_known=assessment.floor is not None,
        train_error=measurement.train_error(),
        reference=Reference.of(assessment.floor),
        blocks=_blocks(measurement),
        fits=log.fits - len(log.errors),
        warnings=log.warnings,
        test=None if test is None else predict_test(context, measurement.spec, test),
        rejudge=on_rows,
    )
    return check_evidence(evidence, confidence)


def check_evidence(evidence: Evidence, confidence: float) -> Checked:
    """Run every check, and locate the bias and the variance."""
    return _checked(evidence, confidence, *run_checks(evidence, CHECKS))


def run_checks(
    evidence: Evidence, checks: Sequence[Check], earlier: Iterable[Finding] = ()
) -> tuple[tuple[Finding, ...], dict[str, str]]:
    """Return the findings, those that lead first, and the reason for each skipped check."""
    findings = {finding.code: finding for finding in earlier}
    skipped = {}
    for check in checks:
        if check.code in evidence.context.ignore:
            skipped[check.code] = "It was ignored, as asked."
        elif reason := check.unmet(evidence):
            skipped[check.code] = reason
        elif cause := next((code for code in check.explained_by if code in findings), None):
            skipped[check.code] = f"It would mislead until {cause} is settled."
        else:
            try:
                if finding := check.run(evidence):
                    findings[check.code] = finding
            except Skipped as why:
                skipped[check.code] = str(why)
    return tuple(sorted(findings.values(), key=lambda finding: not finding.leads)), skipped


def _checked(
    evidence: Evidence, confidence: float, findings: tuple[Finding, ...], skipped: dict[str, str]
) -> Checked:
    test, doubt = evidence.test, doubt_of(findings)
    notes = test.data.notes if test else ()
    if test and test.failure:
        notes = (f"The test rows were not scored. {test.failure}",)
    ladder = _ladder(evidence, confidence, bool(doubt))
    dartboard, hotspots = make_dartboard(evidence), find_hotspots(evidence)
    return Checked(findings, skipped, ladder, dartboard, hotspots, notes, doubt, evidence)


def _raw_predictions(measurement: Measurement) -> Array | None:
    key = RAW + measurement.context.loss.output
    forms = [fits.levels[1].validation[0] for fits in measurement.folds]
    return np.concatenate([one[key] for one in forms]) if all(key in one for one in forms) else None


def _blocks(measurement: Measurement) -> Blocks:
    count, spread = 2, measurement.spread_by_row
    if 4 in measurement.by_row and len(measurement.fits(4)) > 2:
        # Two fits alone often agree by luck.
        labels = measurement.context.loss.output == "labels"
        count, finer = 4, measurement.disagreement(4) if labels else measurement.by_row[4].variance
        spread = spread / (spread.mean() or 1) + 2 * finer / (finer.mean() or 1)
    smallest = [fits.levels[count].predictions for fits in measurement.folds]
    halves = np.concatenate([fits.levels[2].predictions for fits in measurement.folds], axis=1)
    return Blocks(halves, smallest, round(measurement.size(count)), spread)


def _ladder(evidence: Evidence, confidence: float, unclear: bool) -> Ladder | None:
    """Where the model was refitted, a ladder without test rows would only repeat the parts."""
    parts = evidence.parts
    mismatch = None if needs_test_rows(evidence) else evidence.once(measure_mismatch)
    if mismatch is None and evidence.spec is not None:
        return None
    assert parts is not None and evidence.verdict is not None
    return measured_ladder(
        noise=Estimate.from_draws(parts.noise),
        bias=Estimate.from_draws(parts.bias),
        variance=Estimate.from_draws(parts.variance),
        error=Estimate.from_draws(parts.error),
        test=None if mismatch is None else Estimate.from_draws(mismatch.errors.strict),
        verdict=Verdict.UNCLEAR if unclear else evidence.verdict,
        confidence=None if unclear else confidence,
        dev_overfit=mismatch is not None and mismatch.dev_overfit,
    )
