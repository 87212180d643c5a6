"""Inputs that look fine and are not. Each scores as its clean form does, or is refused."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from brainalign.errors import UserError
from support.images import MASK, save_bids_run, save_image, save_rows
from support.listeners import Stories, intervals, save_textgrid
from support.studies import imported, means, planted, run, sentences, snakemake, study_of


def score(study, **dataset):
    study["datasets"]["d"] |= dataset
    run(study)
    return means("metric == 'r'")["m"]


@pytest.fixture
def story(here):
    stories = Stories({"1": 200})
    stories.responses = pd.DataFrame(stories.heard("1").round(4)).add_prefix("region ")
    stories.clean = stories.study({"a": {"1": stories.responses.to_numpy()}}, baselines=False)
    stories.score = score(stories.clean)
    assert stories.score > 0.6
    return stories


def with_rows(frame, rows, values):
    changed = frame.copy()
    for row in rows:
        changed.loc[row] = values
    return changed


def headed(frame, names):
    return frame.set_axis(names, axis=1).to_csv(index=False)


# How the file is saved, the refusal, and the key that settles it.
VOLUMES = {
    "censored, with tabs": (
        lambda f: with_rows(f, [5, 6, 90], np.nan).to_csv(index=False, sep="\t"),
        None,
        {},
    ),
    "censored, in a numbered table": (lambda f: with_rows(f, [90], np.nan).to_csv(), None, {}),
    "filled with -999": (lambda f: with_rows(f, [50, 51], -999).to_csv(index=False), None, {}),
    "first rows empty": (
        lambda f: with_rows(f, [0, 1, 2], np.nan).to_csv(index=False, header=False),
        "begins with empty rows",
        {"header": False},
    ),
    "numbers as header": (
        lambda f: headed(f, [44, 45, 22, *range(9)]),
        "could be a header or data",
        {"header": True},
    ),
    "integers under an index": (
        lambda f: headed((10 * f).astype(int), range(12)),
        "could be a header or data",
        {"header": True},
    ),
    "labels above integers": (
        lambda f: headed((10 * f).astype(int), range(41, 29, -1)),
        "could be a header or data",
        {"header": True},
    ),
    "a first row of 0": (
        lambda f: "0\n" + f.iloc[1:, :1].sub(1000).to_csv(index=False, header=False),
        "could be a header or data",
        {"header": False},
    ),
    "tabs stripped from an empty row": (
        lambda f: with_rows(f, [90], np.nan).to_csv(index=False, sep="\t").replace("\t" * 11, ""),
        "line 92: a blank line among the volumes",
        None,
    ),
    "a blank line": (
        lambda f: with_rows(f, [90], np.nan).to_csv(index=False).replace("," * 11, ""),
        "line 92: a blank line among the volumes",
        None,
    ),
    "a blank first volume": (
        lambda f: "a\n\n" + f.iloc[1:, :1].to_csv(index=False, header=False),
        "line 2: a blank line among the volumes",
        None,
    ),
    "labels as floats": (
        lambda f: headed(f, np.arange(12.0) + 5),
        "a header or data",
        {"header": True},
    ),
    "labels below names": (
        lambda f: pd.concat([f[:1] * 0 + np.arange(12) % 2, f]).to_csv(index=False),
        "line 2: .* could be a header or data. Delete it",
        None,
    ),
    "labels after a name": (lambda f: headed(f, ["stem", *range(1001, 1012)]), None, {}),
    "labels above R's row names": (
        lambda f: f.set_axis(range(1, 13), axis=1).to_csv(sep=" ", index_label=False),
        None,
        {},
    ),
    "sums": (lambda f: with_rows(f, [200], f.sum()).to_csv(index=False), "row 201.*sums", None),
    "means above deviations": (
        lambda f: pd.concat([f, f.agg(["mean", "std"]).round(3)]).to_csv(index=False),
        "row 201.*means",
        None,
    ),
    "a row deleted": (
        lambda f: f.assign(id=range(200)).drop(90).to_csv(index=False),
        "Every volume needs its row",
        None,
    ),
}


@pytest.mark.parametrize("case", VOLUMES)
def test_no_volume_is_dropped_or_gained(story, case):
    save, message, key = VOLUMES[case]
    Path("a.txt").write_text(save(story.responses))
    if message:
        with pytest.raises(UserError, match=message):
            score(story.clean, responses="a.txt")
    if key is not None:
        assert score(story.clean, responses="a.txt", **key) == pytest.approx(story.score, abs=0.05)
        assert len(imported(story.clean)[1].responses) == 200


def test_a_resampled_mask_is_cut_at_one_half(story):
    save_rows("a.nii.gz", story.responses.to_numpy(), tr=2)
    save_image("mask.nii.gz", np.where(MASK, 0.97, 1e-4))
    found = score(story.clean, responses="a.nii.gz", mask="mask.nii.gz")
    assert found == pytest.approx(story.score, abs=1e-5)
    save_image("mask.nii.gz", np.where(MASK, 255, 1e-4))
    with pytest.raises(UserError, match="Threshold it"):
        run(story.clean)


def test_a_textgrid_with_markers_and_a_word_before_zero(story):
    labels = intervals(story.words["1"])
    labels[0] = (-0.4, *labels[0][1:])
    markers = [(t + 0.005, t + 0.01, x) for t in (9, 99) for x in ("br", "sentence_start")]
    save_textgrid("a.TextGrid", [("words", sorted(labels + markers, key=lambda label: label[0]))])
    assert score(story.clean, stimuli="a.TextGrid") == pytest.approx(story.score, abs=0.01)
    assert imported(story.clean)[0].onset[0] == -0.4


DERIVED = "bids/derivatives/fmriprep/sub-01/func/sub-01_task-story_run-01"
MASK_FILE = Path(f"{DERIVED}_space-MNI152NLin2009cAsym_desc-brain_mask.nii.gz")
CONFOUNDS = Path(f"{DERIVED}_desc-confounds_timeseries.tsv")


@pytest.fixture
def bids(story):
    """Its runs start with three bright volumes, and hold an artefact of motion."""
    motion = story.rng.standard_normal((200, 6))
    rows = story.responses.to_numpy() + 5 * motion[:, :1]
    rows[:3] *= [[1.1], [1.05], [1.02]]
    save_bids_run("01", 1, story.words["1"], rows, motion)
    flags = {f"non_steady_state_outlier{n:02}": np.eye(200, dtype=int)[n] for n in range(3)}
    pd.read_csv(CONFOUNDS, sep="\t").assign(**flags).to_csv(CONFOUNDS, sep="\t", index=False)
    dataset = {"kind": "narrative", "format": "bids", "folder": "bids", "task": "story"}
    return story.clean | {"datasets": {"d": dataset | {"subjects": ["01"]}}}


@pytest.mark.parametrize("name", ["timeseries", "regressors"])
def test_volumes_before_steady_state_go_before_anything_is_fitted(story, bids, name):
    CONFOUNDS.rename(str(CONFOUNDS).replace("timeseries", name))
    assert score(bids) == pytest.approx(story.score, abs=0.03)
    assert imported(bids)[1].missing.tolist() == [0, 1, 2]
    bids["datasets"]["d"]["nuisance"] = []
    assert imported(bids)[1].missing.tolist() == [0, 1, 2]


def test_the_air_is_never_scored(bids):
    MASK_FILE.unlink()
    with pytest.raises(UserError, match="the air around the head would be scored"):
        run(bids)
    MASK_FILE.symlink_to("annex/object")
    with pytest.raises(UserError, match=r"brain_mask\.nii\.gz is a link"):
        run(bids)


def test_the_sidecar_wins_over_the_header_and_space_can_be_set(story, bids):
    image = str(MASK_FILE).replace("brain_mask", "preproc_bold")
    save_rows(image, story.responses.to_numpy(), tr=1)
    Path(image.replace(".nii.gz", ".json")).write_text(json.dumps({"RepetitionTime": 2}))
    stimuli, recording = imported(bids)
    assert stimuli.tr == 2 and recording.space.is_mni
    assert recording.quality["TR in the header, overruled by the sidecar"] == 1
    bids["datasets"]["d"]["space"] = "native"
    assert not imported(bids)[1].space.is_mni


@pytest.fixture
def reading(here):
    rng = np.random.default_rng(0)
    features = rng.standard_normal((100, 3))
    responses = planted(rng, features, "a", targets=40, noise=0.3)
    dataset = sentences(100, sentence_id=100 + np.arange(100) * 7 % 101)
    study = study_of(dataset, responses, {"m": features}, baselines=False)
    return study, responses["a"] + 100, score(study)


STRAY_COLUMNS = {
    "'sentence_id'": lambda f: f.assign(sentence_id=f.index**2).sample(frac=1).to_csv(index=False),
    "'passage'": lambda f: f.assign(passage=f.index // 4).to_csv(index=False),
    "'number 41'": lambda f: f.assign(x=f.index % 5).to_csv(index=False, header=False),
    "'Topic'": lambda f: f.astype(int).assign(Topic=f.index % 5).to_csv(index=False),
    "does not count the rows": lambda f: f.set_axis((f.index * 5 // 4).astype(str)).to_csv(
        sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC
    ),
}


@pytest.mark.parametrize("message", STRAY_COLUMNS)
def test_labels_are_never_scored_as_regions(reading, message):
    study, responses, _ = reading
    Path("a.txt").write_text(STRAY_COLUMNS[message](pd.DataFrame(responses).add_prefix("v")))
    with pytest.raises(UserError, match=message):
        score(study, responses="a.txt")


@pytest.mark.parametrize(
    ("cells", "value", "counted"),
    [
        (np.s_[17, 0], 1e20, {"targets dropped": 1}),
        (np.s_[17, 0], -9999, {"targets dropped": 1}),
        (np.s_[17], 1e20, {"rows missing": 1}),
        (np.s_[::10], 0, {"rows missing": 10}),
        (np.s_[17], np.nan, {"rows missing": 1}),
    ],
)
def test_bad_cells_cost_only_their_target_or_their_trial(reading, cells, value, counted):
    study, responses, clean = reading
    responses[cells] = value
    np.save("sub-a.npy", responses.astype(np.float32))
    assert score(study) == pytest.approx(clean, abs=0.01) and clean > 0.85
    assert counted.items() <= imported(study)[1].quality.items()


def test_values_that_float32_cannot_square_are_refused(reading):
    study, responses, _ = reading
    responses[:, 0] *= 1e20
    np.save("sub-a.npy", responses)
    with pytest.raises(UserError, match="more usual unit"):
        run(study)


def test_a_large_loss_of_targets_is_said_in_the_terminal_and_atop_the_report(reading):
    study, responses, _ = reading
    responses[:, :30] = 0
    np.save("sub-a.npy", responses)
    said = "Subject a: 30 of 40 targets (75%) were left out"
    assert f"Warning: {said}" in snakemake(study)
    page = Path("results/report.html").read_text()
    assert page.index(said) < page.index('id="findings"')
