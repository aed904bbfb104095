"""Fits candidates on folds, each pair once, and keeps their guesses and times."""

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
from biasvar.remedies.candidate import Candidate, Idea
from biasvar.remedies.guesses import Guesses, Record, completed, joined
from biasvar.remedies.scoring import Goal
from biasvar.resampling.splits import Fold

TIMED_ROWS = 1000


class Arena:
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
        self._guesses: dict[tuple[Candidate, Fold], Guesses] = {}
        self._seconds: dict[Candidate, list[tuple[int, float, float]]] = {}

    def run(self, ideas: Sequence[Idea], folds: Sequence[Fold], stage: str) -> None:
        """Fit what is missing. Ideas finish in order if time runs out."""
        jobs = [job for idea in ideas for job in self._jobs(idea, folds)]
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
                self._guesses[original, fold] = {self.context.loss.output: predictions}

    def forget(self, candidate: Candidate, fold: Fold) -> None:
        self._guesses.pop((candidate, fold), None)

    def guesses(self, candidate: Candidate, folds: Sequence[Fold]) -> Guesses | None:
        """Return the guesses for the folds' validation rows, or None if any are missing."""
        if not all((candidate, fold) in self._guesses for fold in folds):
            return None
        return completed(joined([self._guesses[candidate, fold] for fold in folds]))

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
        self, idea: Idea, folds: Sequence[Fold]
    ) -> Iterator[tuple[Sequence[Candidate], Fold, Fit]]:
        for group in [idea.candidates] if idea.path else [[one] for one in idea.candidates]:
            if not self._usable(group[0]):
                continue
            spec = group[0].spec
            forms = self.goal.forms(spec)
            output: Output = forms[0]  # type: ignore[assignment]
            procedure = Sweep(idea.path, idea.settings) if idea.path else Record(forms)
            for fold in folds:
                if all((candidate, fold) in self._guesses for candidate in group):
                    continue
                queries: tuple[Array, ...] = (fold.test,)
                if timed := not idea.path and bool(self.goal.seconds or fold in self.timed):
                    queries += (np.resize(fold.test, TIMED_ROWS),)
                seed = (self.context.random_state + int(fold.test[0])) % 2**31
                yield (
                    group,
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
            self._guesses[candidates[0], fold] = dict(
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
                self._guesses[candidate, fold] = {fit.output: predictions}


def only(idea: Idea, kept: Sequence[Candidate]) -> Idea:
    """Return the idea with some of its candidates."""
    places = [index for index, candidate in enumerate(idea.candidates) if candidate in kept]
    return replace(
        idea,
        candidates=[idea.candidates[index] for index in places],
        settings=[idea.settings[index] for index in places] if idea.path else (),
    )
