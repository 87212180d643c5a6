"""Small studies, run in this process or through Snakemake."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from brainalign.data.recording import Recording
from brainalign.data.stimuli import load_stimuli
from brainalign.encoding.folds import load_folds
from brainalign.encoding.splits import load_subjects
from brainalign.layout import COMPLETE, SNAKEFILE, records_of
from brainalign.results.gathered import load_gathered
from in_process import LocalRun
from support.models import SENTENCES, WORDS

SNAKEMAKE = str(Path(sys.executable).with_name("snakemake"))
SUMMARY_JOBS = {"set_aside": 2, "gather_tables": 1, "compute_statistics": 1}


def run(study, until="gather_tables", root=COMPLETE):
    """Run the jobs that are not done, in the working folder. Returns the plan."""
    plan = LocalRun(study, root)
    for job in plan.pending(until):
        plan.run(job)
    return plan


def imported(study):
    """The stimuli of the study's dataset, and its first subject's recording."""
    plan = run(study, "import_subject")
    stimuli, recording = (
        Path(plan.of_step(f"import_{of}")[0].path) for of in ("stimuli", "subject")
    )
    return load_stimuli(stimuli), Recording.load(recording)


def planned_folds(study):
    """The first experiment's folds, as results/folds/ describes them."""
    return load_folds(Path(run(study, "plan_folds").of_step("plan_folds")[0].path)).description()


def splits_in(plan):
    """The stored splits of the first subject, and the experiment's penalties."""
    paths = {
        name: [Path(job.path) for job in jobs]
        for name, jobs in plan.of_step("score")[0].inputs.items()
    }
    _, splits = next(
        load_subjects(paths["recordings"], paths["splits"], load_folds(paths["folds"][0]))
    )
    return splits.by_fold, plan.study.experiments["e"].alphas


def gathered():
    """The first experiment's scores, from the working folder."""
    return load_gathered(*records_of("gather_tables", Path(COMPLETE)))[1][0]


def snakemake(study, *arguments, succeeds=True, **options):
    if study is not None:
        Path("study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    done = subprocess.run(
        command(*arguments), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    assert (done.returncode == 0) == succeeds, done.stdout
    return done.stdout


def command(*arguments):
    cores = [] if "--profile" in arguments else ["-c2"]
    return [SNAKEMAKE, *arguments, "-s", SNAKEFILE, "--configfile", "study.yaml", *cores]


def scheduled(study, target="tables", *arguments):
    """How often each rule would run, and the first output of each job."""
    jobs = re.findall(
        r"^ *(?:local)?rule (\w+):\n(?: +input: .*\n)? +output: ([^,\n]+)",
        snakemake(study, target, "-n", *arguments),
        re.M,
    )
    return Counter(rule for rule, _ in jobs), sorted(output for _, output in jobs)


def table(name="scores", root=COMPLETE, query=None):
    found = pd.read_csv(
        f"{root}/tables/{name}.tsv",
        sep="\t",
        dtype={"subject": str},
        keep_default_na=False,
        na_values=["NA"],
    )
    return found.query(query) if query else found


def means(query, by="model"):
    return table(query=f"region == 'all' and {query}").groupby(by)["value"].mean()


def assert_same_scores(first, second, tolerance=1e-5):
    pd.testing.assert_frame_equal(
        first.reset_index(drop=True), second.reset_index(drop=True), atol=tolerance, rtol=0
    )


def study_of(dataset, responses, models, **experiment):
    """Saves the arrays. A model is a folder or a feature array. Targets are tested on request."""
    for subject, values in responses.items():
        np.save(f"sub-{subject}.npy", values)
    entries = {}
    for index, (name, model) in enumerate(models.items()):
        if isinstance(model, np.ndarray):
            np.save(f"features-{index}.npy", model)
            model = {"features": f"features-{index}.npy"}
        entries[name] = model
    dataset = {"responses": "sub-{subject}.npy", "subjects": list(responses)} | dataset
    return {
        "models": entries,
        "datasets": {"d": dataset},
        "experiments": {"e": {"dataset": "d", "target_tests": False} | experiment},
    }


def sentences(count=120, size=4, **columns):
    texts = [SENTENCES[row % 120] + " Again." * (row // 120) for row in range(count)]
    groups = {"group": np.arange(count) // size} if size else {}
    pd.DataFrame({"text": texts} | groups | columns).to_csv("stimuli.tsv", sep="\t", index=False)
    return {"kind": "sentences", "stimuli": "stimuli.tsv"}


def narrative(volumes=(160,), seed=0, per_volume=3):
    """Returns the dataset and its table. Runs are stacked in one response file."""
    rng, runs = np.random.default_rng(seed), []
    for number, length in enumerate(volumes, 1):
        onsets = np.sort(rng.uniform(0, 2 * length - 0.01, length * per_volume)).round(2)
        onsets[-1] = 2 * length - 0.01
        runs.append(
            pd.DataFrame({"text": rng.choice(WORDS, len(onsets)), "onset": onsets, "run": number})
        )
    words = pd.concat(runs, ignore_index=True)
    words.to_csv("words.tsv", sep="\t", index=False)
    return {
        "kind": "narrative",
        "stimuli": "words.tsv",
        "tr": 2.0,
        "run_volumes": list(volumes),
    }, words


def planted(rng, features, subjects="abc", targets=12, noise=1.0):
    """Responses to sentences that mix the features."""
    scale = np.sqrt(features.shape[1])
    return {
        subject: features @ rng.standard_normal((features.shape[1], targets)) / scale
        + noise * rng.standard_normal((len(features), targets))
        for subject in subjects
    }
