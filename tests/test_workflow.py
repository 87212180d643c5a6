"""Snakemake itself: what it schedules, and what is left after a failure."""

import copy
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import yaml

from brainalign.layout import PARTIAL, ROOT
from support.studies import (
    assert_same_scores,
    command,
    planted,
    scheduled,
    sentences,
    snakemake,
    study_of,
    table,
)

GATHERS = {"gather_tables": 1, "test_effects": 1}


def small_study(model):
    rng = np.random.default_rng(0)
    features = rng.standard_normal((40, 3))
    study = study_of(
        sentences(40), planted(rng, features), {"own": features, "tiny": model}, baselines=False
    )
    study["datasets"]["d"]["subjects"] = ["a", "b"]
    return study


@pytest.fixture(scope="module")
def finished_once(tmp_path_factory, tiny):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("finished"))
        shutil.copytree(tiny("gpt2"), "tiny model")
        study = small_study("tiny model")
        snakemake(study, "tables")
    return folder, study


@pytest.fixture
def finished(finished_once, here):
    shutil.copytree(finished_once[0], here, dirs_exist_ok=True)
    return copy.deepcopy(finished_once[1])


def rewrite(path):
    np.save(path, np.load(path) + 1)


CHANGES = {
    "nothing": (lambda s: None, {}),
    "key order and machine": (
        lambda s: s.update(
            models=dict(reversed(s["models"].items())), device="cpu", batch_tokens=99
        ),
        {},
    ),
    "model": (
        lambda s: s["models"].update(new={"source": "tiny model", "untrained": True}),
        {"extract": 1, "score": 2} | GATHERS,
    ),
    "scenario": (
        lambda s: s["experiments"]["e"].update(punctuation=["original", "no_punctuation"]),
        {"extract": 1, "score": 2} | GATHERS,
    ),
    "experiment": (
        lambda s: s["experiments"].update(f=s["experiments"]["e"] | {"folds": 4}),
        {"plan_folds": 1, "score": 4, "ceiling": 1} | GATHERS,
    ),
    "subject": (
        lambda s: s["datasets"]["d"]["subjects"].insert(0, "c"),
        {"import_subject": 1, "score": 2, "ceiling": 1} | GATHERS,
    ),
    "penalty": (
        lambda s: s["experiments"]["e"].update(alphas=[1]),
        {"score": 4, "ceiling": 1} | GATHERS,
    ),
    "pooling": (
        lambda s: s["experiments"]["e"].update(pooling="last_token"),
        {"extract": 1, "score": 2} | GATHERS,
    ),
    "margin": (lambda s: s.update(statistics={"margin": 0.1}), {"test_effects": 1}),
    "response file": (
        lambda s: rewrite("sub-b.npy"),
        {"import_subject": 1, "score": 2, "ceiling": 1} | GATHERS,
    ),
    "feature file": (
        lambda s: rewrite("features-0.npy"),
        {"import_features": 1, "score": 2} | GATHERS,
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_schedules_exactly_what_depends_on_it(finished, change):
    CHANGES[change][0](finished)
    rules, outputs = scheduled(finished)
    assert rules == CHANGES[change][1]
    own = {
        "model": "/new/",
        "scenario": "/no_punctuation/",
        "subject": "/sub-c.",
        "pooling": "/tiny/",
        "response file": "/sub-b.",
    }
    assert all(own.get(change, "") in output for output in outputs if "/scores/" in output)


def test_resources_rerun_nothing_and_a_removed_model_loses_its_rows(finished):
    assert "Nothing to be done" in snakemake(
        finished, "tables", "-n", "--set-threads", "score=2", "--set-resources", "score:mem_mb=9"
    )
    del finished["models"]["tiny"]
    assert scheduled(finished)[0] == GATHERS
    snakemake(finished, "tables")
    assert set(table()["model"]) == {"own"}
    assert "8, of which 8 are done" in snakemake(finished, "grid")


def test_results_copied_without_snakemakes_records_are_still_checked(finished):
    shutil.rmtree(".snakemake")
    assert scheduled(finished)[0] == {}
    finished["experiments"]["e"]["alphas"] = [1]
    assert scheduled(finished)[0] == {"score": 4, "ceiling": 1} | GATHERS


def test_a_failed_extraction_leaves_no_old_score_in_any_table(finished):
    finished["experiments"]["e"]["pooling"] = "cls"
    output = snakemake(finished, "tables", "--keep-going", succeeds=False)
    assert "models.tiny: It has no CLS token" in output and "Traceback" not in output
    assert {path.parts[1] for path in Path("results").glob("**/*.tsv")} == {"outdated"}
    assert set(scheduled(finished, "partial")[0]) == {*GATHERS, "draw_figures", "write_report"}
    snakemake(finished, "partial")
    assert (
        set(table(root=PARTIAL)["model"]) == set(table("leaderboard", PARTIAL)["model"]) == {"own"}
    )
    assert ["/tiny/" in path for path in table("missing", PARTIAL)["path"]] == [True, True]
    assert "This report is partial" in Path(PARTIAL, "report.html").read_text()


def test_a_second_study_sets_the_first_ones_tables_and_the_users_files_aside(finished):
    first = Path("results/tables/scores.tsv").read_text()
    Path("results/figures").mkdir()
    Path("results/figures/mine.png").write_text("drawn by the user")
    finished["experiments"] = {"other": finished["experiments"]["e"] | {"models": ["own"]}}
    output = snakemake(finished, "all")
    (aside,) = Path("results/outdated").iterdir()
    assert str(aside) in output and set(table()["experiment"]) == {"other"}
    assert (aside / "tables/scores.tsv").read_text() == first
    assert (aside / "figures/mine.png").read_text() == "drawn by the user"


def test_touch_leaves_the_tables_in_place_and_hides_no_change(finished):
    before = Path("results/tables/scores.tsv").read_text()
    finished["experiments"]["e"]["alphas"] = [1]
    snakemake(finished, "tables", "--touch")
    assert Path("results/tables/scores.tsv").read_text() == before
    assert scheduled(finished)[0] == {"score": 4, "ceiling": 1} | GATHERS


def test_a_misspelt_key_shows_in_the_terminal(finished):
    output = snakemake(finished | {"modles": {}}, "-n", succeeds=False)
    assert "unknown key 'modles'. Did you mean 'models'?" in output and "Traceback" not in output


def kill_during(step):
    """SIGKILL a run, and all of its jobs, while a job of the step is writing its output."""
    driver = subprocess.Popen(
        command("tables"),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    while not any(Path("results", step).glob("**/.unfinished-*")):
        assert driver.poll() is None
        time.sleep(0.002)
    processes = [psutil.Process(driver.pid), *psutil.Process(driver.pid).children(recursive=True)]
    os.killpg(driver.pid, signal.SIGKILL)
    psutil.wait_procs(processes, timeout=10)


def test_a_killed_run_resumes_to_the_same_table(finished):
    expected = table()
    shutil.rmtree("results")
    for step in ("features", "scores"):
        kill_during(step)
        snakemake(finished, "--unlock")
    snakemake(finished, "tables")
    assert_same_scores(table(), expected)
    assert not list(Path().glob("**/.unfinished-*"))


def test_a_full_disk_is_a_clear_error_and_harms_nothing(finished):
    disk = Path("results/features/d/new")
    disk.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=8k", "tmpfs", disk], capture_output=True
    ).returncode:
        pytest.skip("mounting a small disk takes root")
    before = {path: path.read_bytes() for path in Path("results/scores").glob("**/*.h5")}
    finished["models"]["new"] = "tiny model"
    try:
        output = snakemake(finished, "tables", succeeds=False)
        assert not [path for path in disk.glob("**/*") if path.is_file()]
    finally:
        subprocess.run(["umount", disk], check=True)
    assert "the disk or its quota is full" in output and "Traceback" not in output
    assert all(path.read_bytes() == content for path, content in before.items())
    assert scheduled(finished)[0] == {"extract": 1, "score": 2} | GATHERS


@pytest.mark.parametrize(
    ("name", "split", "scores"),
    [
        ("pereira", None, 78),
        ("harry_potter", None, 208),
        ("harry_potter", ["subject", "layer"], 2368),
    ],
)
def test_paper_studies_dry_run_with_no_data_and_no_network(here, monkeypatch, name, split, scores):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    study = yaml.safe_load((ROOT / f"config/{name}.yaml").read_text())
    for experiment in study["experiments"].values() if split else ():
        experiment["split"] = split
    assert scheduled(study, "all")[0]["score"] == scores
    assert not Path("results").exists() and not Path("resources").exists()


def test_snakemakes_own_report_works(finished):
    snakemake(finished, "all")
    snakemake(finished, "--report", "snakemake.html")
    assert "leaderboard.png" in Path("snakemake.html").read_text()
