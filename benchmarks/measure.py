"""Time each contender in a process of its own, so that memory and thread pools are its own too."""

import multiprocessing
import re
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from brainalign.arrays import Array


@dataclass
class Extrapolated:
    """The answer of a contender who timed parts of the work, and worked out the whole from them."""

    seconds: float
    answer: Array


# Builds the data, untimed, and returns the work to be timed.
Contender = Callable[[], Callable[[], Array | Extrapolated]]


@dataclass
class Case:
    name: str
    target: float
    ours: Contender
    # Each peer's name and settings. The fastest counts.
    peers: dict[str, Contender]
    # The peers do the first 1/scale of the work, and their time is multiplied up.
    scale: float = 1
    tolerance: float = 1e-4
    # Answers may differ at this share of places, where float32 decides a near tie.
    ties: float = 0
    flops: Callable[[], float] | None = None
    # Where the peers use other inner folds: how far our mean answer may lie below theirs.
    shortfall: float | None = None
    most_megabytes: float = float("inf")
    # For a step that goes on from the peer's results. Its peak of memory may be at most 2% higher.
    after_peers: bool = False


@dataclass
class Timing:
    seconds: float
    megabytes: float
    answer: Array
    extrapolated: bool


def peak_megabytes() -> float:
    """Of this process, or of the largest that it started."""
    # This process's own `ru_maxrss` would start at that of the one that spawned it.
    own = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return max(int(own), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) * 1024 / 1e6


def _time(contender: Contender) -> Timing:
    work, spent = contender(), list[float]()
    # The best of several, unless one run is so long that warming up is lost in it.
    while not spent or (spent[0] < 10 and sum(spent[1:]) < 3 and len(spent) < 8):
        start = time.perf_counter()
        answer = work()
        spent.append(time.perf_counter() - start)
    if isinstance(answer, Extrapolated):
        return Timing(answer.seconds, peak_megabytes(), answer.answer, True)
    return Timing(min(spent), peak_megabytes(), np.asarray(answer), False)


def isolated(function: Callable, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


@cache
def _timing(contender: Contender) -> Timing:
    return isolated(_time, contender)


def _agreement(case: Case, ours: Array, peers: list[Array]) -> tuple[str, bool]:
    if not ours.size:
        return "not compared", True
    if case.shortfall is not None:
        own, best = ours.mean(), max(answer.mean() for answer in peers)
        return f"r = {own:.4f} against {best:.4f}", own >= best - case.shortfall
    # Peers differ from one another by their float32 rounding, so the closest one is the check.
    errors = min((np.abs(ours[: len(answer)] - answer) for answer in peers), key=np.mean)
    differing = float(np.mean(~(errors <= case.tolerance)))
    text = (
        f"{differing:.2%} beyond {case.tolerance:g}" if differing else f"within {errors.max():.0e}"
    )
    return text, differing <= case.ties


def _seconds(seconds: float) -> str:
    return f"{seconds:,.0f} s" if seconds >= 100 else f"{seconds:.3g} s"


def compare(case: Case, machine_rate: float) -> tuple[str, bool]:
    """A row of the table, and whether the answers agree within the memory that is allowed."""
    for contender in case.peers.values() if case.after_peers else [case.ours]:
        _timing(contender)
    ours, peers = _timing(case.ours), {name: _timing(peer) for name, peer in case.peers.items()}
    name, peer = min(peers.items(), key=lambda item: item[1].seconds)
    answers, agrees = _agreement(case, ours.answer, [found.answer for found in peers.values()])
    ratio = peer.seconds * case.scale / ours.seconds
    verdict = "met" if ratio >= case.target else "MISSED"
    if case.flops:
        verdict += f"; {case.flops() / ours.seconds / machine_rate:.0%} of the matrix-product rate"
    share = f" (1/{case.scale:g} timed)" * (case.scale > 1)
    theirs = " (extrapolated)" if peer.extrapolated else f"{share}, {peer.megabytes:,.0f} MB"
    cells = [
        case.name,
        f"{_seconds(ours.seconds)}, {ours.megabytes:,.0f} MB",
        name,
        _seconds(peer.seconds * case.scale) + theirs,
        f"{ratio:.1f}×",
        f"{case.target:g}×, {verdict}",
        answers,
    ]
    most = 1.02 * peer.megabytes if case.after_peers else case.most_megabytes
    return f"| {' | '.join(cells)} |", agrees and ours.megabytes <= most
