"""Independent tasks that each use one core, spread over the job's threads."""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

# The forked processes inherit the tasks, which therefore need not be pickled.
_tasks: list[Callable[[], None]] = []


def side_by_side(tasks: list[Callable[[], None]]) -> None:
    """Run the tasks. Only what they write to files is sure to last."""
    processes = min(int(os.environ.get("OMP_NUM_THREADS", "1")), len(tasks))
    if processes <= 1:
        for task in tasks:
            task()
        return
    _tasks[:] = tasks
    with ProcessPoolExecutor(processes, multiprocessing.get_context("fork")) as pool:
        list(pool.map(_run, range(len(tasks))))
    _tasks.clear()


def _run(index: int) -> None:
    _tasks[index]()
