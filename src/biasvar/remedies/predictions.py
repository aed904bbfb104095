"""The candidates' predictions on folds, and the time that they took."""

from collections.abc import Iterator, Sequence

import numpy as np

from biasvar.exceptions import without_cells
from biasvar.fitting.predictions import Predictions, Request, fit_predict
from biasvar.models.paths.sweep import Sweep
from biasvar.models.training import Forms
from biasvar.remedies.candidates import Candidate, Group
from biasvar.remedies.scoring import Goal
from biasvar.resampling.splits import Fold


class CandidateFits:
    """The fits of one search, each made once.

    Attributes
    ----------
    failures
        The cause of failure, by title, of each group in which no candidate could be fitted.
    """

    def __init__(self, goal: Goal) -> None:
        self.goal, self.context = goal, goal.context
        self.failures: dict[str, str] = {}
        self._store: Predictions[tuple[Candidate, Fold]] = Predictions()

    def run(
        self, groups: Sequence[Group], folds: Sequence[Fold], stage: str, timed: Fold | None = None
    ) -> None:
        """Fit what is missing. Groups finish in order if time runs out.

        Fits on the fold `timed` are timed, unless they are shared. With time limits, all are.
        """
        requests = dict(
            pair
            for group in groups
            for fold in folds
            for pair in self._requests(group, fold, fold is timed or bool(self.goal.seconds))
        )
        found = fit_predict(self.context, requests, stage)
        self._store |= found
        causes = {candidate: error for (candidate, _), error in found.errors.items()}
        for group in groups:
            if all(candidate in causes for candidate in group.candidates):
                first = group.candidates[0]
                self.failures[first.title or "your model"] = without_cells(causes[first])

    def predictions(self, candidate: Candidate, folds: Sequence[Fold]) -> Forms | None:
        """Return the predictions for the folds' validation rows, or None if any are missing."""
        keys = [(candidate, fold) for fold in folds]
        return self._store.joined(keys) if all(key in self._store for key in keys) else None

    def seconds(self, candidate: Candidate) -> dict[str, float]:
        """Return the time to fit all the rows and to predict 1,000, if a fit was timed."""
        runs = np.array(
            [
                (len(fold.train), found.fit_seconds, found.predict_seconds)
                for (fitted, fold), found in self._store.items()
                if fitted is candidate and found.predict_seconds is not None
            ]
        )
        if not len(runs):
            return {}
        rows, fit, predict = np.median(runs[runs[:, 0] > 0.7 * runs[:, 0].max()], axis=0).tolist()
        return {"fit_time": fit * len(self.context.data) / rows, "predict_time": predict}

    def _requests(
        self, group: Group, fold: Fold, timed: bool
    ) -> Iterator[tuple[tuple[Candidate, Fold], Request]]:
        path = Sweep(group.param, group.settings) if group.param else None
        for index, candidate in enumerate(group.candidates):
            if path is None or index == 0:
                spec = candidate.spec
                forms = self.goal.forms(spec)
            if (candidate, fold) not in self._store:
                way = {"path": path, "setting": index} if path else {"timed": timed}
                yield (candidate, fold), Request(spec, fold.train, fold.test, forms=forms, **way)
