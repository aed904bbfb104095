"""Counts, lists and names as messages write them."""

from collections.abc import Iterable


def counted(number: int, noun: str) -> str:
    """Write '1 row' or '2 rows'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quoted(values: Iterable[object], most: int = 3) -> str:
    """List the first few of a user's values, each cut to a length that fits a message."""
    shown = [repr(v[:60] + "..." if isinstance(v, str) and len(v) > 60 else v) for v in values]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def capital(text: str) -> str:
    """Raise the first letter and leave the others, which may be a name's."""
    return text[:1].upper() + text[1:]
