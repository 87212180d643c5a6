"""Progress lines, with the time remaining, for a job's log."""

import sys

from tqdm import tqdm


def progress(total: int, unit: str) -> tqdm:
    return tqdm(
        total=total,
        file=sys.stdout,
        mininterval=10,
        delay=10,
        bar_format="{n_fmt} of {total_fmt} " + unit + ", {elapsed} spent, {remaining} remaining\n",
    )
