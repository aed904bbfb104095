"""The errors that biasvar raises. Each says what is wrong, what was seen and what to do."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

EVERY_FIT_FAILED = "Every fit of the model failed with this error."
"""The note on a model's own exception when it is raised again for that reason."""
_QUOTED = re.compile(r"\[.*\]|\{.*\}|(?<!\w)['\"].*['\"]")


class BiasvarError(Exception):
    """Base of every error that biasvar raises itself."""


class InputError(BiasvarError, ValueError):
    """The data, the model or an option cannot be used as given."""


class FitError(BiasvarError, RuntimeError):
    """Fitting gave nothing that a result could be built on."""


class BudgetError(BiasvarError, TimeoutError):
    """The time ran out before the fewest fits that give an answer were done."""


def describe(error: Exception) -> str:
    """Return an error's type and the first line of its message."""
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"


def without_cells(error: Exception) -> str:
    """Describe an error for a report, leaving out the cells that it quotes, as of a category.

    A complaint about a parameter quotes the user's settings and no cells, so it stays whole.
    """
    text = describe(error)
    return text if "parameter" in text else _QUOTED.sub("...", text)


def suggest(name: object, choices: Iterable[object]) -> str:
    """Return a sentence that offers the nearest choice, or else lists the first few."""
    by_lower_case = {str(choice).lower(): str(choice) for choice in choices}
    if close := get_close_matches(str(name).lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[close[0]]!r}?"
    names = [repr(choice) for choice in by_lower_case.values()]
    return f"Choose from {', '.join(names[:12])}{', ...' if len(names) > 12 else '.'}"
