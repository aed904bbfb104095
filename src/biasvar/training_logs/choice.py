"""Which of a log's columns are the loss, and which are metrics worth following."""

from dataclasses import dataclass

from biasvar.exceptions import InputError, suggest
from biasvar.io.names import find_column
from biasvar.io.options import option
from biasvar.training_logs.metric_names import TRAIN, VALIDATION, higher_is_better, parse, words
from biasvar.training_logs.tracks import Track, is_axis
from biasvar.words import quoted

MAX_METRICS = 12
"""A log with more has one for each class, and the overall ones say enough."""

_THE_LOSS = ("loss", "losses", "total loss", "loss total", "cost", "")
_OVERALL = {"overall", "macro", "micro", "weighted"}


@dataclass(frozen=True)
class Choice:
    """The columns to add up for each side's loss, and the column of each metric."""

    loss: str
    train: list[str]
    validation: list[str]
    metrics: dict[str, str]
    boosted: bool


def choose(
    tracks: dict[str, Track], name: str, loss: str | None, train: str | None, validation: str | None
) -> Choice:
    """Pair the columns by name. `loss`, `train` and `validation` are the user's own choices."""
    sides = _by_side(tracks)
    given = {
        side: str(find_column(column, list(tracks), name))
        for side, column in {VALIDATION: validation, TRAIN: train}.items()
        if column is not None
    }
    if given:
        keys = [parse(next(iter(given.values()))).key]
    else:
        keys = _loss_keys(sides) if loss is None else [_wanted_key(loss, sides, name)]
    columns = {side: [found[k] for k in keys if k in found] for side, found in sides.items()}
    for side in columns:
        others = [column for column in columns[side] if column not in given.values()]
        columns[side] = [given[side]] if side in given else others
    used = columns[VALIDATION] + columns[TRAIN]
    if not used:
        raise InputError(
            f"No loss was found in {name}, among {quoted(tracks, 8)}. "
            f"Name its columns with {option('train')} and {option('validation')}."
        )
    stem = parse(used[0]).stem
    label = stem if len(keys) == 1 and higher_is_better(stem) is not None else "loss"
    metrics = {
        parse(column).stem: column
        for key, column in sides[VALIDATION].items()
        if higher_is_better(key) is not None and [column] != columns[VALIDATION]
    }
    metrics.pop(label, None)
    boosted = parse(used[0]).number is not None or any("logloss" in key for key in keys)
    return Choice(label, columns[TRAIN], columns[VALIDATION], _few(metrics), boosted)


def _by_side(tracks: dict[str, Track]) -> dict[str, dict[str, str]]:
    """Return, for each side, the best column for each quantity."""
    names = {column: parse(column) for column in tracks if not is_axis(column)}
    numbers = {name.number for name in names.values() if name.number is not None}
    # Boosting libraries number their evaluation sets, and by custom the first one trained.
    unlabelled = len(numbers) > 1 and not any(name.side == TRAIN for name in names.values())
    sides: dict[str, dict[str, str]] = {TRAIN: {}, VALIDATION: {}}
    # A lone value is a summary of the run, as Hugging Face's closing train_loss is.
    for column in sorted(names, key=lambda c: (len(tracks[c].values) == 1, names[c].preference)):
        name = names[column]
        first = unlabelled and name.number == min(numbers)
        if name.side or name.key:
            sides[TRAIN if first else name.side or TRAIN].setdefault(name.key, column)
    return sides


def _loss_keys(sides: dict[str, dict[str, str]]) -> list[str]:
    """Return the quantity to judge, or several that add up to it."""
    paired = [key for key in sides[VALIDATION] if key in sides[TRAIN]]
    for keys in (paired, list(sides[VALIDATION]), list(sides[TRAIN])):
        if total := [key for key in _THE_LOSS if key in keys]:
            return total[:1]
        if parts := [key for key in keys if key.endswith(" loss") and " log loss" not in f" {key}"]:
            return parts
        if lower := [key for key in keys if higher_is_better(key) is False]:
            return [next((key for key in lower if "loss" in key), lower[0])]
        # A loss on both sides says more than a score, unless only the score was validated.
        if keys is not paired and (scores := [key for key in keys if higher_is_better(key)]):
            return [next((key for key in scores if key in paired), scores[0])]
    return paired[:1]


def _wanted_key(loss: str, sides: dict[str, dict[str, str]], name: str) -> str:
    keys = [key for found in sides.values() for key in found]
    wanted = parse(loss).key
    for key in (wanted, {"accuracy": "acc", "acc": "accuracy"}.get(wanted)):
        if key in keys:
            return key
    raise InputError(f"{name} does not log {loss!r}. {suggest(loss, keys)}")


def _few(metrics: dict[str, str]) -> dict[str, str]:
    if len(metrics) <= MAX_METRICS:
        return metrics
    overall = [stem for stem in metrics if len(words(stem)) == 1 or _OVERALL & set(words(stem))]
    return {stem: metrics[stem] for stem in (overall or list(metrics))[:MAX_METRICS]}
