"""Hold every test, interval and verdict to many simulated studies whose truth is known."""

import argparse
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import calibration_checks as checks
from calibration_checks import Outcome
from simulated_studies import Design

Check = Callable[[Design, int, Path], Outcome]
_MISSED = "MISSED"
_STORY, _STORIES, _SHORT_RUNS = (300,), (70,) * 4, (45,) * 8
_BOTH = {"metrics": ["r", "r_partial"]}
_CKA = {"metrics": ["r", "cka"], "geometry": {"permutations": 19}}
_GW = {"metrics": ["r", "cka", "gw"], "geometry": {"permutations": 19, "gw_starts": 2}}
_ACCURACY = {"metrics": ["r", "r_partial", "accuracy"], "searchlight": {"draws": 300}}
_PCA = {"metrics": ["r", "r_pca"], "response_pca": {"components": 10}}
_WITHIN = {"metrics": ["r"], "ceiling": "within"}
_TEST_STORY = {"metrics": ["r"], "test_runs": ["2"]}
_CONTROLS = {"controls": ["first", "second"], "metrics": ["r_gain", "r2_unique"]}
_HEARD = ((0,), (0, 1, 2), (1,), (0, 2))
_SHIFTS = {"geometry": {"permutations": 199}}


def _scenarios() -> Iterator[tuple[str, Check, Design]]:
    yield "sentences", checks.scores, Design(6, 12, options=_BOTH)
    yield "sentences, little noise", checks.scores, Design(6, 12, noise=0.4, options=_BOTH)
    for subjects in (2, 3):
        yield (
            f"sentences, {subjects} subjects",
            checks.scores,
            Design(6, 12, subjects, options={"metrics": ["r"]}),
        )
    yield "sentences, wide", checks.scores, Design(1000, 100, 4, options=_BOTH)
    yield "sentences, nothing shared", checks.scores, Design(1000, 8, 3, shared=0, options=_PCA)
    yield "one story", checks.scores, Design(6, 6, runs=_STORY, options=_ACCURACY)
    yield (
        "short runs, wide",
        checks.scores,
        Design(6, 30, 1, _SHORT_RUNS[:6], options={"metrics": ["r"]}),
    )
    yield "four stories", checks.scores, Design(1000, 4, 3, _STORIES, options=_BOTH)
    yield "sentences, controls", checks.controls, Design(6, 12, 3, options=_CONTROLS)
    yield "sentences, wide controls", checks.controls, Design(1000, 120, 3, options=_CONTROLS)
    yield "one story, controls", checks.controls, Design(6, 6, 3, _STORY, options=_CONTROLS)
    yield (
        "two stories, controls",
        checks.controls,
        Design(1000, 4, 1, (200, 200), options=_CONTROLS),
    )
    yield (
        "two stories, wide controls",
        checks.controls,
        Design(1000, 30, 1, (200, 200), options=_CONTROLS),
    )
    for targets in (6, 1000):
        yield (
            "a test story",
            checks.scores,
            Design(targets, 4, 3, (150, 150, 250), options=_TEST_STORY),
        )
        yield (
            "different stories",
            checks.scores,
            Design(targets, 4, 4, (160,) * 3, heard=_HEARD, options={"metrics": ["r"]}),
        )
        yield "sentences, seeds", checks.seeds, Design(targets, 12, 4, options={"metrics": ["r"]})
        yield "passages, pairing", checks.pairing, Design(targets, 100, 1, options=_SHIFTS)
        yield "a list, pairing", checks.pairing, Design(targets, 100, 1, passage=0, options=_SHIFTS)
        # Without shared or latent responses, many targets hold nothing but their smoothness.
        for name, runs in (("one story", _STORY), ("short runs", _SHORT_RUNS)):
            yield (
                f"{name}, pairing",
                checks.pairing,
                Design(targets, 50, 1, runs, noise=20, shared=0, options=_SHIFTS),
            )
        yield (
            "sentences, geometry",
            checks.geometry,
            Design(targets, 12, 2, sentences=60, passage=2, options=_GW),
        )
        yield (
            "four stories, geometry",
            checks.geometry,
            Design(targets, 4, 3, _STORIES, options=_CKA),
        )
        yield "sentences, between", checks.ceiling, Design(targets, 12)
        yield (
            "sentences, within",
            checks.ceiling,
            Design(targets, 12, 4, noise=0.8, repeats=2, options=_WITHIN),
        )


SCENARIOS = {
    f"{name}, {design.targets} targets": (check, design) for name, check, design in _scenarios()
}


def simulate(name: str, seeds: range) -> list[Outcome]:
    """One outcome per seed."""
    check, design = SCENARIOS[name]
    with tempfile.TemporaryDirectory() as folder:
        return [check(design, seed, Path(folder)) for seed in seeds]


def rows(outcomes: list[Outcome]) -> Iterator[tuple[str, str]]:
    """Each rate as the cells of a table row, and a remark if it lies outside its range."""
    rates = checks.rates(outcomes)
    ranges = {"rejected": (0.02, 0.08), "covered": (0.92, 0.98), "wrong verdicts": (0, 0.08)}
    for kind, (low, high) in ranges.items():
        for (subjects, check), rate in rates[kind].items():
            nearest = min(max(rate, low), high)
            # Of hundreds of rates, a few stray over a limit by chance.
            chance = 2 * (nearest * (1 - nearest) / len(outcomes)) ** 0.5
            remark = _MISSED if abs(rate - nearest) > chance else "outside, within sampling error"
            yield (
                f"{subjects} | {check} | {kind} | {rate:.1%}",
                remark * (abs(rate - nearest) > 1e-9),
            )
    for (subjects, check), power in rates["power"].items():
        calibrated = rates["calibrated power"][subjects, check]
        text = f"{subjects} | {check.split(':')[0]}: a better model | power"
        yield (
            f"{text} | {power:.1%}, calibrated {calibrated:.1%}",
            _MISSED * (power < calibrated - 0.1),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500, help="for 1,000 targets; twice that for 6")
    parser.add_argument("--first-seed", type=int, default=10_000)
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--only", default="", help="run the scenarios whose name holds this text")
    options, missed = parser.parse_args(), 0
    os.environ.update({f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "MKL", "OPENBLAS", "NUMBA")})
    print("| Simulated study | Subjects | Check | Rate | Found | |\n|---|---|---|---|---|---|")
    with ProcessPoolExecutor(options.processes, multiprocessing.get_context("spawn")) as pool:
        for name in (name for name in SCENARIOS if options.only in name):
            runs = options.runs * (1 + (SCENARIOS[name][1].targets < 1000))
            seeds = range(options.first_seed, options.first_seed + runs)
            parts = [seeds[start :: options.processes] for start in range(options.processes)]
            outcomes = [own for part in pool.map(partial(simulate, name), parts) for own in part]
            for row, remark in rows(outcomes):
                print(f"| {name} | {row} | {remark} |", flush=True)
                missed += remark == _MISSED
    sys.exit(f"{missed} rates lie outside their range." if missed else 0)


if __name__ == "__main__":
    main()
