"""Snakemake's own options do what its manual says.

These tests also hold every attribute that study/snakemake_state.py reads to its meaning.
"""

import re
import shutil
import subprocess
import textwrap
from pathlib import Path

import numpy as np
import pytest

from brainalign.layout import OUTPUTS, ROOT, SCRIPTS, SNAKEFILE
from brainalign.study.yaml_files import read_yaml
from in_process import LocalRun
from support.studies import (
    SNAKEMAKE,
    SUMMARY_JOBS,
    assert_same_scores,
    scheduled,
    snakemake,
    table,
)


def test_the_dag_shows_every_job_and_writes_nothing(finished):
    shutil.rmtree("results")
    graph = snakemake(finished, "--dag", "dot")
    nodes = re.findall(r'label = "(\w+)', graph)
    assert nodes.count("score") == 4 and {"extract", "check_data", "write_report"} < set(nodes)
    assert not Path("results").exists()


def test_touch_leaves_the_tables_in_place_and_hides_no_change(finished):
    before = Path("results/tables/scores.tsv").read_text()
    snakemake(finished, "tables", "--touch", "--forceall")
    assert scheduled(finished)[0] == {}
    finished["experiments"]["e"]["alphas"] = [1]
    snakemake(finished, "tables", "--touch")
    assert Path("results/tables/scores.tsv").read_text() == before
    assert scheduled(finished)[0] == {"score": 4, "ceiling": 1} | SUMMARY_JOBS


def test_a_changed_setting_is_listed_and_is_run_with_no_hooks_and_no_triggers(finished):
    def listed(kind):
        lines = snakemake(finished, "tables", "--list-changes", kind).splitlines()
        return {line for line in lines if line.startswith("results/")}

    assert listed("input") == listed("code") == set()
    # For `params`, Snakemake 9.27 lists one output of every finished job of any workflow.
    always = listed("params")
    finished["statistics"] = {"margin": 0.125}
    added = listed("params") - always
    assert "results/tables/claims.tsv" in added
    assert not any("scores" in path for path in added)
    snakemake(finished, "tables", "--no-hooks", "--rerun-triggers", "mtime")
    assert set(table("claims")["margin"].dropna()) == {0.125}
    (aside,) = Path("results/outdated").iterdir()
    assert (aside / "tables/claims.tsv").exists() and not (aside / "tables/scores.tsv").exists()


def test_rerun_triggers_decide_whether_another_environment_reruns(finished):
    """The environments are not created in a dry run, so none has to be installed."""
    if not shutil.which("conda"):
        pytest.skip("conda is not installed")
    assert "Software environment definition has changed" in snakemake(
        finished, "tables", "-n", "--sdm", "conda"
    )
    arguments = "--rerun-triggers", "mtime", "params", "--sdm", "conda"
    assert "Nothing to be done" in snakemake(finished, "tables", "-n", *arguments)


def test_forcerun_reaches_the_jobs_downstream_and_keeps_the_users_files(finished):
    forced = scheduled(finished, "tables", "--forcerun", "extract")[0]
    assert forced == {"extract": 1, "score": 2} | SUMMARY_JOBS
    Path("results/folds/mine.txt").write_text("The user's own file.")
    snakemake(finished, "tables", "--forcerun", "gather_tables")
    assert len(list(Path("results/outdated").glob("*/folds/mine.txt"))) == 1


def test_config_is_laid_over_the_study(finished):
    penalty = "experiments={e: {alphas: [1]}}"
    assert (
        scheduled(finished, "tables", "--config", penalty)[0]
        == {"score": 4, "ceiling": 1} | SUMMARY_JOBS
    )
    assert "unknown key 'sed'" in snakemake(finished, "-n", "--config", "sed=1", succeeds=False)


def plain_snakemake(*arguments):
    done = subprocess.run([SNAKEMAKE, "-c2", *arguments], capture_output=True, text=True)
    return done.stdout + done.stderr


def test_without_a_config_file_config_is_laid_over_the_demo(here):
    output = plain_snakemake(
        "grid", "-s", SNAKEFILE, "--config", "datasets={story: {subjects: [01]}}"
    )
    assert "subjects     01\n" in output and "subjects     a, b, c\n" in output


MODULE = f"""
configfile: "lab.yaml"

module brain:
    snakefile: {SNAKEFILE!r}
    config: config["alignment"]
    PREFIX

use rule * from brain as brain_*
"""


def test_as_a_module_it_takes_the_config_that_it_is_given(finished):
    expected, study = table(query="model == 'own' and subject == 'a'"), Path("study.yaml")
    shutil.copy("sub-a.npy", "sub-010.npy")
    finished["datasets"]["d"]["subjects"], finished["experiments"]["e"]["models"] = ["ID"], ["own"]
    snakemake(finished, "--version")
    text = textwrap.indent(study.read_text().replace("ID", "010"), "  ")
    Path("lab.yaml").write_text(f"unrelated: 1\nalignment:\n{text}")
    Path("Snakefile").write_text(MODULE.replace("PREFIX", ""))
    output = plain_snakemake("brain_tables")
    assert "(100%) done" in output, output
    assert_same_scores(table(), expected.assign(subject="010"))
    Path("Snakefile").write_text(MODULE.replace("PREFIX", 'prefix: "brain"'))
    assert "takes no `prefix`" in plain_snakemake("brain_tables", "-n")


@pytest.mark.parametrize(
    ("partition", "expected"), [("gpu", {"gpu=1", "slurm_partition=gpu"}), ("none", {"gpu=0"})]
)
def test_set_resources_changes_one_resource_and_keeps_the_rest(finished, partition, expected):
    profile = Path(shutil.copytree(ROOT / "profiles/slurm", "site"), "config.yaml")
    profile.write_text(profile.read_text().replace("partition: gpu", f"partition: {partition}"))
    arguments = "--profile", "site", "--set-resources", "extract:mem_mb=64000"
    output = snakemake(finished, "tables", "-n", "--forceall", *arguments)
    resources = {
        rule: set(listed.split(", "))
        for rule, listed in re.findall(r"rule (\w+):\n(?: .*\n)*? +resources: (.*)", output)
    }
    assert "mem_mb=64000" in resources["extract"] - resources["score"]
    for rule, listed in resources.items():
        asked = {entry for entry in listed if entry.startswith(("gpu=", "slurm_partition="))}
        assert asked == (expected if rule in ("extract", "score") else set())


def test_only_one_module_reads_snakemakes_undocumented_attributes():
    rules = [ROOT / "Snakefile", *ROOT.glob("rules/*.smk")]
    used = {name for path in rules for name in re.findall(r"\bworkflow\.(\w+)", path.read_text())}
    assert used <= {"basedir", "current_basedir", "rst"}
    readers = [
        path.name
        for path in SCRIPTS.glob("**/*.py")
        if re.search(r"\bworkflow\.[a-z]", path.read_text())
    ]
    assert readers == ["snakemake_state.py"]


def test_each_rule_declares_exactly_its_jobs_inputs_and_settings(here):
    rules = "\n".join(path.read_text() for path in ROOT.glob("rules/*.smk"))
    plans = [LocalRun(read_yaml(ROOT / f"config/{name}.yaml")) for name in ("config", "alice")]
    np.save("array.npy", np.ones((2, 2)))
    plans.append(
        LocalRun(
            read_yaml(ROOT / "config/alice.yaml")
            | {"models": {name: {"features": "array.npy"} for name in ("distilgpt2", "distilbert")}}
        )
    )
    controlled = read_yaml(ROOT / "config/alice.yaml")
    controlled["models"]["frequency"] = {"frequency": "en"}
    controlled["experiments"]["position"] |= {
        "controls": "frequency",
        "metrics": "r_gain",
        "keep": "weights",
    }
    plans.append(LocalRun(controlled))
    jobs = {job.step: job for plan in plans for job in plan.jobs}
    assert set(jobs) == set(OUTPUTS)
    for step, job in jobs.items():
        inputs, params = (
            set(re.findall(rf'(\w+)=jobs\.{step}\.{kind}\("\1"\)', rules))
            for kind in ("input", "setting")
        )
        assert (inputs, params) == (set(job.inputs), set(type(job.settings).model_fields))
