"""The one job that every extraction still to be done waits for."""

from brainalign.layout import checked_marker
from brainalign.study.jobs import with_upstream
from brainalign.study.plan import Plan
from brainalign.study.step_settings import ExperimentCheck


class DataCheck:
    """The inputs, params and outputs of the rule `check_data`.

    It writes a marker for each extraction that is still to be done. A finished one keeps its old
    marker, which no rule makes any more. If it depended on the data itself, a new subject would
    make Snakemake run the model again.
    """

    def __init__(self, plan: Plan) -> None:
        markers: set[str] = set()
        self.experiments: dict[str, ExperimentCheck] = {}
        for name, jobs in plan.experiments.items():
            needed = with_upstream(jobs.results)
            if pending := [job for job in needed if job.step == "extract" and not job.is_done]:
                markers |= {checked_marker(job.path) for job in pending}
                self.experiments[name] = experiment_check(plan, name)
        checks = self.experiments.values()
        self.markers = sorted(markers)
        self.stimuli = sorted({check.stimuli for check in checks})
        self.folds = sorted({check.folds for check in checks})
        self.recordings = sorted({path for check in checks for path in check.recordings})
        self.splits = sorted({path for check in checks for path in check.splits})


def experiment_check(plan: Plan, name: str) -> ExperimentCheck:
    """Collect what `check_data` reads of one experiment."""
    experiment, jobs = plan.study.experiments[name], plan.experiments[name]
    # Simulated subjects come from a model's features, and so cannot be checked before it runs.
    simulated = plan.study.datasets[experiment.dataset].simulation()
    panels = [] if simulated else list(jobs.panels.values())
    return ExperimentCheck(
        settings=experiment,
        stimuli=plan.stimuli[experiment.dataset].path,
        folds=jobs.folds.path,
        recordings=[job.path for panel in panels for job in panel.recordings],
        splits=[panel.splits.path for panel in panels],
    )
