"""Mistakes that a user can mend, and the phrases that their messages share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class UserError(Exception):
    """Shown as one message, with no traceback."""


class DataWarning(UserWarning):
    """Shown in the terminal, and not only in the job's log."""


@contextmanager
def about(place: str) -> Iterator[None]:
    """Begin the message of any `UserError` with the place that it is about, if one is given."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{place}: {error}" if place else str(error)) from error


def listing(names: Iterable[object], most: int = 12) -> str:
    """Join names with commas for a message, and cut a long list short."""
    texts = [str(name) for name in names]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more if texts else "none"


def suggestion(name: str, known: Iterable[str]) -> str:
    """Suggest the known name that was probably meant, or else list them."""
    known = list(known)
    close = get_close_matches(name.lower(), known, n=1) or get_close_matches(name, known, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Known: {listing(known, 40)}."
