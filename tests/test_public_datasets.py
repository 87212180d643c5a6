"""The shipped studies of public datasets, on simulated trees with those datasets' own file names.

Each also scores features whose effect was planted, which only the right timing can find.
"""

import json
import re
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

from brainalign.errors import UserError
from brainalign.layout import ROOT
from brainalign.study.yaml_files import read_yaml
from in_process import LocalRun
from support.images import MASK, save_gifti, save_image, save_rows
from support.listeners import Stories, intervals, save_gentle, save_textgrid, written
from support.studies import imported, means, run, table


def shipped(name, stories, tiny, subjects):
    """Only the model is exchanged, for a tiny one with a shorter window."""
    study = read_yaml(ROOT / f"config/{name}.yaml")
    for story, features in stories.features.items():
        np.save(f"planted {story}.npy", features)
    study["models"] |= {"gpt2": tiny("gpt2"), "planted": {"features": "planted {run}.npy"}}
    study["experiments"]["main"]["models"] = ["gpt2", "planted"]
    study["experiments"]["main"] |= {"context": [16], "stride": 8, "layers": [2]}
    study["datasets"][name] |= {"subjects": subjects, "simulated": True}
    return study


def planted_scores(study):
    run(study, "write_report")
    assert "gpt2" in Path("results/report.html").read_text()
    return means("metric == 'r' and model == 'planted'", "subject")


def unfetched(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).symlink_to("../../.git/annex/objects/absent")


def test_moth(here, tiny):
    stories = Stories({"legacy": 150, "life": 140, "avatar": 130, "wheretheressmoke": 120})
    root = Path("data/moth/derivative")
    for name, form in zip(stories.words, ["chronological", "short", "long", "long"], strict=True):
        labels = intervals(stories.words[name], case=str.upper)
        labels += [(0, 0.1, "sentence_start"), (50, 51, "{BR}"), (60, 61, "sp")]
        tiers = [("phone", [(0, 1, "AH0")]), ("word", sorted(labels, key=lambda label: label[0]))]
        save_textgrid(root / f"TextGrids/{name}.TextGrid", tiers, form)
        for subject in ["UTS01", "UTS04"][: 1 if name == "life" else 2]:
            repeats = np.stack([stories.heard(name)[5:-5] for _ in range(4)])
            (root / "preprocessed_data" / subject).mkdir(parents=True, exist_ok=True)
            with h5py.File(root / f"preprocessed_data/{subject}/{name}.hf5", "w") as file:
                file["data"] = repeats[0]
                if name == "wheretheressmoke":
                    file["data"][:], file["individual_repeats"] = repeats.mean(axis=0), repeats
    unfetched(root / "preprocessed_data/UTS02/life.hf5")
    assert planted_scores(shipped("moth", stories, tiny, ["UTS01", "UTS04"])).min() > 0.8
    assert table("ceilings")["ceiling"][0] == pytest.approx(0.8**0.5, abs=0.03)


def save_narratives_scan(stories, subject, task, run="", audio_at=0.0):
    stem = f"sub-{subject}/func/sub-{subject}_task-{task}{run}"
    events = [(audio_at + 15 * (task == "pieman"), 300, "story", f"{task}_audio.wav")]
    events = [(audio_at, 13, "music", "pieman_audio.wav")] * (task == "pieman") + events
    frame = pd.DataFrame(events, columns=["onset", "duration", "trial_type", "stim_file"])
    written(f"data/narratives/{stem}_events.tsv", frame.to_csv(sep="\t", index=False))
    written(f"data/narratives/{stem}_bold.json", json.dumps({"RepetitionTime": 1.5}))
    before = 1000 + stories.rng.standard_normal((round(audio_at / 1.5), 12))
    rows, derived = (
        np.vstack([before, stories.heard(task)]),
        f"data/narratives/derivatives/fmriprep/{stem}",
    )
    names = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
    names += ["csf", "white_matter", *(f"cosine{n:02}" for n in range(len(rows) // 80))]
    confounds = pd.DataFrame(stories.rng.standard_normal((len(rows), len(names))), columns=names)
    confounds["framewise_displacement"] = [np.nan, *(2.0 * (np.arange(1, len(rows)) == 70))]
    rows += 3 * confounds[["csf"]].to_numpy()
    for space in ("MNI152NLin2009cAsym_res-native", "T1w"):
        save_rows(f"{derived}_space-{space}_desc-preproc_bold.nii.gz", rows, tr=1.5)
        save_image(f"{derived}_space-{space}_desc-brain_mask.nii.gz", MASK)
    for hemi, half in zip("LR", np.split(rows, 2, axis=1), strict=True):
        save_gifti(f"{derived}_space-fsaverage6_hemi-{hemi}.func.gii", half)
    confounds.to_csv(
        f"{derived}_desc-confounds_regressors.tsv", sep="\t", index=False, na_rep="n/a"
    )


def test_narratives(here, tiny):
    stories = Stories({"pieman": 240, "tunnel": 260}, tr=1.5)
    for task, words in stories.words.items():
        save_gentle(f"data/narratives/stimuli/gentle/{task}", words, unaligned={40, 41, 300})
    save_narratives_scan(stories, "002", "pieman", "_run-1")
    save_narratives_scan(stories, "002", "pieman", "_run-2")
    save_narratives_scan(stories, "003", "pieman", audio_at=3)
    save_narratives_scan(stories, "003", "tunnel", audio_at=12)
    save_narratives_scan(stories, "004", "tunnel", audio_at=9)
    unfetched(
        "data/narratives/derivatives/fmriprep/sub-001/func/sub-001_task-pieman_run-1_space-"
        "MNI152NLin2009cAsym_res-native_desc-preproc_bold.nii.gz"
    )
    study = shipped("narratives", stories, tiny, ["002", "003", "004"])
    volumes = planted_scores(study)
    assert volumes.min() > 0.6 and volumes["002"] > 0.72
    assert Path("results/maps/main/planted/r.mean.nii.gz").exists()
    dataset, extraction = study["datasets"]["narratives"], LocalRun(study).of_step("extract")[0]
    dataset |= {"template": "fsaverage6", "subjects": ["002", "003"]}
    assert LocalRun(study).of_step("extract")[0].path == extraction.path
    assert planted_scores(study).tolist() == pytest.approx(volumes[:2].tolist(), abs=1e-4)
    assert Path("results/maps/main/planted/r.mean.hemi-L.func.gii").exists()


def test_stories_in_the_events_are_known_by_their_words(here):
    """Two subjects heard the same two stories, in other sessions and orders."""
    stories = Stories({"a": 120, "b": 130})
    scans = {"sub-01_task-x_run-1": "a", "sub-01_task-x_run-2": "b", "sub-02_ses-1_task-x": "b"}
    scans |= {"sub-02_ses-2_task-x_run-1": "a", "sub-02_ses-2_task-x_run-2": "b"}
    for scan, name in scans.items():
        stem = f"{'/'.join(re.findall(r'(?:sub|ses)-[0-9]+', scan))}/func/{scan}"
        words = stories.words[name].assign(
            onset=lambda w: w["onset"] + stories.rng.uniform(0, 0.01)
        )
        words["sentence"] = np.where(words.index % 10, "n/a", "The next ten words.")
        written(f"bids/{stem}_events.tsv", words.to_csv(sep="\t", index=False))
        derived = f"bids/derivatives/fmriprep/{stem}_echo-2_space-MNIPediatricAsym"
        save_rows(f"{derived}_desc-preproc_bold.nii.gz", stories.heard(name), tr=2)
        save_image(f"{derived}_desc-brain_mask.nii.gz".replace("_echo-2", ""), MASK)
    dataset = {"kind": "narrative", "format": "bids", "folder": "bids", "task": "x", "tr": 2}
    study = stories.study({})
    study["datasets"]["d"] = dataset | {"subjects": ["01", "02"], "nuisance": []}
    run(study)
    found = means("metric == 'r' and model == 'm'", "subject")
    assert 0.6 < found["01"] < found["02"]
    stimuli, recording = imported(study)
    assert stimuli.names == ["task-x_run-1", "task-x_run-2"] and recording.space.is_mni


def test_little_prince(here, tiny):
    stories, root = (
        Stories({str(section): 50 + section for section in range(1, 10)}),
        "data/little_prince",
    )
    for section, words in stories.words.items():
        labels = sorted([(0, 0.1, "#"), (30, 31, "#"), *intervals(words)], key=lambda row: row[0])
        save_textgrid(
            f"{root}/annotation/EN/lppEN_section{section}.TextGrid", [("TokensAlign", labels)]
        )
        for subject, first in (("EN057", 15), ("EN058", 8)):
            volume = np.zeros((*MASK.shape, stories.lengths[section]))
            volume[MASK], number = stories.heard(section).T, first + int(section) - 1
            path = f"{root}/derivatives/sub-{subject}/func/sub-{subject}_task-lppEN_run-{number:02}"
            save_image(image := f"{path}_space-MNIColin27_desc-preproc_bold.nii.gz", volume, tr=2)
    study = shipped("little_prince", stories, tiny, ["EN057", "EN058"])
    assert (every := planted_scores(study)).min() > 0.6
    assert Path("results/figures/main/brain.png").exists()
    words = pd.concat(table.assign(section=name) for name, table in stories.words.items())
    words.rename(columns={"text": "word"}).reset_index(drop=True).to_csv("words.csv")
    study["datasets"]["little_prince"] |= {"stimuli": "words.csv", "run_column": "section"}
    assert planted_scores(study).tolist() == pytest.approx(every.tolist(), abs=1e-5)
    study["datasets"]["little_prince"]["runs"] = [3, 4, 5, 6, 7, 9]
    assert planted_scores(study).min() > 0.6
    Path(image).unlink()
    with pytest.raises(UserError, match="one run for each of the 9 stories"):
        run(study)
