"""What the name of a logged quantity says: which rows it is from, and which way is better."""

import re
from dataclasses import dataclass

TRAIN, VALIDATION = "train", "validation"

_SIDE = re.compile(
    r"(?<![a-z0-9])(?:(?P<train>d?train(?:ing)?|trn|tr|learn)"
    r"|(?P<validation>d?val(?:id(?:ation)?)?|d?eval(?:uation)?|dev|holdout|metrics(?=/))"
    r"|(?P<test>d?test(?:ing)?))(?:_(?P<number>\d{1,3})(?=[/-]|$))?(?:(?![a-z0-9])|(?=loss|acc))",
    re.IGNORECASE,
)
_FILLER = re.compile(r"(?<![a-z0-9])(epoch|step|batch|avg|mean|history)(?![a-z0-9])", re.IGNORECASE)
_ANSWERS = (
    r"acc|accuracy|accuracies|accs|f1|f1score|precision|recall|m?ap\d*|m?iou|dice|bleu\d?|rouge\w*"
    r"|mcc|matthews|kappa|exact|top\d"
)
_WRONG_ANSWERS = r"wer|cer|merror"
_HIGHER = rf"{_ANSWERS}|auc\w*|auroc|auprc|r2|psnr|ssim|ndcg|mrr|pearsonr?|spearmanr?|score|reward"
_LOWER = (
    r"\w*loss(es)?|costs?|errors?|err|r?mse|rmsle|mae|mape|l1|l2|nll|nloglik|\w*entropy|deviance"
    rf"|huber|quantile|poisson|perplexity|ppl|{_WRONG_ANSWERS}"
)
_NOT_A_MEASURE = r"std|stdv|scale|iterations|runtime|second|best|lr"


@dataclass(frozen=True)
class Name:
    """A column's name, taken apart.

    Attributes
    ----------
    side
        `TRAIN`, `VALIDATION`, or None if the name does not say.
    stem
        The quantity as written, such as "accuracy" in "val_accuracy".
    number
        The 1 in "validation_1", by which boosting libraries tell their evaluation sets apart.
    preference
        Among columns for one quantity, the lowest is used: validation before test, and an
        epoch's figure before a batch's.
    """

    side: str | None
    stem: str
    number: int | None
    preference: tuple[bool, bool]

    @property
    def key(self) -> str:
        """The stem without its spelling, which pairs a training and a validation column."""
        return " ".join(words(self.stem))


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def parse(column: str) -> Name:
    """Take a name such as "val_loss", "Loss/train" or "validation_1/rmse" apart."""
    text = re.sub(r"(?:(?<=rain)|(?<=[Vv]al)|(?<=[Tt]est)|(?<=lid)|(?<=ion))(?=[A-Z])", "_", column)
    found = _SIDE.search(text)
    side = found and (TRAIN if found["train"] else VALIDATION)
    stem = _FILLER.sub("", _SIDE.sub("", text)).strip(" _-/.:")
    number = int(found["number"]) if found and found["number"] else None
    by_batch = bool({"step", "batch"} & set(words(text)))
    return Name(side, stem, number, (bool(found and found["test"]), by_batch))


def higher_is_better(stem: str) -> bool | None:
    """Tell which way a quantity improves, or None if it is not known as a measure of fit."""
    if _has(_NOT_A_MEASURE, stem):
        return None
    if _has(_LOWER, stem) and not (_has("l1|l2", stem) and _has(_HIGHER, stem)):
        return False
    return True if _has(_HIGHER, stem) else None


def counts_answers(stem: str) -> bool:
    """Tell whether a metric looks only at the answers given, and not at their confidence."""
    return not _has("loss", stem) and (
        _has(f"{_ANSWERS}|{_WRONG_ANSWERS}", stem)
        or stem in ("error", "binary_error", "multi_error")
    )


def _has(pattern: str, stem: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in words(stem))
