"""Progress lines, with the time remaining, for a job's log."""

import sys

from tqdm import tqdm


def progress(total: int, unit: str) -> tqdm:
    """Return a progress bar that prints a line every ten seconds."""
    return tqdm(
        total=total,
        file=sys.stdout,
        mininterval=10,
        delay=10,
        bar_format="{n_fmt} of {total_fmt} " + unit + ", {elapsed} spent, {remaining} remaining\n",
    )
