"""What the rules ask of the plan. This is the only module that knows Snakemake's objects."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from brainalign import layout
from brainalign.errors import UserError
from brainalign.store import atomic
from brainalign.study.costs import Costs
from brainalign.study.gathering import add_gathering, code_version
from brainalign.study.grid import describe
from brainalign.study.load import load_study
from brainalign.study.plan import Node, Plan

_NO_NEW_NUMBERS = {"grid", "download_data", "download_model"}


class Wiring:
    def __init__(self, workflow: Any) -> None:
        self.workflow = workflow
        default = Path(str(workflow.basedir)) / "config/config.yaml"
        files = workflow.overwrite_configfiles or [default]
        try:
            self.plan = Plan(load_study(files, dict(workflow.config_settings.config or {})))
        except UserError as error:
            sys.exit(f"Error: {error}")
        self.plan.add("grid", {}, {}, {})
        self.costs = Costs(self.plan)

    def shell_prefix(self) -> str:
        """Defines `run_step`. As a param, the interpreter's path would rerun jobs when it moves."""
        methods = self.workflow.deployment_settings.deployment_method
        python = "python -s" if "conda" in map(str, methods) else shlex.quote(sys.executable)
        scripts = shlex.quote(str(layout.ROOT / "workflow/scripts"))
        # -P keeps files in the working folder from shadowing a library.
        prefix = f'run_step() {{ PYTHONPATH={scripts} {python} -P -m brainalign.steps "$@"; }}; '
        return prefix.replace("{", "{{").replace("}", "}}")

    def node(self, step: str, wildcards: Any) -> Node:
        output = layout.OUTPUTS[step].format(**wildcards)
        if output not in self.plan.nodes and step in layout.PRODUCTS:
            add_gathering(self.plan, wildcards["root"])
        if output not in self.plan.nodes:
            sys.exit(f"Error: {output} is not part of this study.")
        return self.plan.nodes[output]

    def inputs(self, step: str) -> Callable[[Any], list[str]]:
        def files(wildcards: Any) -> list[str]:
            node = self.node(step, wildcards)
            # Snakemake compares params only where its .snakemake folder remembers them, so
            # results that were copied without it would pass as current.
            if os.path.exists(node.output) and not node.is_current():
                self.workflow.dag.forcefiles.add(node.output)
            return [*(source.output for source in node.upstream), *node.user_files]

        return files

    def fingerprint(self, step: str) -> Callable[[Any], str]:
        return lambda wildcards: self.node(step, wildcards).job.fingerprint

    def threads(self, step: str) -> Callable[[Any], int]:
        return lambda wildcards: self.costs.threads(self.node(step, wildcards))

    def resources(self, step: str) -> dict[str, Callable[..., int]]:
        # Taking `input` makes Snakemake ask only once the inputs exist, when sizes are known.
        def mem_mb(wildcards: Any, input: Any, attempt: int) -> int:
            return self.costs.of(self.node(step, wildcards)).megabytes(attempt)

        def runtime(wildcards: Any, input: Any, attempt: int) -> int:
            return self.costs.of(self.node(step, wildcards)).minutes(attempt)

        return {"mem_mb": mem_mb, "runtime": runtime}

    def downloads(self) -> list[str]:
        return [node.output for node in self.plan.of_step("download_data", "download_model")]

    def start(self) -> None:
        """Write down each scheduled job's settings, and set aside what this run outdates."""
        scheduled = [
            self.node(job.rule.name, job.wildcards)
            for job in self.workflow.dag.needrun_jobs()
            if job.rule.name in layout.OUTPUTS
        ]
        if {node.job.step for node in scheduled} - _NO_NEW_NUMBERS and not self.workflow.touch:
            self._set_aside({node.output for node in scheduled})
        for node in scheduled:
            job = node.job
            if job.step == "grid":
                job = replace(job, settings={"text": describe(self.plan)})
            elif job.step == "write_report":
                job = replace(job, machine={"version": code_version()})
            log = layout.log_pattern(job.step).format(**node.wildcards)
            with atomic(layout.spec_path(log)) as scratch:
                scratch.write_text(json.dumps(vars(job), indent=1), encoding="utf-8")

    def _set_aside(self, scheduled: set[str]) -> None:
        """If this run fails, no table, figure or report may go on showing the old numbers.

        They may be another study's, or hold the user's own files, so they are moved and kept.
        """
        outdated: list[Path] = []
        for root in (layout.COMPLETE, layout.PARTIAL):
            stale = False
            for step in layout.PRODUCTS:
                record = layout.OUTPUTS[step].format(root=root)
                stale |= record in scheduled or (
                    os.path.exists(record) and not self.node(step, {"root": root}).is_current()
                )
                outdated += map(Path, [record, *layout.products(step, root)] * stale)
        aside = Path(layout.OUTDATED, f"{datetime.now():%Y-%m-%dT%H-%M-%S.%f}")
        for path in filter(Path.exists, outdated):
            kept = aside / path.relative_to(layout.COMPLETE)
            kept.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, kept)
        if aside.exists():
            print(f"The outdated tables, figures or report are now in {aside}.", file=sys.stderr)
