"""From runs to their logs: which columns are the loss, the evaluation sets and the metrics."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from biasvar.estimate import Array
from biasvar.exceptions import InputError, suggest
from biasvar.io.options import find_column
from biasvar.training_logs import metric_names as known
from biasvar.training_logs.metric_names import TRAIN, VALIDATION, Name, ceiling, parse
from biasvar.training_logs.runs import Run, separate
from biasvar.training_logs.timeline import Timeline
from biasvar.training_logs.verdict import Log, as_losses
from biasvar.words import by_interface, option, quoted

MAX_METRICS = 12
"""A log with more has one for each class, and the overall ones say enough."""
MAX_RUNS = 500

_TOTALS: tuple[str, ...] = ("loss", "cost")
_OVERALL = {"overall", "macro", "micro", "weighted"}
_LOSS_PARTS = re.compile(
    r"b?box|cls|class|classification|dfl|k?obj|seg|sem|pose|angle|mask|g?iou|l1|loc|conf|reg"
    r"|rpn|recon|reconstruction|kld?|b?ce|dice|aux|loss"
)


@dataclass(frozen=True)
class Columns:
    """The user's own choices, as `training_curve` describes them."""

    loss: str | None = None
    train: str | None = None
    validation: str | None = None
    epoch: str | None = None
    higher_is_better: bool | None = None


@dataclass(frozen=True)
class _Pair:
    """The columns that add up to each side of one curve. `label` tells it from its run's others."""

    train: list[str]
    validation: list[str]
    label: str = ""


def read_logs(runs: list[Run], name: str, wanted: Columns) -> list[Log]:
    """Return a log for each run, fold and evaluation set of the source called `name`."""
    if not runs:
        raise InputError(f"{name} holds no numbers. Check that the run has logged something.")
    runs = separate([_with_epoch(run, wanted.epoch, name) for run in runs])
    if len(runs) > MAX_RUNS:
        raise InputError(f"{name} holds {len(runs):,} runs; the limit is {MAX_RUNS}. Pass fewer.")

    logs, faults = [], {}
    for run in runs:
        try:
            logs += _Chooser(run, name, wanted).logs()
        except InputError as error:
            faults[run.name] = error
    if not logs:
        raise next(iter(faults.values()))
    if faults:
        note = f"No loss could be judged in {quoted(faults)}."
        logs = [replace(log, notes=(*log.notes, note)) for log in logs]
    return logs


def _with_epoch(run: Run, epoch: str | None, name: str) -> Run:
    """Make the column that the user named the only counter."""
    if epoch is None:
        return run
    chosen = str(find_column(epoch, list(run.columns), name))
    others = {c: v for c, v in run.columns.items() if c != chosen and not known.counter_unit(c)}
    return replace(
        run, columns={known.counter_unit(chosen) or "epoch": run.columns[chosen], **others}
    )


class _Chooser:
    """Pairs the columns of one run by their names, and by their values where names fall short."""

    def __init__(self, run: Run, source: str, wanted: Columns) -> None:
        self.run, self.columns, self.source, self.wanted = run, run.columns, source, wanted
        usable = [column for column in run.columns if not known.counter_unit(column)]
        few = max(len(run.evaluations) // 4, 2)

        def rank(column: str) -> tuple[bool, bool, bool, bool, int]:
            # A lone value is a summary of the run, as Hugging Face's closing train_loss is.
            name, count = parse(column), len(run.columns[column])
            return count < few, name.is_test, name.by_batch, name.side is None, -count

        self.names = {column: parse(column) for column in sorted(usable, key=rank)}
        # For each side, the columns of each quantity, with the one to prefer first.
        self.trained: dict[str, list[str]] = {}
        self.validated: dict[str, list[str]] = {}
        for column, name in self.names.items():
            if (name.side or name.key) and not known.is_bookkeeping(name.key):
                side = self.validated if self._is_validation(column, name) else self.trained
                side.setdefault(name.key, []).append(column)

    def logs(self) -> list[Log]:
        pairs = self._given() or self._pairs(self._keys())
        if not pairs:
            raise InputError(
                f"No loss was found in {self.source}, among {quoted(self.columns, 8)}. "
                f"Name its columns with {option('train')} and {option('validation')}."
            )
        return [self._log(pair, [other for other in pairs if other is not pair]) for pair in pairs]

    def _is_validation(self, column: str, name: Name) -> bool:
        """A metric with no side is of validation rows if the log sets it apart from the loss."""
        if name.side or known.higher_is_better(name.key) is None or known.is_loss(name.key):
            return name.side == VALIDATION
        if any(other.side == VALIDATION and other.key == name.key for other in self.names.values()):
            return False
        losses = {c: other.side for c, other in self.names.items() if known.is_loss(other.key)}
        if {TRAIN, VALIDATION} <= set(losses.values()) or column.startswith("metrics/"):
            return True
        trained = [loss for loss, side in losses.items() if side != VALIDATION]
        return bool(trained) and not any(self._logged_with(column, loss) for loss in trained)

    def _logged_with(self, column: str, loss: str) -> bool:
        rows, own = self.columns[column].index, self.columns[loss].index
        steps = self.run.counters.get("step")
        # A tracker gives every value a row to itself, so there the steps must tell.
        if steps is not None and not parse(loss).side and np.array_equal(steps[rows], steps[own]):
            return True
        return 2 * len(rows.intersection(own)) >= len(own)

    def _given(self) -> list[_Pair]:
        """Pair the columns that the user named, or the one with its like on the other side."""
        validation, train = (
            [] if column is None else [str(find_column(column, list(self.columns), self.source))]
            for column in (self.wanted.validation, self.wanted.train)
        )
        if not (given := validation + train):
            return []

        def like(side: dict[str, list[str]]) -> list[str]:
            return [column for column in side.get(parse(given[0]).key, []) if column not in given]

        return [_Pair(train or like(self.trained)[:1], validation or like(self.validated)[:1])]

    def _keys(self) -> list[str]:
        """Return the quantity to judge, or several: parts of the loss, or one for each set."""
        if self.wanted.loss is not None:
            return self._named_keys(self.wanted.loss)
        series = [key for key, found in self.validated.items() if len(self.columns[found[0]]) > 1]
        paired = [key for key in series if key in self.trained]
        keys = series or list(self.validated) or list(self.trained)
        if losses := [key for key in keys if known.is_loss(key)]:
            totals = [key for key in _TOTALS if key in losses]
            return totals[:1] or [key for key in losses if key in paired] or losses

        def rank(key: str) -> tuple[int, bool, bool, bool]:
            # Losses before error rates, and of the scores one that sums up before its parts.
            higher = known.higher_is_better(key)
            kind = [False, True, None].index(higher) if key else -1
            is_partial = known.is_one_sided(key) if higher else known.counts_answers(key)
            return kind, key not in paired, "loss" not in key, is_partial

        if not self.validated:
            keys = [key for key in keys if not key or known.higher_is_better(key) is not None]
        return sorted(keys, key=rank)[:1]

    def _named_keys(self, loss: str) -> list[str]:
        """Return the key that the user named, or the shortest that have all of its words."""
        keys = list(self.validated | self.trained)
        wanted = set(parse(loss).key.split())
        for among in (self.validated, keys):
            if matches := [key for key in among if wanted and wanted <= set(key.split())]:
                fewest = min(len(key.split()) for key in matches)
                return [key for key in matches if len(key.split()) == fewest]
        raise InputError(f"{self.source} does not log {loss!r}. {suggest(loss, keys)}")

    def _pairs(self, keys: list[str]) -> list[_Pair]:
        trained, validated = self.trained, self.validated
        if len(keys) <= 1:
            return self._evaluation_sets(keys[0]) if keys else []
        are_parts = all(_LOSS_PARTS.fullmatch(word) for key in keys for word in key.split())
        if are_parts and all(key in trained for key in keys):
            train = [trained[key][0] for key in keys]
            return [_Pair(train, [validated[key][0] for key in keys if key in validated])]
        common = [word for word in keys[0].split() if all(word in key.split() for key in keys)]
        return [
            _Pair(
                trained.get(key, trained.get(" ".join(common), []))[:1],
                validated.get(key, [])[:1],
                " ".join(word for word in key.split() if word not in common) or key,
            )
            for key in keys
        ]

    def _evaluation_sets(self, key: str) -> list[_Pair]:
        """Return a pair for each set that a quantity was evaluated on, but the training set."""
        train = self.trained.get(key, [])[:1]
        if not train and known.is_loss(key):
            train = self.trained.get("loss", [])[:1]
        sets: dict[str, str] = {}
        columns = self.validated.get(key, [])
        for column in columns:
            # Test rows are judged only where there are no validation rows.
            alike = self.names[column].is_test == self.names[columns[0]].is_test
            if not sets or (alike and len(self.columns[column]) > 1):
                sets.setdefault(self.names[column].evaluation_set, column)
        held_out = list(sets.values())
        if len(held_out) > 1 and (found := self._training_set(held_out, train)):
            held_out.remove(found)
            train = train or [found]
        if len(held_out) < 2:
            return [_Pair(train, held_out)]
        return [_Pair(train, [c], self.names[c].evaluation_set or c) for c in held_out]

    def _training_set(self, sets: list[str], train: list[str]) -> str | None:
        """Return the set that improves at nearly every step and pulls away below the others."""
        length = min(len(self.columns[column]) for column in sets)
        curves = np.array([self.columns[column].iloc[:length] for column in sets])
        if length < 3 or not np.isfinite(curves).all():
            return None
        higher = known.higher_is_better(parse(sets[0]).key)
        if higher is None:
            higher = np.median(curves[:, length // 4 + 1] - curves[:, 0]) > 0
        curves = -curves if higher else curves
        lowest = int(curves[:, -1].argmin())
        gaps = np.delete(curves, lowest, axis=0) - curves[lowest]
        if train:
            # The training loss is logged too, so the set must end next to it.
            off = abs(self.columns[train[0]].iloc[-1] - self.columns[sets[lowest]].iloc[-1])
            return sets[lowest] if off < gaps[:, -1].min() / 4 else None
        steady = np.mean(np.diff(curves[lowest]) <= 0) > 0.85
        pulls_away = (gaps[:, -1] > gaps[:, (length - 1) // 2]).any()
        stays_below = (gaps[:, length // 2 :] > 0).all()
        return sets[lowest] if steady and pulls_away and stays_below else None

    def _log(self, pair: _Pair, others: list[_Pair]) -> Log:
        columns, parts = self.columns, pair.validation or pair.train
        name, judged = parse(parts[0]), columns[parts[0]]
        judged = _evaluations(judged, name.key) if pair.validation else judged
        objective = [columns[column] for column in pair.train or self.trained.get("loss", [])]
        timeline = Timeline(self.run, judged, objective[0] if objective else judged[:0])
        epochs, unit = timeline.labels()

        def total(parts: list[Array]) -> Array:
            return np.sum(parts, axis=0) if parts else np.full(len(epochs), np.nan)

        train = total([timeline.training(columns[column]) for column in pair.train])
        validation = total([timeline.validation(columns[column]) for column in pair.validation])
        quantity, top = name.stem or "loss", None
        if self._higher_is_better(parts[0], train):
            quantity, top = name.stem or "score", ceiling(name.key, np.append(train, validation))
        elif len(parts) > 1 or (others and known.is_loss(name.key)):
            quantity = "loss"

        metrics = {}
        for label, column in self._metrics(pair, others, quantity).items():
            key, values = parse(column).key, timeline.validation(columns[column])
            metrics[label] = values, ceiling(key, values) if known.higher_is_better(key) else None
        sums = [" + ".join(map(repr, side)) or "none" for side in (pair.train, pair.validation)]
        notes = [*self.run.notes, f"Training: {sums[0]}. Validation: {sums[1]}."]
        if len(judged) < len(columns[parts[0]]):
            notes.append("Zeros or repeats that stand for no evaluation are left out.")
        if timeline.resumed:
            notes.append(f"The log goes back to an earlier {unit}; the later entries are used.")
        return Log(
            epochs,
            as_losses(train, top),
            as_losses(validation, top),
            metrics,
            self.run.within(pair.label).name,
            self._unit(unit, parts[0]),
            quantity,
            tuple(notes),
            top,
            timeline.training(objective[0]) if objective and not pair.train else None,
            parts=len(parts),
        )

    def _higher_is_better(self, column: str, train: Array) -> bool:
        """Take the direction from the user, the name, or the way that training went."""
        for said in (self.wanted.higher_is_better, known.higher_is_better(parse(column).key)):
            if said is not None:
                return said
        values = train[~np.isnan(train)]
        if np.isinf(values).any():
            return False
        if len(values) > 1:
            later = values[(len(values) + 1) // 2 :]
            if (later > values[0]).all() or (later < values[0]).all():
                return bool(later[0] > values[0])
        raise InputError(
            f"Neither its name nor the training values show which way {column!r} improves in "
            f"{self.source}. Pass "
            + by_interface(
                "higher_is_better=True or False.", "--higher-is-better or --lower-is-better."
            )
        )

    def _metrics(self, pair: _Pair, others: list[_Pair], quantity: str) -> dict[str, str]:
        """Return the other validation columns of this pair's evaluation set, by their labels."""
        own_set = parse(pair.validation[0]).evaluation_set if pair.validation else ""
        foreign = {word for other in others for word in other.label.split()}
        foreign -= set(pair.label.split())
        metrics: dict[str, str] = {}
        for key, found in self.validated.items():
            if known.higher_is_better(key) is None or foreign & set(key.split()):
                continue
            judged = len(pair.validation) == 1 and pair.validation[0] in found
            if judged and not parse(pair.validation[0]).is_test:
                usable = [c for c in found if parse(c).is_test and len(self.columns[c]) > 1]
            else:
                usable = [c for c in found if parse(c).evaluation_set == own_set and not judged]
            for column in usable[:1]:
                label = "test " * judged + parse(column).stem
                if label != quantity and column not in pair.train:
                    metrics[label] = column
        if len(metrics) > MAX_METRICS:
            overall = [
                m for m in metrics if len(known.words(m)) == 1 or _OVERALL & set(known.words(m))
            ]
            return {label: metrics[label] for label in (overall or list(metrics))[:MAX_METRICS]}
        return metrics

    def _unit(self, unit: str, column: str) -> str:
        """Boosters log a named metric, never a plain loss, and count rounds or nothing."""
        name = parse(column)
        network = "epoch" in self.run.counters or any(map(known.is_loss, self.trained))
        like_a_booster = (
            unit == "round" or name.evaluation_set or re.search(r"[-/]|logloss", column)
        )
        if like_a_booster and not network and not known.is_loss(name.key) and unit != "step":
            return "round"
        return "iteration" if unit == "round" else unit


def _evaluations(series: pd.Series, key: str) -> pd.Series:
    """Drop the zeros, or the repeats of the last value, that a loop writes when it skips one."""
    values = series.to_numpy()
    zeros = values == 0
    could_be_zero = "err" in key or (known.counts_answers(key) and zeros.mean() < 0.5)
    if 0 < zeros.sum() < len(zeros) and np.abs(values[~zeros]).min() > 1e-3 and not could_be_zero:
        series, values = series[~zeros], values[~zeros]
    changed = np.append(True, values[1:] != values[:-1])
    spans = np.diff(np.flatnonzero(changed))[1:]
    return series[changed] if len(spans) > 2 and spans.min() == spans.max() > 1 else series
