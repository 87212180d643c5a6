"""What changes a result's key, what does not, and that a result always matches its key."""

import copy
import json
import os
import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from brainalign import launcher
from brainalign.cli import clean
from brainalign.errors import UserError
from brainalign.features import hub
from brainalign.layout import PARTIAL, SCRIPTS
from brainalign.study import code_digests, file_digests
from brainalign.study.metrics import METRICS
from in_process import LocalRun
from support import releases
from support.studies import means, run, sentences, study_of, table


@pytest.fixture
def study(here):
    rng = np.random.default_rng(0)
    features = rng.standard_normal((40, 1))
    responses = {"a": features + 0.3 * rng.standard_normal((40, 4)), "b": rng.random((40, 4))}
    dataset = sentences(40, rating=rng.random(40)) | {"column_names": ["lang", "w", "x", "y"]}
    return study_of(dataset, responses, {"m": features}, baselines=False)


def paths(study):
    return {job.path: job.step for job in LocalRun(study).jobs if "root" not in job.wildcards}


def steps_changed(before, study):
    return {step for path, step in paths(study).items() if path not in before}


@pytest.fixture
def scripts(here, monkeypatch):
    """A copy of the code, which the keys are taken from and the scripts are run from."""
    folder = shutil.copytree(
        SCRIPTS, here / "scripts", ignore=shutil.ignore_patterns("__pycache__")
    )
    for module in (code_digests, launcher):
        monkeypatch.setattr(module, "SCRIPTS", folder)
    return folder


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_spelling_a_study_otherwise_changes_no_key(study):
    before = paths(study)
    study["experiments"]["e"] |= {"pooling": "mean", "position": "intact", "top_share": 1}
    study["experiments"]["e"]["alphas"] = [f"1e{power}" for power in range(7, -3, -1)]
    study["datasets"]["d"] |= {"subjects": ["b", "a"], "credit": "Simulated."}
    assert paths(study | {"device": "cpu", "batch_tokens": 64}) == before


def test_a_metrics_line_of_the_table_is_in_the_key_of_its_scores(study, monkeypatch):
    before = paths(study)
    monkeypatch.setitem(METRICS, "accuracy", replace(METRICS["accuracy"], raw="r"))
    assert paths(study) == before
    monkeypatch.setitem(METRICS, "r_partial", replace(METRICS["r_partial"], raw=""))
    assert steps_changed(before, study) == {"score"}


ALL_AFTER_IMPORT = {"import_subject", "split_rows", "score", "ceiling"}
EDITS = {
    "a docstring": ("encoding/ridge.py", '"""Ridge regression', '# Note.\n"""Reworded', set()),
    "the solver": ("encoding/ridge.py", "_CLOSE = ", "_CLOSE = 2 * ", {"score", "ceiling"}),
    "the heads": ("features/heads.py", "_OFFSETS = ", "_OFFSETS = 2 * ", {"extract", "score"}),
    "a figure": ("figures/style.py", "_MARKERS = ", "_MARKERS = 2 * ", set()),
    "an unused metric": ("encoding/metrics/accuracy.py", "= True", "= False", set()),
    "an unused format": ("data/readers/bids.py", "= 0.25", "= 0.5", set()),
    "an unused type of file": ("data/readers/nifti.py", "_MNI_CODE = 4", "_MNI_CODE = 3", set()),
    "a used reader": ("data/repeats.py", "% 2", "% 3", ALL_AFTER_IMPORT),
    "a message": ("data/readers/tables.py", "has a header but no rows.", "is {0} empty.", set()),
    "part of a message": ("data/recording_checks.py", "it looks transposed", "it is turned", set()),
    "a key's description": ("data/readers/responses.py", "Each run's length", "Run lengths", set()),
    "a limit": ("limits.py", "20_000", "30_000", set()),
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_reaches_only_the_jobs_that_run_the_code(study, scripts, name):
    study["models"]["text"] = {"source": "a/b", "depth": 2}
    before, (file, old, new, expected) = paths(study), EDITS[name]
    edit(scripts / "brainalign" / file, old, new)
    assert steps_changed(before, study) == expected


def test_a_readme_in_a_models_folder_changes_no_key_but_its_tokenizer_does(study, tiny):
    study["models"]["text"] = str(shutil.copytree(tiny("gpt2"), "model"))
    before = paths(study)
    for name in (
        "README.md",
        "README.txt",
        "LICENSE",
        ".gitattributes",
        "optimizer.pt",
        "loss.png",
    ):
        Path("model", name).write_text("Added later.")
    assert steps_changed(before, study) == set()
    Path("model/merges.txt").write_text("a b")
    assert steps_changed(before, study) == {"extract", "score"}


def test_large_files_of_equal_size_and_time_that_swap_names_swap_scores(here, monkeypatch):
    monkeypatch.setattr(file_digests, "_FRESH_SECONDS", 0)
    rng = np.random.default_rng(0)
    features = rng.standard_normal((40, 1))
    responses = {"a": features + 0.3 * rng.standard_normal((40, 4000)), "b": rng.random((40, 4000))}
    study = study_of(sentences(40), responses, {"m": features}, baselines=False, ceiling="none")
    for subject in "ab":
        os.utime(f"sub-{subject}.npy", (1e9, 1e9))
    assert os.path.getsize("sub-a.npy") == os.path.getsize("sub-b.npy") > 1e6
    run(study)
    before = means("metric == 'r'", "subject")
    for old, new in (("sub-a.npy", "held"), ("sub-b.npy", "sub-a.npy"), ("held", "sub-b.npy")):
        os.rename(old, new)
    run(study)
    assert before["a"] > 0.9 and means("metric == 'r'", "subject").tolist() == before[::-1].tolist()


def rewrite_with_the_same_times(path, content):
    status = os.stat(path)
    time.sleep(0.02)  # File times move in ticks of a few milliseconds.
    Path(path).write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=10)
@given(st.integers(0, 199_999), st.integers(1, 255))
def test_a_remembered_digest_follows_any_change_of_content(here, monkeypatch, place, value):
    monkeypatch.setattr(file_digests, "_FRESH_SECONDS", 0)
    Path("large").write_bytes(content := bytearray(200_000))
    before = file_digests.file_digest("large")
    content[place] = value
    rewrite_with_the_same_times("large", content)
    assert file_digests.file_digest("large") != before


@pytest.mark.parametrize("what", ["input", "code"])
@pytest.mark.parametrize("restored", ["after the job", "during the job"])
def test_an_edit_during_a_run_stores_nothing(study, scripts, monkeypatch, what, restored):
    plan = run(study, "import_stimuli")
    (job,) = plan.of_step("import_features")
    path = Path("features-0.npy") if what == "input" else scripts / "import_features.py"
    original = path.read_bytes()
    edited = original[:-8] + bytes(8) if what == "input" else original + b"\nCHANGED = 1\n"
    if restored == "after the job":
        rewrite_with_the_same_times(path, edited)
    else:
        real = np.load

        def load_while_edited(*arguments, **options):
            rewrite_with_the_same_times(path, edited)
            values = np.array(real(*arguments, **options))
            rewrite_with_the_same_times(path, original)
            return values

        monkeypatch.setattr(np, "load", load_while_edited)
    with pytest.raises(UserError, match="changed during the run, so nothing was stored"):
        plan.run(job)
    assert not job.is_done
    monkeypatch.setattr(np, "load", real) if restored == "during the job" else None
    path.write_bytes(original)
    run(study)
    assert means("metric == 'r'", "subject")["a"] > 0.9


def test_undoing_a_typo_costs_nothing(study):
    study["experiments"]["e"]["confounds"] = ["rating"]
    run(study)
    for typo in ({"confounds": ["ratnig"]}, {"regions": ["lnag"]}):
        mistaken = copy.deepcopy(study)
        mistaken["experiments"]["e"] |= typo
        with pytest.raises(UserError, match="Did you mean"):
            run(mistaken)
        assert list(LocalRun(study).pending("gather_tables")) == []


def download_again(study, step):
    plan = LocalRun(study)
    for job in plan.of_step(step):
        plan.run(job)


def test_a_download_of_changed_data_makes_its_results_stale(study, here):
    with releases.serving(here) as address:
        study["datasets"]["d"]["responses"] = address + "/sub-{subject}.npy"
        first = run(study)
        download_again(study, "download_data")
        assert list(LocalRun(study).pending("gather_tables")) == []
        shutil.copy("sub-b.npy", "sub-a.npy")
        download_again(study, "download_data")
    run(study, root=PARTIAL)
    assert set(table(root=PARTIAL)["subject"]) == {"b"} and len(table("missing", PARTIAL)) == 2
    run(study)
    assert means("metric == 'r'", "subject").nunique() == 1
    assert all(job.is_done for job in first.results())
    # Without the download to compare with, the newest results count.
    shutil.rmtree("resources/downloads")
    assert {job.step for job in LocalRun(study).pending("gather_tables")} == {"download_data"}


def test_a_new_revision_of_a_model_makes_its_results_stale(study, tiny, monkeypatch):
    study["models"] = {"text": "a/b"}
    for revision, family in (("first", "gpt2"), ("second", "bert")):
        folder = Path(shutil.copytree(tiny(family), revision))
        monkeypatch.setattr(hub, "fetch_model", lambda *_, folder=folder: folder)
        download_again(study, "download_model")
        run(study, root=PARTIAL)
        assert table(root=PARTIAL).empty
        run(study)
        assert table("models")[["revision", "architecture"]].values.tolist() == [[revision, family]]
    assert list(LocalRun(study).pending("gather_tables")) == []


def test_clean_deletes_only_what_no_study_needs_and_only_when_asked(study, here, capsys):
    studies = {}
    for name, alpha in (("abandoned", 1), ("other", 2), ("unnamed but on show", 3)):
        studies[name] = copy.deepcopy(study)
        studies[name]["experiments"]["e"]["alphas"] = [alpha]
        Path(f"{name}.yaml").write_text(json.dumps(studies[name]))
        run(studies[name])
    abandoned = {job.path for job in LocalRun(studies["abandoned"]).results()}
    mine = Path(min(abandoned)).with_name("mine.h5")
    mine.write_text("The user's own file.")
    before = set(map(str, Path().glob("res*/**/*")))
    capsys.readouterr()
    clean([Path("other.yaml")], here, delete=False)
    *listed, total = capsys.readouterr().out.splitlines()
    assert {line.split()[2] for line in listed} == abandoned and "3 results of 0." in total
    assert set(map(str, Path().glob("res*/**/*"))) == before
    Path(".snakemake/locks").mkdir(parents=True)
    Path(".snakemake/locks/0.input.lock").touch()
    with pytest.raises(UserError, match="Snakemake is running"):
        clean([Path("other.yaml")], here, delete=True)
    shutil.rmtree(".snakemake")
    clean([Path("other.yaml")], here, delete=True)
    assert before - set(map(str, Path().glob("res*/**/*"))) == abandoned
