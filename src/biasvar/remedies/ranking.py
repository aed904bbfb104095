"""Fits the candidates, ranks them on some validation rows, and blends the best of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from sklearn.ensemble import VotingClassifier, VotingRegressor

from biasvar.estimate import Array, figure
from biasvar.exceptions import without_cells
from biasvar.fitting.predictions import Predictions, Request, fit_predict
from biasvar.losses import Brier, Loss
from biasvar.metrics import Metric
from biasvar.models.estimators import (
    BlendClassifier,
    BlendRegressor,
    blend_probabilities,
    blend_values,
)
from biasvar.models.paths.sweep import Sweep
from biasvar.models.spec import ModelSpec
from biasvar.models.training import Forms
from biasvar.noise.stacking import fit_stack, mean_target
from biasvar.remedies.candidates import Candidate, Group
from biasvar.remedies.code import Call, Member
from biasvar.remedies.profile import Profile
from biasvar.remedies.scoring import TIMES, Scores
from biasvar.resampling.splits import Fold

STANDARD_MEAN, MEAN, STACK = (Group(key, ()) for key in ("standard mean", "mean", "stack"))
"""The blends: weighted means without and with biasvar's models, and one with free weights."""
MOST_MEMBERS = 4
LIGHTEST_MEMBER = 0.06
"""A member with less than this share of the weight is not worth its fit."""
VOTES = 10
"""A mean's weights are whole numbers that sum to this."""
BALANCE_SLACK = 0.02
"""The balanced accuracy that a remedy may lose, where the user reweights the classes."""


@dataclass(frozen=True, eq=False)
class Choice:
    """A group at its best setting: one candidate, or a blend of several.

    Attributes
    ----------
    centre, bounds
        For a stack, the constant from which the members depart, and the range that holds them.
    """

    members: Sequence[Candidate]
    weights: Sequence[float] = ()
    centre: Array | None = None
    bounds: tuple[Array, Array] | None = None

    @cached_property
    def candidate(self) -> Candidate:
        first = self.members[0]
        if not self.weights:
            return first
        *names, last = (
            member.phrases.get("family")
            or (f"your model ({member.title})" if member.phrases else "your model")
            for member in self.members
        )
        call, kind = self._voting(), "blend"
        if self.centre is not None:
            call, kind = self._stacking(), "recalibrated blend"
        title = f"a {kind} of {', '.join(names)} and {last}" if names else f"{last}, recalibrated"
        return Candidate(first.origin, first.weighted, (call,), {"blend": title}, "both", False)

    def combine(self, members: Sequence[Forms]) -> Forms:
        """Return the choice's predictions from those of its members."""
        if not self.weights:
            return members[0]
        form = "values" if "values" in members[0] else "probabilities"
        each = _within(np.array([member[form] for member in members]), self.bounds)
        if self.centre is None:
            blended = np.average(each, axis=0, weights=self.weights)
        else:
            blend = blend_values if form == "values" else blend_probabilities
            blended = blend(each, self.weights, self.centre)
        if form == "values":
            return {form: blended}
        return {form: blended, "labels": np.eye(blended.shape[1])[blended.argmax(axis=1)]}

    def _voting(self) -> Call:
        named = [
            (f"member_{number}", Member(member.edits_taking_weights()))
            for number, member in enumerate(self.members, 1)
        ]
        if self.members[0].spec.task == "regression":
            return Call(VotingRegressor, named, weights=self.weights)
        return Call(VotingClassifier, named, voting="soft", weights=self.weights)

    def _stacking(self) -> Call:
        kind = BlendClassifier if self.members[0].spec.has_probabilities else BlendRegressor
        call = Call(kind, [Member(member.edits) for member in self.members], weights=self.weights)
        return call if self.bounds is None else call.with_params(bounded=True)


class CandidateFits:
    """The fits of one search, each made once.

    Attributes
    ----------
    failures
        The cause of failure, by title, of each group in which no candidate could be fitted.
    """

    def __init__(self, profile: Profile) -> None:
        self.profile, self.goal, self.context = profile, profile.goal, profile.goal.context
        self.failures: dict[str, str] = {}
        self._store: Predictions[tuple[Candidate, Fold]] = Predictions()

    def run(
        self, groups: Sequence[Group], folds: Sequence[Fold], stage: str, timed: Fold | None = None
    ) -> None:
        """Fit what is missing. Groups finish in order if time runs out.

        Fits on the fold `timed` are timed, unless they are shared. With time limits, all are.
        """
        requests = {
            (candidate, fold): request
            for group in groups
            for fold in folds
            for candidate, request in self._requests(group, fold, fold is timed).items()
            if (candidate, fold) not in self._store
        }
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

    def ranking(self, groups: Sequence[Group], folds: Sequence[Fold]) -> "Ranking":
        """Rank the candidates that finished on all of `folds`."""
        found = {c: self.predictions(c, folds) for group in groups for c in group.candidates}
        rows = np.concatenate([fold.test for fold in folds])
        finished = {candidate: forms for candidate, forms in found.items() if forms}
        return Ranking(self, groups, rows, finished)

    def seconds(self, choice: Choice) -> dict[str, float]:
        """Return the time to fit all the rows and to predict 1,000, if every member was timed."""
        total = np.zeros(2)
        for member in choice.members:
            runs = np.array(
                [
                    (len(fold.train), found.fit_seconds, found.predict_seconds)
                    for (fitted, fold), found in self._store.items()
                    if fitted is member and found.predict_seconds is not None
                ]
            )
            if not len(runs):
                return {}
            rows, fit, predict = np.median(runs[runs[:, 0] > 0.7 * runs[:, 0].max()], axis=0)
            total += fit * len(self.context.data) / rows, predict
        return dict(zip(TIMES, total.tolist(), strict=True))

    def _requests(self, group: Group, fold: Fold, timed: bool) -> dict[Candidate, Request]:
        def request(spec: ModelSpec) -> Request:
            return Request(spec, fold.train, fold.test, forms=self.goal.forms(spec))

        if not group.param:
            timed = timed or bool(self.goal.seconds)
            return {one: replace(request(one.spec), timed=timed) for one in group.candidates}
        shared = replace(request(group.candidates[0].spec), path=Sweep(group.param, group.settings))
        return {one: replace(shared, setting=index) for index, one in enumerate(group.candidates)}


@dataclass(frozen=True, eq=False)
class Ranking:
    """The candidates of some groups, judged by their `predictions` for `rows`."""

    fits: CandidateFits
    groups: Sequence[Group]
    rows: Array
    predictions: dict[Candidate, Forms]

    def on(self, where: Array) -> "Ranking":
        """Return the ranking that some of the rows would give."""
        predictions = {one: at_rows(forms, where) for one, forms in self.predictions.items()}
        return Ranking(self.fits, self.groups, self.rows[where], predictions)

    def predictions_of(self, choice: Choice) -> Forms:
        return choice.combine([self.predictions[member] for member in choice.members])

    def broken(self, choice: Choice) -> tuple[str, ...]:
        """Return a phrase for each limit that a choice does not meet."""
        phrases = [
            f"{key} {figure(seconds)} s is over {bound:g} s"
            for key, bound in self.fits.goal.seconds.items()
            if (seconds := self.fits.seconds(choice)[key]) > bound
        ]
        for metric, bound in self._floors.items():
            if not (score := metric.score(self.predictions_of(choice), self.rows)) >= bound:
                phrases.append(f"{metric.name} {figure(score)} is under {bound:g}")
        return tuple(phrases)

    @cached_property
    def singles(self) -> dict[Group, Candidate]:
        """Each group's best candidate, the best group first."""
        ranks = {candidate: self._rank(candidate) for candidate in self.predictions}
        best = {
            group: min(finished, key=ranks.__getitem__)
            for group in self.groups
            if (finished := [c for c in group.candidates if c in ranks])
        }
        return dict(sorted(best.items(), key=lambda item: ranks[item[1]]))

    @cached_property
    def blends(self) -> dict[Group, Choice]:
        """The best blends of the groups' best candidates."""
        profile = self.fits.profile
        members = [
            candidate
            for candidate in self.singles.values()
            if self._form in self.predictions[candidate] and profile.can_blend(candidate)
        ]
        # Copies of one model at other settings are too alike to be worth their fits.
        copies = [member for member in members if member.params is not None]
        members = [member for member in members if member not in copies[1:]]
        if len(members) < 2:
            return {}
        blends = {}
        if profile.outputs == 1:
            voters = [member for member in members if member.spec.task and member.clones]
            blends[STANDARD_MEAN] = self._mean([m for m in voters if not m.needs_biasvar])
            if not profile.any_mean:
                blends[MEAN] = self._mean(voters)
        if profile.any_mean:
            blends[STACK] = self._stack(members)
        return {group: blend for group, blend in blends.items() if blend}

    @cached_property
    def choices(self) -> dict[Group, Choice]:
        """Every change at its best. The user's own model is no change, but may be in a blend."""
        singles = {group: Choice([best]) for group, best in self.singles.items() if best.edits}
        return singles | self.blends

    @cached_property
    def _floors(self) -> dict[Metric, float]:
        """A flexible model can learn its way around class weights, and lose their recall."""
        goal, own = self.fits.goal, self.predictions.get(self.fits.profile.original)
        if goal.balance is None or own is None:
            return goal.floors
        return {goal.balance: round(goal.balance.score(own, self.rows) - BALANCE_SLACK, 3)}

    @property
    def _form(self) -> str:
        return "probabilities" if self.fits.profile.classes else "values"

    def _rank(self, candidate: Candidate) -> tuple[int, float, float]:
        """Return the number of limits broken, the cost, and the loss, which breaks ties."""
        scores = Scores(self.fits.context, self.predictions[candidate], self.rows)
        return len(self.broken(Choice([candidate]))), scores.cost, scores.loss

    def _stacked(self, members: Sequence[Candidate]) -> Array:
        return np.array([self.predictions[member][self._form] for member in members])

    def _mean(self, members: Sequence[Candidate]) -> Choice | None:
        """Give each vote in turn to the member that lowers the loss most (Caruana et al., 2004)."""
        if len(members) < 2:
            return None
        context, each = self.fits.context, self._stacked(members)
        # An error rate moves in steps, which would leave most votes to ties.
        loss: Loss = Brier() if context.loss.output == "labels" else context.loss
        y, weights = context.data.y[self.rows], context.data.weights_of(self.rows)
        votes, total = np.zeros(len(members), dtype=int), np.zeros_like(each[0])
        for count in range(1, VOTES + 1):
            open_ = np.flatnonzero((votes > 0) | (np.count_nonzero(votes) < MOST_MEMBERS))
            costs = [
                np.average(loss.score(y, (total + each[i]) / count), 0, weights) for i in open_
            ]
            best = open_[np.argmin(costs)]
            votes[best] += 1
            total += each[best]
        kept = np.argsort(-votes, kind="stable")[: np.count_nonzero(votes)]
        return Choice([members[i] for i in kept], votes[kept].tolist()) if len(kept) > 1 else None

    def _stack(self, members: Sequence[Candidate]) -> Choice | None:
        context, data = self.fits.context, self.fits.context.data
        y, weights = data.y[self.rows], data.weights_of(self.rows)
        weights = np.ones(len(y)) if weights is None else weights
        centre, bounds = mean_target(y, weights, data.n_classes), None
        # Where the rows have an order, the target may well leave its range.
        if data.classes is None and data.time is None and not context.given_folds:
            bounds = y.min(axis=0), y.max(axis=0)
        each = _within(self._stacked(members), bounds)
        if y.ndim > 1:  # The outputs share one set of weights.
            each = (each - centre).reshape(len(members), -1)
            y, weights = (y - centre).ravel(), np.repeat(weights, len(centre))
        shares = fit_stack(each, y, weights, context.loss).weights
        heaviest = np.argsort(-shares, kind="stable")[:MOST_MEMBERS]
        kept = [index for index in heaviest if shares[index] > LIGHTEST_MEMBER * shares.sum()]
        if not kept:
            return None
        shares = fit_stack(each[kept], y, weights, context.loss).weights.round(2)
        members = [members[index] for index in kept]
        return Choice(members, shares.tolist(), centre, bounds) if shares.any() else None


def at_rows(predictions: Forms, where: Array) -> Forms:
    return {form: predicted[where] for form, predicted in predictions.items()}


def _within(values: Array, bounds: tuple[Array, Array] | None) -> Array:
    return values if bounds is None else np.clip(values, *bounds)
