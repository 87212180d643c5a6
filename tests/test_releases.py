"""The published datasets' readers and downloads, on files built to their documented layouts."""

import hashlib
import os
from pathlib import Path

import numpy as np
import pytest

from brainalign.errors import UserError
from brainalign.layout import ROOT
from brainalign.study.yaml_files import read_yaml
from support import releases, studies
from support.studies import means, run, table


def study_with(dataset, **experiment):
    return {
        "models": {"m": "a/b"},
        "datasets": {"d": dataset},
        "experiments": {"e": {"dataset": "d"} | experiment},
    }


def imported(**dataset):
    return studies.imported(study_with(dataset))


PEREIRA = {"kind": "sentences", "format": "pereira", "subjects": ["P01"]}


@pytest.mark.parametrize(
    ("layout", "count", "folder"),
    [("data", 243, "."), ("examples", 384, "."), ("data", 384, "unpacked")],
)
def test_pereira_layouts(here, layout, count, folder):
    responses = releases.pereira_tar(here, "P01", layout, count)
    stimuli, recording = imported(**PEREIRA, folder=folder, sentence_set=count)
    assert (
        stimuli.text == releases.pereira_text(count)[0]
        and len(set(stimuli.group)) == {243: 72, 384: 96}[count]
    )
    np.testing.assert_allclose(
        recording.responses, np.delete(responses - responses.mean(axis=0), 1, axis=1), atol=1e-6
    )
    assert recording.columns[recording.space.regions[releases.AAL[0]]].tolist() == [
        5,
        6,
        7,
        8,
        9,
        590,
        591,
        592,
        593,
        594,
    ]
    assert np.array_equal(recording.reliability > 0.5, recording.columns % 10 == 0)
    assert recording.space.coordinates is None
    assert (
        len(
            set(
                imported(**PEREIRA, folder=folder, sentence_set=count, group_column="topic")[
                    0
                ].group
            )
        )
        == 24
    )


def test_an_atlas_of_one_region_of_one_voxel(here):
    releases.pereira_tar(here, "P01")
    recording = imported(**PEREIRA, folder=".", atlas_name="lone")[1]
    assert {
        name: recording.columns[own].tolist() for name, own in recording.space.regions.items()
    } == {"Only": [7]}


def test_the_shipped_sentence_study_runs_from_download_to_report(here, tiny):
    study = read_yaml(ROOT / "config/pereira.yaml")
    study["models"] = {"opt-2.7b": tiny("opt"), "bert": tiny("bert"), "esm": tiny("esm")}
    for experiment in study["experiments"].values():
        experiment |= {
            "layers": [0, 1, 3],
            "geometry": experiment["geometry"] | {"permutations": 19, "gw_starts": 2},
        }
    study["experiments"]["default"] |= {
        "position": ["intact"],
        "units": ["layer"],
        "metrics": ["r", "brain_score"],
    }
    for seed, subject in enumerate(["P01", "M02"]):
        releases.pereira_tar(here / "web", subject, seed=seed)
    with releases.serving(here / "web") as address:
        study["datasets"]["pereira"] |= {
            "subjects": ["P01", "M02"],
            "url": address + "/{subject}.tar",
        }
        plan = run(study, "write_report")
    assert len(os.listdir(plan.of_step("download_data")[0].path)) == 4
    assert table("quality", query="measure == 'targets scored'").groupby("experiment")[
        "value"
    ].first().astype(int).tolist() == [70, 7]
    paper = means("experiment == 'paper' and model == 'opt-2.7b'", "metric")
    assert (
        paper["brain_score"] == pytest.approx(paper["r"] / 0.32, rel=1e-4)
        and paper["fisher_log10_p"] < 0
    )
    drawn = {path.stem for path in Path("results/figures/paper").glob("*.pdf")}
    assert drawn >= {
        "conditions",
        "selected_voxels",
        "relative_depth",
        "units",
        "head_maps",
        "head_distributions",
        "cka",
        "gw",
        "protein",
    }
    # A subject put first does not disturb the stimuli, on which every extraction depends.
    study["datasets"]["pereira"]["subjects"] = ["M02", "P01"]
    assert run(study, "import_stimuli").stimuli["pereira"].path == plan.stimuli["pereira"].path


@pytest.mark.parametrize(
    "message",
    ["404", "sent a web page", "unexpected end of data", "does not match", "holds no data_243"],
)
def test_a_failed_download_leaves_nothing(here, message):
    releases.pereira_tar(here / "web", "P01", count=384 if "holds" in message else 243)
    archive, dataset = here / "web/P01.tar", dict(PEREIRA)
    if message == "404":
        archive.unlink()
    elif "page" in message:
        archive.write_text("\n<!DOCTYPE html><html>Too much traffic</html>")
    elif "end" in message:
        archive.write_bytes(archive.read_bytes()[:-900_000])
    elif "match" in message:
        dataset["checksums"] = {"P01.tar": "sha256:" + hashlib.sha256(b"other").hexdigest()}
    with releases.serving(here / "web") as address, pytest.raises(UserError, match=message):
        imported(**dataset, url=address + "/{subject}.tar")
    assert not os.listdir("resources/downloads")


def test_brainscore_assembly(here):
    responses = releases.brainscore_assembly("assy_Pereira2018_language.nc")[:, :4]
    dataset = {"kind": "sentences", "format": "brainscore", "folder": "."}
    stimuli, recording = imported(**dataset, subjects=["018"])
    assert stimuli.text == releases.pereira_text(243)[0] and len(set(stimuli.group)) == 72
    np.testing.assert_allclose(recording.responses, responses - responses.mean(axis=0), atol=1e-6)
    assert recording.space.coordinates[0].tolist() == [-44, 12, -32] and recording.space.regions[
        "RH_IFG"
    ].tolist() == [1, 3]
    with pytest.raises(UserError, match="These did: 018, 215"):
        imported(**dataset, subjects=["199"])


HARRY = {"kind": "narrative", "format": "harry_potter", "folder": "hp", "subjects": ["F"]}


def test_the_shipped_narrative_study_runs_to_its_figures(here, tiny):
    releases.harry_potter_folder("data/harry_potter", "FH")
    study = read_yaml(ROOT / "config/harry_potter.yaml") | {"models": {"electra": tiny("electra")}}
    study["datasets"]["harry_potter"]["subjects"] = ["F", "H"]
    study["experiments"]["punctuation"] |= {
        "context": [4, 10],
        "layers": [0, 3],
        "punctuation": ["original", "padding_all"],
    }
    run(study, "write_report")
    stimuli, recording = studies.imported(study)
    assert [len(story.words) for story in stimuli.stories] == [1303, 1351, 1059, 1463]
    assert [len(run.volumes) for run in recording.runs] == [305, 317, 244, 345]
    assert stimuli.stories[1].onsets[0] == 20 and recording.runs[1].volumes[0] == 20
    assert set(table()["region"]) == {"all", "IFG", "MFG", "all language regions"}
    assert means("metric == 'accuracy'")["electra"] == pytest.approx(0.5, abs=0.04)
    assert {path.stem for path in Path("results/figures/punctuation").iterdir()} >= {
        "context",
        "punctuation",
        "punctuation_by_cell",
        "regions",
    }


def test_missing_harry_potter_files_say_where_to_get_them(here):
    with pytest.raises(UserError, match=r"drive\.google\.com"):
        imported(**HARRY)


def test_a_pickles_code_is_never_run(here):
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    releases.harry_potter_folder("hp")
    np.save("hp/fMRI/HP_subj_roi_inds.npy", np.array({"F": Trap()}))
    with pytest.raises(UserError, match="holds more than arrays"):
        imported(**HARRY)
    assert not Path("ran").exists()


def test_cmu_release(here):
    releases.cmu_file("subject_1.mat")
    dataset = {"kind": "narrative", "format": "harry_potter_cmu", "subjects": ["1"]}
    with releases.serving(here) as address:
        stimuli, smooth = imported(**dataset, url=address + "/subject_{subject}.mat")
    sharp = imported(**dataset, folder="resources", smoothing=0)[1]
    assert (
        len(stimuli.text) == 5176 and smooth.responses.shape == (1351, 47) and smooth.space.is_mni
    )
    assert (
        smooth.space.coordinates[0].tolist() == [81 - 3, -115 + 3, -53 + 6]
        and list(smooth.space.regions) == releases.AAL[:2]
    )
    assert abs(np.corrcoef(sharp.responses[:340, 0], np.arange(340))[0, 1]) < 1e-4
    assert (
        np.corrcoef(smooth.responses[:, :2].T)[0, 1]
        > 0.5
        > np.corrcoef(sharp.responses[:, :2].T)[0, 1]
    )
