"""What a check is, what it may need, and the phrases that findings share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from scipy import sparse

from biasvar.checks.evidence import Evidence
from biasvar.exceptions import BiasvarError
from biasvar.finding import Finding
from biasvar.words import option

TREES = ("tree", "forest", "boosting")
MOST_NAMED = 3
MOST_ROWS = 50
"""How many row positions a finding's evidence lists."""

Need: TypeAlias = Callable[[Evidence], str | None]
"""Returns the reason that a check cannot run, or None if it has what it needs."""


class Skipped(BiasvarError):
    """A check cannot finish, as when a refit fails. The message says why."""


@dataclass(frozen=True)
class Check:
    """One cause to look for.

    Attributes
    ----------
    needs
        The first that is not met is the reason for skipping the check.
    explained_by
        The codes of earlier findings beside which this one's advice would mislead.
    leading
        Whether its finding can lead, so that comparisons and curves run it too.
    """

    code: str
    run: Callable[[Evidence], Finding | None]
    needs: tuple[Need, ...] = ()
    explained_by: tuple[str, ...] = ()
    leading: bool = False

    def unmet(self, evidence: Evidence) -> str | None:
        return next((reason for need in self.needs if (reason := need(evidence))), None)


def needs_columns(evidence: Evidence) -> str | None:
    if not evidence.is_table:
        return "X is not a table of columns, and this check reads columns."
    if not evidence.features:
        return "X holds only free text or objects, and this check reads columns."
    return None


def needs_dense(evidence: Evidence) -> str | None:
    if sparse.issparse(evidence.data.X):
        return "X is a sparse matrix, and this check reads dense columns."
    return None


def needs_refits(evidence: Evidence) -> str | None:
    return None if evidence.spec else "It needs to refit the model."


def needs_verdict(evidence: Evidence) -> str | None:
    """A check with this need is run again if the verdict is revised, so it must not refit."""
    return None if evidence.verdict else "It needs a verdict."


def needs_floor(evidence: Evidence) -> str | None:
    return (
        None if evidence.floor_known else "Without a noise floor, bias cannot be told from noise."
    )


def needs_reference(evidence: Evidence) -> str | None:
    if evidence.reference is None:
        return "It needs the reference models' predictions for these rows, and none ran."
    return None


def needs_test_rows(evidence: Evidence) -> str | None:
    if evidence.test is None:
        return f"It needs test rows. Pass {option('test')}."
    return evidence.test.failure


def listed(names: Sequence[str]) -> str:
    """Join the first few names.

    Examples
    --------
    >>> listed("abcde")
    'a, b, c and 2 more'
    """
    shown = list(names[:MOST_NAMED])
    shown += [f"{len(names) - MOST_NAMED} more"] * (len(names) > MOST_NAMED)
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
