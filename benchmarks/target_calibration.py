"""How often the tests of single targets reject a true null, on simulated noise of several kinds."""

import argparse
import sys
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from io import StringIO
from typing import Any

import numpy as np
import pandas as pd

import brainalign
from brainalign.arrays import Array
from in_process import LocalRun
from realistic_data import autocorrelated

LEVELS = (0.05, 0.01, 0.001, 0.0001)


@dataclass
class Noise:
    """Responses and three layers of features that are unrelated, but alike in their structure."""

    # The volumes of each story. Without any, there are 160 sentences.
    stories: tuple[int, ...] = ()
    width: int = 20
    # How neighbouring rows correlate, and the size of a passage whose rows share half their noise.
    memory: float = 0.6
    passage: int = 0
    # The share of the noise that all subjects have in common.
    shared: float = 0
    subjects: int = 1
    # Whether the responses follow a control, of which the model knows nothing.
    follows_control: bool = False
    options: dict[str, Any] = field(default_factory=dict)

    def draw(self, rng: np.random.Generator, columns: int) -> Array:
        values = autocorrelated(rng, sum(self.stories) or 160, columns, self.memory)
        if self.passage:
            values += rng.standard_normal(values.shape)[np.arange(len(values)) // self.passage]
        return values


_GAIN = {"metrics": ["r", "r_gain"], "controls": ["control"]}
SCENARIOS = {
    "white noise, sentences": Noise(memory=0, width=300),
    "passages": Noise(memory=0, passage=4, width=100),
    "passages, one feature": Noise(memory=0, passage=4, width=1),
    "passages that drift": Noise(memory=0.9, passage=4, width=30),
    "a drifting list of sentences": Noise(),
    "white noise, one story": Noise((400,), memory=0),
    "one story": Noise((400,)),
    "five stories, wide": Noise((140,) * 5, width=200),
    "five stories, one feature": Noise((140,) * 5, width=1),
    "a test story": Noise((150,) * 3, options={"test_runs": ["2"]}),
    "five stories, controls": Noise((100,) * 5, options=_GAIN),
    "five stories, controls that predict": Noise((100,) * 5, follows_control=True, options=_GAIN),
    "six subjects": Noise((100,) * 5, subjects=6),
    "six subjects who share their noise": Noise((100,) * 5, shared=0.7, subjects=6),
}


def study_of(noise: Noise, targets: int, seed: int) -> dict[str, Any]:
    """Write the files into the working folder."""
    rng, names = np.random.default_rng(seed), [str(number) for number in range(noise.subjects)]
    np.save("m.npy", np.stack([noise.draw(rng, noise.width) for _ in range(3)]))
    np.save("control.npy", control := noise.draw(rng, 2))
    np.save("places.npy", np.argwhere(np.ones((targets // 400 + 1, 20, 20)))[:targets] * 3.0)
    common = noise.shared**0.5 * noise.draw(rng, targets)
    common += noise.follows_control * np.roll(control, 2, axis=0) @ rng.normal(0, 0.3, (2, targets))
    for name in names:
        np.save(f"{name}.npy", common + (1 - noise.shared) ** 0.5 * noise.draw(rng, targets))
    rows = np.arange(len(control))
    stimuli = pd.DataFrame({"text": ["w" * rng.integers(1, 9) + str(row) for row in rows]})
    dataset: dict[str, Any] = {"kind": "sentences", "stimuli": "stimuli.tsv", "subjects": names}
    dataset |= {"responses": "{subject}.npy", "coordinates": "places.npy", "space": "mni"}
    if noise.stories:
        stimuli["run"] = np.repeat(range(len(noise.stories)), noise.stories)
        stimuli["onset"] = np.concatenate([2.0 * np.arange(length) for length in noise.stories])
        dataset |= {"kind": "narrative", "tr": 2, "run_volumes": list(noise.stories)}
    elif noise.passage:
        stimuli["group"] = rows // noise.passage
    stimuli.to_csv("stimuli.tsv", sep="\t", index=False)
    experiment = {"dataset": "d", "models": ["m"], "metrics": ["r"], "split": []}
    return {
        "models": {name: {"features": f"{name}.npy"} for name in ("m", "control")},
        "datasets": {"d": dataset | {"simulated": True}},
        "experiments": {"e": experiment | {"baselines": False, "ceiling": "none"} | noise.options},
    }


def null_tests(noise: Noise, targets: int, seed: int) -> tuple[Array, Array]:
    """Each target's p and q: the group's if there is one, and r_gain's if there are controls."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        plan = LocalRun(study_of(noise, targets, seed))
        with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
            for job in plan.pending("compute_statistics"):
                plan.run(job)
        study, prefix = brainalign.load(), "r_gain_" * ("controls" in noise.options)
        p, q = (study.brain_map("e", "m", None, prefix + name, None).values for name in "pq")
    return p, q


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--targets", type=int, default=10_000)
    parser.add_argument("--only", default="", help="run the scenarios whose name holds this text")
    options, missed = parser.parse_args(), 0
    columns = ["Simulated noise", *(f"p < {level:g}" for level in LEVELS), "Runs with any q < .05"]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for name in (name for name in SCENARIOS if options.only in name):
        found = [null_tests(SCENARIOS[name], options.targets, 100 + n) for n in range(options.runs)]
        rates = [np.mean([p < level for p, _ in found]) for level in LEVELS]
        cells = [f"{100 * rate:.2g}%" for rate in rates]
        discoveries = sum(bool((q < 0.05).any()) for _, q in found)
        print(f"| {name} | {' | '.join(cells)} | {discoveries} of {options.runs} |", flush=True)
        missed += bool(rates[0] > 0.08 or rates[2] > 0.002)
    sys.exit(f"{missed} scenarios reject too often." if missed else 0)


if __name__ == "__main__":
    main()
