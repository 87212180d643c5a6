"""A lab's own files: every form gives the same scores, and every mistake a message."""

import shutil
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
from praatio import textgrid

from brainalign import limits
from brainalign.errors import UserError
from support.images import AFFINE, MASK, save_bids_run, save_image, save_rows
from support.oracles import delayed_volumes
from support.studies import (
    assert_same_scores,
    imported,
    means,
    narrative,
    planted,
    run,
    sentences,
    study_of,
    table,
)

VOLUMES = (60, 75, 50)
BIDS = {
    "kind": "narrative",
    "format": "bids",
    "folder": "bids",
    "task": "story",
    "subjects": ["01", "018"],
}


def with_dataset(study, dataset):
    return study | {"datasets": {"d": dataset}}


def overall():
    return table(query="region == 'all'")


@pytest.fixture
def listening(here):
    """One narrative study as a stacked .npy, and per run as .npy, text, NIfTI and BIDS."""
    rng, (dataset, words) = np.random.default_rng(0), narrative(VOLUMES)
    features = rng.standard_normal((len(words), 4))
    signal = delayed_volumes(features, words, VOLUMES, np.mean)
    responses = {
        s: 900 + signal @ rng.standard_normal((16, 12)) + 3 * rng.standard_normal((185, 12))
        for s in BIDS["subjects"]
    }
    for subject, values in responses.items():
        for number, rows in enumerate(np.split(values, np.cumsum(VOLUMES)[:-1]), 1):
            np.save(f"{subject} run {number:02}.npy", rows)
            np.savetxt(f"{subject} run {number:02}.txt", rows)
            save_rows(f"{subject} run {number:02}.nii.gz", rows, tr=2)
            save_bids_run(subject, number, words[words["run"] == number], rows)
    save_image("mask.nii.gz", MASK)
    return study_of(dataset, responses, {"m": features})


def per_run(study, ending, **more):
    dataset = {key: value for key, value in study["datasets"]["d"].items() if key != "run_volumes"}
    return with_dataset(study, dataset | {"responses": "{subject} run {run}." + ending} | more)


@pytest.fixture
def reading(here):
    rng = np.random.default_rng(0)
    features = rng.standard_normal((40, 3))
    return study_of(
        sentences(40, id=[f"s{row}" for row in range(40)]),
        planted(rng, features, "a"),
        {"m": features},
    )


def test_every_form_of_a_narrative_gives_the_same_scores(listening):
    run(listening)
    expected = overall()
    assert means("metric == 'r'")["m"] > 0.3 and set(expected["subject"]) == {"01", "018"}
    forms = [
        per_run(listening, "npy"),
        per_run(listening, "txt"),
        per_run(listening, "nii.gz", mask="mask.nii.gz"),
    ]
    for study in [*forms, with_dataset(listening, BIDS)]:
        run(study)
        assert_same_scores(overall(), expected)


def test_every_form_of_sentence_responses_gives_the_same_scores(reading):
    run(reading)
    expected, values, order = (
        overall(),
        np.load("sub-a.npy"),
        np.random.default_rng(1).permutation(40),
    )
    ids = np.array([f"s{row}" for row in range(40)])
    pd.DataFrame(values).add_prefix("v").assign(ID=ids).iloc[order].to_csv(
        "shuffled.csv", index=False
    )
    np.save("shuffled.npy", values[order])
    Path("ids.txt").write_text("\n".join(["id", *ids[order]]))
    save_rows("betas.nii.gz", values)
    save_image("mask.nii.gz", MASK)
    for name, row in zip(ids, values, strict=True):
        save_rows(f"betas/{name}.nii", row[None])
    for repeat, offset in enumerate((values[order] / 2, -values[order] / 2)):
        np.save(f"repeat{repeat}.npy", values + offset)
    for form in (
        {"responses": "shuffled.csv"},
        {"responses": "shuffled.npy", "response_ids": "ids.txt"},
        {"responses": "betas.nii.gz", "mask": "mask.nii.gz"},
        {"responses": "betas/{id}.nii", "mask": "mask.nii.gz"},
        {"responses": "repeat{repeat}.npy"},
    ):
        run(with_dataset(reading, reading["datasets"]["d"] | form))
        assert_same_scores(overall(), expected)


def test_an_atlas_gives_regions_and_maps_return_in_the_same_space(listening):
    save_image("atlas.nii.gz", np.arange(24).reshape(MASK.shape) // 8)
    Path("labels.csv").write_text("Index,Name\n1,front\n2,back\n")
    run(
        per_run(
            listening, "nii.gz", mask="mask.nii.gz", atlas="atlas.nii.gz", atlas_labels="labels.csv"
        ),
        "draw_figures",
    )
    scores = table(query="model == 'm' and metric == 'r' and subject == '01'").set_index("region")[
        "value"
    ]
    image = nibabel.load("results/maps/e/m/r.sub-01.nii.gz")
    assert np.array_equal(image.affine, AFFINE) and np.array_equal(
        np.isfinite(image.get_fdata()), MASK
    )
    assert np.nanmean(image.get_fdata().ravel()[16:]) == pytest.approx(scores["back"], abs=1e-6)
    # Its space is unknown, so nothing is averaged over people, and the figure shows slices.
    assert not list(Path("results").glob("**/*.mean.nii.gz"))
    assert Path("results/figures/e/brain.png").exists()


def test_bids_regresses_motion_out_and_allows_missed_runs(listening):
    words, motion = (
        pd.read_csv("words.tsv", sep="\t").query("run == 1"),
        np.random.default_rng(0).standard_normal((60, 6)),
    )
    rows = np.load("01 run 01.npy") + 50 * motion[:, :1]
    rows[:, 3] = 7
    save_bids_run("01", 1, words, rows, motion)
    for path in Path("bids").glob("**/sub-018*run-02*"):
        path.unlink()
    study = with_dataset(listening, BIDS)
    stimuli, recording = imported(study)
    assert stimuli.tr == 2 and recording.space.is_mni and recording.quality["targets dropped"] == 1
    assert np.abs(np.corrcoef(recording.responses[:60, 0], motion[:, 0])[0, 1]) < 1e-4
    run(study, "compute_statistics")
    assert table("quality", query="measure == 'runs missed'")[
        ["subject", "value"]
    ].values.tolist() == [["018", "run task-story_run-2"]]
    assert table("leaderboard")["r"][0] == pytest.approx(means("metric == 'r'")["m"], abs=1e-5)


def test_unusable_targets_are_dropped_and_counted(reading):
    values = np.load("sub-a.npy")
    values[:, 0], values[3, 5], values[7, 6] = 2, np.nan, np.inf
    np.save("sub-a.npy", values)
    recording = imported(reading)[1]
    assert recording.quality["targets dropped"] == 3 and recording.columns.tolist() == [
        1,
        2,
        3,
        4,
        7,
        8,
        9,
        10,
        11,
    ]
    np.save("sub-a.npy", np.ones((40, 3)))
    with pytest.raises(UserError, match="Subject a has no usable target"):
        imported(reading)


def edit_words(change):
    change(pd.read_csv("words.tsv", sep="\t")).to_csv("words.tsv", sep="\t", index=False)


def edit_text(path, old, new, count=-1):
    Path(path).write_text(Path(path).read_text().replace(old, new, count))


EVENTS = "bids/sub-018/func/sub-018_task-story_run-01_events.tsv"


def edit_events(slower):
    events = pd.read_csv(EVENTS, sep="\t", keep_default_na=False)
    events.assign(onset=events["onset"] * slower).to_csv(EVENTS, sep="\t", index=False)


NARRATIVE_MISTAKES = {
    "Is one transposed": ("npy", lambda: np.save("01 run 02.npy", np.load("01 run 02.npy").T)),
    "looks transposed": (
        "npy",
        lambda: (
            [
                np.save(path, np.load("01 run 02.npy")[:60].T)
                for path in Path().glob("01 run 0[13].npy")
            ]
            + [Path("01 run 02.npy").unlink()]
        ),
    ),
    "looks like milliseconds": (
        "npy",
        lambda: edit_words(lambda w: w.assign(onset=w["onset"] * 1000)),
    ),
    "past the run's end": ("npy", lambda: edit_words(lambda w: w.assign(onset=w["onset"] + 31))),
    "out of order": ("npy", lambda: edit_words(lambda w: w.drop(columns="run"))),
    "hold the same words": (
        "npy",
        lambda: edit_words(lambda w: pd.concat([w, w[w["run"] == 1][1:].assign(run=4)])),
    ),
    "is run 9": ("npy", lambda: shutil.copy("01 run 01.npy", "01 run 09.npy")),
    "not a whole .npy": ("npy", lambda: Path("01 run 01.npy").write_bytes(b"junk")),
    "header gives a TR of 1.5": (
        "nii.gz",
        lambda: save_rows("01 run 02.nii.gz", np.load("01 run 02.npy"), tr=1.5),
    ),
    "mask .* in another space": (
        "nii.gz",
        lambda: save_image("mask.nii.gz", MASK, AFFINE * [[-1], [1], [1], [1]]),
    ),
    "cannot be read as an image": ("nii.gz", lambda: Path("mask.nii.gz").write_bytes(b"junk")),
    "the same words, or nearly": ("bids", lambda: edit_text(EVENTS, "\tthe\n", "\ta\n", 1)),
    "onsets that differ by up to 0.[3-9]": ("bids", lambda: edit_events(1.003)),
    "cannot be in seconds": ("bids", lambda: edit_text("bids/task-story_bold.json", "2.0", "2000")),
    "gives a TR of 2.1 s, but the dataset's is 2 s": (
        "bids",
        lambda: Path(EVENTS.replace("events.tsv", "bold.json")).write_text(
            '{"RepetitionTime": 2.1}'
        ),
    ),
    "no events.tsv": ("bids", lambda: Path(EVENTS).unlink()),
}


@pytest.mark.parametrize("message", NARRATIVE_MISTAKES)
def test_narrative_mistakes(listening, message):
    form, mistake = NARRATIVE_MISTAKES[message]
    mistake()
    study = (
        with_dataset(listening, BIDS)
        if form == "bids"
        else per_run(listening, form, **({"mask": "mask.nii.gz"} if "nii" in form else {}))
    )
    with pytest.raises(UserError, match=message):
        imported(study)


SENTENCE_MISTAKES = {
    "looks transposed": lambda: np.save("sub-a.npy", np.load("sub-a.npy").T),
    "sub-a.npy has 39 rows, but the stimulus table has 40": lambda: np.save(
        "sub-a.npy", np.load("sub-a.npy")[1:]
    ),
    "stimulus 1 and stimulus 40, which lie in two folds": lambda: sentences(
        40, text=[f"s{n % 39}" for n in range(40)], fold=np.arange(40) // 8
    ),
    "which lie in two folds": lambda: sentences(40, 0, text=[f"s{n % 39}" for n in range(40)]),
    "need at least 5 groups, but the stimuli have 4": lambda: sentences(40, 10),
    r"features-0.npy has the shape \(3, 40\)": lambda: np.save("features-0.npy", np.ones((3, 40))),
    "Set `group_column: passage_id`": lambda: sentences(40, 0, passage_id=np.arange(40) % 10),
    "row 1 of layer 0 holds NaN": lambda: np.save("features-0.npy", np.full((40, 3), np.nan)),
    "ids 1 stand in more than one row": lambda: sentences(40, id=[1, *range(1, 40)]),
}


@pytest.mark.parametrize("message", SENTENCE_MISTAKES)
def test_sentence_mistakes(reading, message):
    SENTENCE_MISTAKES[message]()
    with pytest.raises(UserError, match=message):
        run(reading)


def test_ids_must_match_one_to_one(reading):
    reading["datasets"]["d"]["response_ids"] = "ids.txt"
    for last, message in (
        ("s99", "ids s99 are not among"),
        ("s0", "no response to the stimuli with ids s39"),
    ):
        Path("ids.txt").write_text("\n".join(["id", *(f"s{row}" for row in range(39)), last]))
        with pytest.raises(UserError, match=message):
            imported(reading)


def test_too_few_volumes_are_refused_from_the_stimuli_alone(here):
    dataset, words = narrative((41,))
    with pytest.raises(UserError, match="one of 4 folds would hold 7"):
        run(
            study_of(dataset, {"a": np.ones((41, 2))}, {"m": np.ones((len(words), 2))}),
            "plan_folds",
        )


@pytest.mark.parametrize(
    "what", ["sentences", "targets", "bytes of stimulus text", "response values", "jobs"]
)
def test_limits_are_enforced(reading, monkeypatch, what):
    monkeypatch.setitem(limits.LIMITS, what, 3)
    with pytest.raises(UserError, match=f"{what} is past the limit of 3"):
        imported(reading)


def test_a_textgrid_gets_its_punctuation_from_the_transcript(here):
    said = "SHE DID n't see the daisy chain sp um and said oh my what a day it was for us all"
    spoken = said.split()
    grid = textgrid.Textgrid()
    for name, labels in (("phones", ["x"] * len(spoken)), ("words", spoken)):
        grid.addTier(
            textgrid.IntervalTier(
                name, [(10 + i, 10.5 + i, label) for i, label in enumerate(labels)], 0, 40
            )
        )
    grid.save("a.TextGrid", "long_textgrid", True)
    Path("a.txt").write_text(
        'She didn\'t see the daisy-chain--and said, "Oh dear! What a day it was -- for us all."'
    )
    dataset = {
        "kind": "narrative",
        "stimuli": "a.TextGrid",
        "transcript": "a.txt",
        "tr": 2,
        "first_volume_at": 10,
    }
    study = study_of(dataset, {"a": np.random.default_rng(0).random((14, 2))}, {"m": "a/b"})
    stimuli = imported(study)[0]
    assert (
        " ".join(stimuli.text)
        == 'She didn\'t see the daisy-chain-- um and said, "Oh my! What a day it was-- for us all."'
    )
    assert stimuli.onset[:6].tolist() == [0, 1, 3, 4, 5, 8]
    assert list(stimuli.quality.values())[0] == pytest.approx(17 / 19, abs=1e-3)  # noqa: RUF015
    Path("a.txt").write_text("An altogether different story.")
    with pytest.raises(UserError, match="Is it the right transcript"):
        imported(study)


def test_a_header_is_never_overridden_and_repeats_are_numbered(reading):
    pd.DataFrame(np.load("sub-a.npy")[:, :2], columns=["x", "y"]).to_csv("a_1.csv", index=False)
    reading["datasets"]["d"] |= {"responses": "a_{repeat}.csv", "column_names": ["y", "x"]}
    assert imported(reading)[1].space.names == ["x", "y"]
    shutil.copy("a_1.csv", "a_mean.csv")
    with pytest.raises(UserError, match=r"a_mean\.csv"):
        imported(reading)
