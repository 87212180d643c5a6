"""The largest inputs that are accepted."""

from brainalign.errors import UserError

LIMITS = {
    "jobs": 200_000,
    "bytes of stimulus text": 100_000_000,
    "bytes of text table": 1_000_000_000,
    "lines of a table": 2_000_000,
    "cells of a table": 200_000_000,
    "sentences": 20_000,
    "words": 500_000,
    "characters in one stimulus": 20_000,
    "targets": 2_000_000,
    "voxels of a grid": 200_000_000,
    "response values": 4_000_000_000,
    "volumes in one run": 100_000,
    "neighbours of one target": 2_000,
    "rows for CKA": 10_000,
    "rows for Gromov-Wasserstein": 2_000,
}


def check_limit(what: str, found: float, where: str) -> None:
    """Refuse an input that is past the limit of that name. `where` names the input."""
    if found > LIMITS[what]:
        raise UserError(f"{where}: {found:,.0f} {what} is past the limit of {LIMITS[what]:,}.")
