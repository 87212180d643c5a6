"""The jobs that turn stored scores into tables, statistics, figures and the report."""

import subprocess
from contextlib import suppress

from brainalign import __version__
from brainalign.aliases import Settings
from brainalign.layout import PARTIAL, ROOT
from brainalign.study.plan import Node, Plan


def add_gathering(plan: Plan, root: str) -> None:
    """Under the partial root these read what is current now, and so wait for no other job."""
    study, wildcards = plan.study, {"root": root}
    results = [node for nodes in plan.results.values() for node in nodes]
    imports = [*plan.stimuli.values(), *(n for s in plan.subjects.values() for n in s.values())]
    absent = set()
    if root == PARTIAL:
        absent = {node.output for node in [*results, *imports] if not node.is_current()}

    def entry(node: Node) -> Settings:
        return {
            "step": node.job.step,
            "path": node.output,
            "fingerprint": node.job.fingerprint,
            "wildcards": node.wildcards,
            "missing": node.output in absent,
        }

    datasets = {
        name: study["datasets"][name]
        | {
            "imported": entry(stimuli),
            "recordings": {s: entry(n) for s, n in plan.subjects[name].items()},
        }
        for name, stimuli in plan.stimuli.items()
    }
    experiments: list[Settings] = [
        {key: value for key, value in experiment.items() if key != "split"}
        | {"name": name, "jobs": [entry(node) for node in plan.results[name]]}
        for name, experiment in sorted(study["experiments"].items())
    ]
    for experiment in experiments:
        # Rows follow the names, so that the order of a study's keys changes nothing.
        experiment["models"] = sorted(experiment["models"])
        experiment["geometry"] = experiment["geometry"] | {
            "models": sorted(experiment["geometry"]["models"])
        }
        experiment["jobs"].sort(key=lambda job: job["path"])
    shared = {"root": root, "seed": study["seed"]}
    settings = shared | {"datasets": datasets, "experiments": experiments}
    settings["level"] = study["statistics"]["level"]
    upstream = [] if root == PARTIAL else [*results, *imports]
    tables = plan.add("gather_tables", wildcards, settings, {}, upstream)
    inputs = {"gathered": tables.output}
    claims = [{"name": name} | claim for name, claim in study["claims"].items()]
    claims.sort(key=lambda claim: (claim["family"], claim["name"]))
    settings = shared | study["statistics"] | {"claims": claims}
    statistics = plan.add("test_effects", wildcards, settings, inputs, [tables])
    inputs = inputs | {"statistics": statistics.output}
    figures = plan.add(
        "draw_figures", wildcards, shared | study["statistics"], inputs, [tables, statistics]
    )
    inputs = inputs | {"figures": figures.output}
    settings = shared | {"title": study["title"], "statistics": study["statistics"]}
    plan.add("write_report", wildcards, settings, inputs, [tables, statistics, figures])


def code_version() -> str:
    """The release, with the commit where the workflow runs from a checkout."""
    if (ROOT / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "-C", str(ROOT), "describe", "--always", "--dirty"]
            commit = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
            return f"{__version__} (commit {commit.strip()})"
    return __version__
