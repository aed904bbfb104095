"""Runs the probes, so that one that cannot run costs only its own finding."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from biasvar.checks.groups import HiddenGroups, probe_groups
from biasvar.checks.holdout import Scored, score_test
from biasvar.checks.leakage import Leak, probe_leak
from biasvar.checks.mismatch import Mismatch, copied_test_rows, probe_mismatch
from biasvar.checks.periods import Drift, HiddenClock, probe_clock, probe_drift
from biasvar.checks.refits import Skipped
from biasvar.checks.reliance import RareLevel, Reliance, probe_reliance
from biasvar.checks.samples import Samples
from biasvar.data.dataset import Dataset
from biasvar.decomposition.parts import Assessment
from biasvar.exceptions import InputError, describe

T = TypeVar("T")


@dataclass(frozen=True)
class Attempt(Generic[T]):
    """What a check gave, or the reason that it did not run."""

    value: T | None = None
    reason: str = ""

    def get(self) -> T | None:
        if self.reason:
            raise Skipped(self.reason)
        return self.value


def attempt(check: Callable[..., T | None], *arguments: object) -> Attempt[T]:
    """Run a check. Whatever goes wrong in it must not cost the user the diagnosis."""
    try:
        with np.errstate(all="ignore"):
            return Attempt(check(*arguments))
    except (Skipped, InputError) as reason:
        return Attempt(reason=str(reason))
    except Exception as error:
        return Attempt(reason=f"The check failed on this data with {describe(error)}")


@dataclass(frozen=True, eq=False)
class Probes:
    """All the evidence for the findings."""

    samples: Samples
    notes: tuple[str, ...]
    scored: Attempt[Scored]
    mismatch: Attempt[Mismatch]
    copied_test_rows: Attempt[int]
    leak: Attempt[Leak]
    groups: Attempt[HiddenGroups]
    clock: Attempt[HiddenClock]
    drift: Attempt[Drift]
    reliance: Attempt[Reliance | RareLevel]


def run_probes(assessment: Assessment, test: Dataset | None) -> Probes:
    """Run every probe, those that matter most first, since a budget may run out."""
    samples = Samples(assessment)
    scored: Attempt[Scored] = Attempt(reason="It needs test rows. Pass test=(X_test, y_test).")
    notes: tuple[str, ...] = ()
    if test is not None:
        scored = attempt(score_test, assessment.found, test)
        notes = test.notes if scored.value else (f"The test rows were not scored. {scored.reason}",)
    leak = attempt(probe_leak, samples)
    return Probes(
        samples=samples,
        notes=notes,
        scored=scored,
        mismatch=attempt(probe_mismatch, samples, scored.value)
        if scored.value
        else Attempt(reason=scored.reason),
        copied_test_rows=attempt(copied_test_rows, samples.data, test) if test else Attempt(),
        leak=leak,
        groups=attempt(probe_groups, samples),
        clock=attempt(probe_clock, samples),
        drift=attempt(probe_drift, samples),
        reliance=Attempt() if leak.value else attempt(probe_reliance, samples),
    )
