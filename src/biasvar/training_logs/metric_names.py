"""What the name of a logged quantity says: which rows it is from, and which way is better."""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from biasvar.estimate import Array

TRAIN, VALIDATION = "train", "validation"

SIDE = re.compile(
    r"(?<![a-z0-9])(?:(?P<train>d?train(?:ing)?|trn|tr|learn)"
    r"|(?P<validation>d?val(?:i|id|idation|idating)?|vld|va|d?eval(?:uation|uating)?|cv_agg)"
    r"|(?P<test>d?test(?:ing)?|tst|te)|(?P<other>dev|ho?e?ld[_-]?out))"
    r"(?:_?(?P<number>\d{1,3}))?(?:'s)?(?:(?![a-z0-9])|(?=loss|acc))",
    re.IGNORECASE,
)
_SET_NUMBER = re.compile(r"(?::|/dataloader_idx_)(\d+)$")
_CAMEL_CASE = re.compile(r"(?:(?<=rain)|(?<=ing)|(?<=[Vv]al)|(?<=est)|(?<=lid)|(?<=ion))(?=[A-Z])")
_FILLER = re.compile(
    r"(?<![a-z0-9])(epoch|step|batch|history|metrics|set|list|(?<=-)mean$)(?![a-z0-9])", re.I
)
_COUNTERS = {
    "step": r"((trainer|train) )?((global|current|total) )?steps?|batch( id| idx)?|(num )?updates",
    "round": r"(boosting )?rounds?|iters?|(training )?iterations?|trees",
    "epoch": r"((train|trainer|epoch|current) )?epochs?( no| num| number| idx)?|ep",
}
_AVERAGES = {"avg", "average", "mean", "running", "total", "all"}
_SPELLINGS = {"acc": "accuracy", "accs": "accuracy", "accuracies": "accuracy", "losses": "loss"}

_ANSWERS = (
    r"[am]?acc(uracy)?\d?|f[12]|f1score|fbeta|fscore|prec(ision)?|recall|sensitivity|specificity"
    r"|m?ap\d*|m?io ?u|jaccard|m?dice|dsc|(sacre)?bleu\d?|rouge\w*|meteor|mcc|matthews|kappa|qwk"
    r"|exact|em|top ?\d|pck|hits?"
)
_WRONG_ANSWERS = r"wer|cer|merror|error rate|top ?\d err(or)?|^(binary |multi )?error$"
_UNBOUNDED = r"psnr|(si)?s[nd]r|(log)?likelihood|loglik|rewards?|neg|negative|elbo"
_LOSSES = r"\w*loss|costs?|errors?|err"
_HIGHER = (
    rf"{_ANSWERS}|\w*auc\w*|auroc|aupro?c?|r2|r squared|ssim|ndcg|mrr|pearsonr?|spearmanr?|gini"
    r"|corr(elation|coef)?|c index|concordance|similarity|explained variance|fitness"
    r"|psnr|(si)?s[nd]r|(log)?likelihood|loglik|rewards?"
)
_LOWER = (
    r"n?r?ms[el]e?|mae|[sw]?mape|l[12]|nll|nloglik|\w*entropy|b?ce|kld?|divergence|deviance|brier"
    r"|huber|hinge|logcosh|quantile|pinball|poisson|tweedie|mphe|crps|^(gamma|fair|multiclass)$"
    rf"|perplexity|ppl|bp[cd]|fid|lpips|eer|ece|epe|nme|hausdorff|{_WRONG_ANSWERS}"
)
_NOT_A_MEASURE = (
    r"std|stdv|scale|iterations|runtime|time|seconds?|best|lr|size|samples|steps|weight|lambda"
    r"|count|num|norm|threshold|min|max|interval|freq|ratio|split"
)


@dataclass(frozen=True)
class Name:
    """A column's name, taken apart.

    Attributes
    ----------
    side
        `TRAIN`, `VALIDATION`, or None if the name does not say.
    stem
        The quantity as written, such as "accuracy" in "val_accuracy".
    key
        The stem in one spelling, which pairs a training and a validation column.
    evaluation_set
        What tells one of several sets from the others, such as "valid_1"; often empty.
    is_test, by_batch
        Whether the name speaks of test rows, and of single batches.
    """

    side: str | None
    stem: str
    key: str
    evaluation_set: str
    is_test: bool
    by_batch: bool

    @property
    def is_side(self) -> bool:
        """Whether the name is a side and nothing else, as "train" is."""
        return self.side is not None and not self.key


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


@lru_cache(maxsize=4096)
def parse(column: str) -> Name:
    """Take a name such as "val_loss", "Loss/train" or "validation_1/rmse" apart.

    Of two sides the last counts, as in "eval_train_loss" and "train/val_loss".
    """
    text = _CAMEL_CASE.sub("_", column)
    found = [None, *SIDE.finditer(text)][-1]
    evaluation_set = ""
    if numbered := _SET_NUMBER.search(text):
        text, evaluation_set = text[: numbered.start()], f"set {numbered[1]}"
    elif found and (found["number"] or found["other"]):
        evaluation_set = found[0].removesuffix("'s")
    stem = re.sub(r"([ _/-])[ _/-]+", r"\1", _FILLER.sub("", SIDE.sub("", text))).strip(" _-/.:")
    spelled = [_SPELLINGS.get(word, word) for word in words(stem)]
    return Name(
        found and (TRAIN if found["train"] else VALIDATION),
        stem,
        " ".join([word for word in spelled if word not in _AVERAGES] or spelled),
        evaluation_set,
        bool(found and found["test"]),
        bool({"step", "batch"} & set(words(text))),
    )


@lru_cache(maxsize=4096)
def counter_unit(column: str) -> str | None:
    """Return "step", "round" or "epoch" if the column counts those."""
    spelled = " ".join(words(column))
    return next((unit for unit, known in _COUNTERS.items() if re.fullmatch(known, spelled)), None)


@lru_cache(maxsize=4096)
def higher_is_better(key: str) -> bool | None:
    """Tell which way a quantity improves, or None if its name does not say."""
    if is_bookkeeping(key):
        return None
    negated = _has("neg|negative", key) and key != "neg loss"
    for pattern, higher in ((_LOSSES, False), (_HIGHER, True), (_LOWER, False)):
        if _has(pattern, key):
            return higher != negated
    return None


@lru_cache(maxsize=4096)
def is_bookkeeping(key: str) -> bool:
    """Tell a setting, a timing or a running best from a measure of fit."""
    return _has(_NOT_A_MEASURE, key)


@lru_cache(maxsize=4096)
def is_measure(column: str) -> bool:
    """Tell whether a column may hold a loss or a score, by its quantity or its side."""
    name = parse(column)
    known = name.side is not None or higher_is_better(name.key) is not None
    return known and not is_bookkeeping(name.key) and not counter_unit(column)


def is_loss(key: str) -> bool:
    """Tell a network's training objective, or a part of it, from a metric such as log loss."""
    return _has("loss|costs?", key) and not _has("log loss", key) and not is_bookkeeping(key)


def counts_answers(key: str) -> bool:
    """Tell whether a metric looks only at the answers given, and not at their confidence."""
    return not is_loss(key) and _has(f"{_ANSWERS}|{_WRONG_ANSWERS}", key)


def is_one_sided(key: str) -> bool:
    """Tell a score that can be traded for another, as precision for recall."""
    return _has("prec(ision)?|recall|sensitivity|specificity", key)


def ceiling(key: str, values: Array) -> int:
    """Return a score's perfect value, 1 or 100, or 0 if it has none."""
    highest = values[np.isfinite(values)].max(initial=0)
    if _has(_UNBOUNDED, key) or highest > (100 if higher_is_better(key) else 1):
        return 0
    return 100 if highest > 1 else 1


def _has(pattern: str, key: str) -> bool:
    return bool(re.search(rf"(?<!\S)(?:{pattern})(?!\S)", key))
