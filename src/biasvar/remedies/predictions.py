"""The candidates' predictions on folds, and the time that they took."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from biasvar.decomposition.blocks import FoldFits
from biasvar.estimate import Array
from biasvar.exceptions import describe
from biasvar.fitting.worker import Fit, Outcome
from biasvar.losses import Output
from biasvar.models.paths.sweep import Sweep
from biasvar.models.spec import weight_parameter
from biasvar.remedies.candidates import Candidate, Group
from biasvar.remedies.scoring import Forms, Goal, Record, completed, joined
from biasvar.resampling.splits import Fold

TIMED_ROWS = 1000


class CandidateFits:
    """The fits of one race. Those on the `timed` folds are timed; with time limits, all are.

    Attributes
    ----------
    failures
        The first cause of failure of each candidate that could not be fitted.
    """

    def __init__(self, goal: Goal, timed: Fold) -> None:
        self.timed = {timed}
        self.goal, self.context = goal, goal.context
        self.failures: dict[Candidate, str] = {}
        self._predictions: dict[tuple[Candidate, Fold], Forms] = {}
        self._seconds: dict[Candidate, list[tuple[int, float, float]]] = {}

    def run(self, groups: Sequence[Group], folds: Sequence[Fold], stage: str) -> None:
        """Fit what is missing. Ideas finish in order if time runs out."""
        jobs = [job for group in groups for job in self._jobs(group, folds)]
        outcomes = self.context.runner.run(self.context.data, [fit for _, _, fit in jobs], stage)
        for (candidates, fold, fit), outcome in zip(jobs, outcomes, strict=True):
            if outcome.error is not None:
                self.failures |= dict.fromkeys(candidates, describe(outcome.error))
            elif outcome.ok:
                self._keep(candidates, fold, fit, outcome)

    def borrow(
        self, original: Candidate, trials: Sequence[FoldFits], folds: Sequence[Fold]
    ) -> None:
        """Reuse the diagnosis's fits of the user's model, where they hold all that is needed."""
        if self.goal.scorers or self.goal.seconds:
            return
        for trial, fold in product(trials, folds):
            if all(map(np.array_equal, vars(trial.fold).values(), vars(fold).values())):
                predictions = trial.levels[1].predictions[0]
                self._predictions[original, fold] = {self.context.loss.output: predictions}

    def forget(self, candidate: Candidate, fold: Fold) -> None:
        self._predictions.pop((candidate, fold), None)

    def predictions(self, candidate: Candidate, folds: Sequence[Fold]) -> Forms | None:
        """Return the predictions for the folds' validation rows, or None if any are missing."""
        if not all((candidate, fold) in self._predictions for fold in folds):
            return None
        return completed(joined([self._predictions[candidate, fold] for fold in folds]))

    def seconds(self, candidate: Candidate) -> dict[str, float]:
        """Return the time to fit all the rows and to predict 1,000, if it was fitted alone."""
        if candidate not in self._seconds:
            return {}
        runs = np.array(self._seconds[candidate])
        rows, fit, predict = np.median(runs[runs[:, 0] > 0.7 * runs[:, 0].max()], axis=0)
        return {
            "fit_time": float(fit * len(self.context.data) / rows),
            "predict_time": float(predict),
        }

    def causes(self) -> Counter[str]:
        return Counter(self.failures.values())

    def _jobs(
        self, group: Group, folds: Sequence[Fold]
    ) -> Iterator[tuple[Sequence[Candidate], Fold, Fit]]:
        for shared in [group.candidates] if group.path else [[one] for one in group.candidates]:
            if not self._usable(shared[0]):
                continue
            spec = shared[0].spec
            forms = self.goal.forms(spec)
            output: Output = forms[0]  # type: ignore[assignment]
            procedure = Sweep(group.path, group.settings) if group.path else Record(forms)
            for fold in folds:
                if all((candidate, fold) in self._predictions for candidate in shared):
                    continue
                queries: tuple[Array, ...] = (fold.test,)
                if timed := not group.path and bool(self.goal.seconds or fold in self.timed):
                    queries += (np.resize(fold.test, TIMED_ROWS),)
                seed = (self.context.random_state + int(fold.test[0])) % 2**31
                yield (
                    shared,
                    fold,
                    Fit(spec, fold.train, queries, output, seed, procedure, timed=timed),
                )

    def _usable(self, candidate: Candidate) -> bool:
        spec = candidate.spec
        if self.context.loss.output == "probabilities" and not spec.has_probabilities:
            return False
        return self.context.data.fit_weights is None or weight_parameter(spec.fresh()) is not None

    def _keep(
        self, candidates: Sequence[Candidate], fold: Fold, fit: Fit, outcome: Outcome
    ) -> None:
        *answers, last = outcome.predictions
        if isinstance(fit.procedure, Record):
            self._predictions[candidates[0], fold] = dict(
                zip(fit.procedure.forms, answers, strict=True)
            )
            for seconds in last:
                timing = len(fold.train), outcome.fit_seconds, float(seconds)
                self._seconds.setdefault(candidates[0], []).append(timing)
            return
        for candidate, predictions, cause in zip(candidates, answers[0], last, strict=True):
            if cause:
                self.failures[candidate] = str(cause)
            else:
                self._predictions[candidate, fold] = {fit.output: predictions}


def only(group: Group, kept: Sequence[Candidate]) -> Group:
    """Return the group with some of its candidates."""
    places = [index for index, candidate in enumerate(group.candidates) if candidate in kept]
    return replace(
        group,
        candidates=[group.candidates[index] for index in places],
        settings=[group.settings[index] for index in places] if group.path else (),
    )
