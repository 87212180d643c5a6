"""Mistakes that a user can mend, and the phrases that their messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Shown as one message, with no traceback."""


def listing(names: Iterable[object], most: int = 12) -> str:
    texts = [str(name) for name in names]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more if texts else "none"


def suggestion(name: str, known: Iterable[str]) -> str:
    known = list(known)
    close = get_close_matches(name.lower(), known, n=1) or get_close_matches(name, known, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Known: {listing(known, 40)}."
