"""Time each contender in a process of its own, so that memory and thread pools are its own too."""

import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from brainalign.arrays import Array

# Builds the data, untimed, and returns the work to be timed.
Contender = Callable[[], Callable[[], Array]]


@dataclass
class Case:
    name: str
    target: float
    ours: Contender
    # Each peer's name and settings. The fastest counts.
    peers: dict[str, Contender]
    # The peers do the first 1/scale of the cells, and their time is multiplied up.
    scale: float = 1
    tolerance: float = 1e-4
    # Answers may differ at this share of places, where float32 decides a near tie.
    ties: float = 0
    flops: Callable[[], float] | None = None


@dataclass
class Timing:
    seconds: float
    megabytes: float
    answer: Array


def _time(contender: Contender) -> Timing:
    work, spent = contender(), list[float]()
    # The best of several, unless one run is so long that warming up is lost in it.
    while not spent or (spent[0] < 10 and sum(spent[1:]) < 3 and len(spent) < 8):
        start = time.perf_counter()
        answer = work()
        spent.append(time.perf_counter() - start)
    peak = max(
        resource.getrusage(who).ru_maxrss
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    return Timing(min(spent), peak / 1024, np.asarray(answer))


def isolated(function: Callable, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def compare(case: Case, machine_rate: float) -> tuple[str, bool]:
    """A row of the table, and whether the answers agree."""
    ours = isolated(_time, case.ours)
    peers = {name: isolated(_time, peer) for name, peer in case.peers.items()}
    name, peer = min(peers.items(), key=lambda item: item[1].seconds)
    # Peers differ from one another by their float32 rounding, so the closest one is the check.
    errors = min(
        (np.abs(ours.answer[: len(p.answer)] - p.answer) for p in peers.values()), key=np.mean
    )
    differing = float(np.mean(~(errors <= case.tolerance)))
    ratio = peer.seconds * case.scale / ours.seconds
    verdict = "met" if ratio >= case.target else "MISSED"
    if case.flops:
        verdict += f"; {case.flops() / ours.seconds / machine_rate:.0%} of the matrix-product rate"
    cells = [
        case.name,
        f"{ours.seconds:.3g} s, {ours.megabytes:,.0f} MB",
        name,
        f"{peer.seconds * case.scale:.3g} s{f' (1/{case.scale:g} timed)' * (case.scale > 1)}, "
        f"{peer.megabytes:,.0f} MB",
        f"{ratio:.1f}×",
        f"{case.target:g}×, {verdict}",
        f"{differing:.2%} beyond {case.tolerance:g}" if differing else f"within {errors.max():.0e}",
    ]
    return f"| {' | '.join(cells)} |", differing <= case.ties
