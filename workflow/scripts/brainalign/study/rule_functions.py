"""The functions that give each rule its inputs, params and resources, from the plan."""

import os
import re
import shlex
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from snakemake.io import ancient

from brainalign.errors import UserError, about
from brainalign.layout import COMPLETE, OUTPUTS, PARTIAL, SCRIPTS, SUMMARIES, checked_marker
from brainalign.store import Provenance, as_json
from brainalign.study.costs import Costs
from brainalign.study.jobs import DOWNLOAD_STEPS, Job, with_upstream
from brainalign.study.plan import Plan
from brainalign.study.snakemake_state import SnakemakeState
from brainalign.study.study import parse_study
from brainalign.study.summary_jobs import summary_jobs
from brainalign.study.yaml_files import as_typed, merged, read_yaml

# Snakemake would take these in a path for a wildcard or a path variable. It has no escape for them.
_PLACEHOLDER = re.compile(r"\{.*\}|<.*>")


def plan_study(config: dict[str, Any], state: SnakemakeState, default_file: str) -> Plan:
    """Check the study in Snakemake's `config`, and plan its jobs. A mistake ends the run.

    Only where no config file is given, the study is `default_file` with `--config` laid over it.
    """
    files = state.config_files
    try:
        if state.moves_paths:
            raise UserError(
                "As a module, brainalign takes no `prefix`. Use another working folder."
            )
        if files or state.is_module:
            raw = as_typed(config, files)
        else:
            files, raw = [default_file], merged([read_yaml(default_file), config])
        with about(", ".join(files)):
            study = parse_study(raw)
        return Plan(study)
    except UserError as error:
        sys.exit(f"Error: {error}")


def untracked(text: str) -> Callable[[Any, Any], str]:
    """Give a param that says how a job is run, and so must rerun nothing when it changes.

    Snakemake does not compare a param that takes `input` with its earlier value.
    """
    return lambda wildcards, input: text


def launch_command(state: SnakemakeState, provenance: Provenance | None = None) -> str:
    """Return the start of a shell command that runs a script from workflow/scripts/."""
    python = "python -s" if state.uses_conda else shlex.quote(sys.executable)
    # -P keeps files in the working folder from shadowing a library.
    launcher = f"PYTHONPATH={shlex.quote(str(SCRIPTS))} {python} -P -m brainalign.launcher"
    # The arguments go through a pipe, as a large study has more than a command line can hold.
    function = f"""launch() {{ printf '%s\\0' "$@" | {launcher}; }}"""
    return f"{function}; launch {shlex.quote(as_json(provenance or Provenance()))}"


def gpu_resources(state: SnakemakeState) -> dict[str, int | str]:
    """Return the resources of a rule that can use a GPU.

    They are set in the rule, since `--set-resources` would replace all of a profile's.
    """
    if state.gpu_partition == "none":
        return {"gpu": 0}
    return {"gpu": 1, **({"slurm_partition": state.gpu_partition} if state.gpu_partition else {})}


class StepJobs:
    """The jobs of one rule. Most methods return a function of the rule's wildcards."""

    def __init__(self, step: str, jobs: Iterable[Job], costs: Costs, state: SnakemakeState) -> None:
        self.costs, self.state = costs, state
        self.pattern, self.by_path = OUTPUTS[step], {job.path: job for job in jobs}
        if step in SUMMARIES:  # A rule with fixed outputs can have no wildcard for the key.
            self.key = next(iter(self.by_path.values())).provenance.key
            self.pattern = self.pattern.replace("{key}", self.key)

    def job(self, wildcards: Any) -> Job:
        """Find the job that has these wildcards."""
        if (path := self.pattern.format(**wildcards)) not in self.by_path:
            sys.exit(
                f"Error: {path} is no result of this study. If the study, its files or the code "
                "changed during the run, start it again."
            )
        return self.by_path[path]

    def input(self, name: str) -> Callable[[Any], list[str]]:
        """Give the results of the jobs upstream that the rule reads under this name."""

        def paths(wildcards: Any) -> list[str]:
            job = self.job(wildcards)
            return [_as_input(source, job) for source in job.inputs[name]]

        return paths

    def checked(self, wildcards: Any) -> str:
        """Give the marker that an extraction waits for; see `DataCheck`."""
        job = self.job(wildcards)
        return ancient(checked_marker(job.path)) if job.is_done else checked_marker(job.path)

    def user_files(self, wildcards: Any) -> list[str]:
        """List the user's files that a job reads. The key covers them, so they are `ancient`."""
        paths = self.job(wildcards).provenance.files
        return [ancient(path) for path in paths if not _PLACEHOLDER.search(path)]

    def setting(self, name: str) -> Callable[[Any], str]:
        """Give one field of the step's settings, as JSON."""
        return lambda wildcards: as_json(
            self.job(wildcards).settings.model_dump(mode="json", by_alias=True, include={name})[
                name
            ]
        )

    def launch(self, wildcards: Any, input: Any) -> str:
        """Start the job's command, with the files and code that it must find unchanged.

        Like an `untracked` param, this reruns nothing when the interpreter moves, or when a shared
        job passes from one experiment to another.
        """
        return launch_command(self.state, self.job(wildcards).provenance)

    def threads(self, wildcards: Any) -> int:
        """Choose the job's threads."""
        return self.costs.threads(self.job(wildcards))

    # Taking `input` makes Snakemake ask only once the inputs exist, when their sizes are known.
    def mem_mb(self, wildcards: Any, input: Any, attempt: int) -> int:
        """Estimate the job's memory."""
        return self.costs.of(self.job(wildcards)).megabytes(attempt)

    def runtime(self, wildcards: Any, input: Any, attempt: int) -> int:
        """Estimate the job's minutes."""
        return self.costs.of(self.job(wildcards)).minutes(attempt)


def _as_input(source: Job, job: Job) -> str:
    if job.wildcards.get("root") == PARTIAL and source.step not in SUMMARIES:
        # Under its absolute path a result matches no rule, so `partial` can never start a job.
        absolute = os.path.abspath(source.path)
        return f"results/../{source.path}" if _PLACEHOLDER.search(absolute) else absolute
    # The key covers the input, so its time must not rerun a costly job. It is marked only where
    # that would happen, because `ancient` also keeps --forcerun from reaching the jobs downstream.
    if job.step not in SUMMARIES and _modified(source.path) > _modified(job.path) > 0:
        return ancient(source.path)
    return source.path


def _modified(path: str) -> float:
    """As Snakemake has it, or 0 for a file that is missing."""
    stamp = Path(path, ".snakemake_timestamp")
    try:
        return os.path.getmtime(stamp if stamp.exists() else path)
    except FileNotFoundError:
        return 0


def jobs_by_step(plan: Plan, state: SnakemakeState) -> SimpleNamespace:
    """Return the study's jobs, with a `StepJobs` under the name of each rule."""
    summaries, costs = summary_jobs(plan), Costs(plan)
    jobs = [*with_upstream(summaries[COMPLETE].values()), *summaries[PARTIAL].values()]
    steps = {step: [job for job in jobs if job.step == step] for step in OUTPUTS}
    return SimpleNamespace(**{step: StepJobs(step, steps[step], costs, state) for step in OUTPUTS})


def all_downloads(plan: Plan) -> list[str]:
    """List everything that the study fetches."""
    return [job.path for job in with_upstream(plan.results()) if job.step in DOWNLOAD_STEPS]
