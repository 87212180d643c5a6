"""The overview that `snakemake grid` prints."""

from collections import Counter
from collections.abc import Sequence

from brainalign.contexts import context_label
from brainalign.errors import listing
from brainalign.study.costs import Costs
from brainalign.study.experiments import Experiment, NarrativeExperiment
from brainalign.study.extraction_costs import TYPICAL_DEPTH
from brainalign.study.jobs import DOWNLOAD_STEPS, Job, with_upstream
from brainalign.study.models import Surprisal, TextModel
from brainalign.study.plan import Plan

_WORTH_A_STRIDE = 10


def describe(plan: Plan) -> str:
    """Describe each experiment's axes, jobs and estimated cost, and then the whole study's."""
    costs, lines = Costs(plan), [""]
    for name, experiment in plan.study.experiments.items():
        lines += [f"experiment {name}, on dataset {experiment.dataset}", *_axes(plan, experiment)]
        lines += [*_work(with_upstream(plan.experiments[name].results), costs), ""]
    lines += ["whole study, with shared jobs counted once"]
    lines += [*_work(with_upstream(plan.results()), costs), ""]
    lines += ["Estimates are rough, and leave out downloads."]
    for name, recordings in plan.recordings.items():
        if (size := costs.recording(next(iter(recordings.values())))).guessed:
            lines += [
                f"Until {name} is imported, they assume that it has {size.targets:,} targets."
            ]
    return "\n".join([*lines, *stride_advice(plan), ""])


def stride_advice(plan: Plan) -> list[str]:
    """Say where a stride would make extractions that are still to run over ten times faster."""
    costs, advice = Costs(plan), []
    for name, experiment in plan.study.experiments.items():
        if not isinstance(experiment, NarrativeExperiment):
            continue
        savings = {}
        for job in with_upstream(plan.experiments[name].results):
            if job.step == "extract" and not job.is_done:
                size = costs.extraction(job)
                stride = max(int(size.longest_context()) // 2, 1)
                if (saving := size.tokens() / size.tokens(stride)) > _WORTH_A_STRIDE:
                    savings[stride] = saving
        if savings:
            stride = min(savings)
            advice.append(
                f"Experiment {name}: with `stride: {stride}`, decoders would be about "
                f"{savings[stride]:,.0f} times faster, and each word would still have at least "
                "half of its context."
                + " Contexts shorter than the stride need an experiment of their own."
                * (min(experiment.context) < stride)
            )
    return advice


def _work(jobs: list[Job], costs: Costs) -> list[str]:
    steps, left = Counter(job.step for job in jobs), [job for job in jobs if not job.is_done]
    hours = sum(costs.of(job).seconds for job in left if job.step not in DOWNLOAD_STEPS) / 3600
    disk = sum(costs.of(job).disk for job in jobs) / 1e9
    kept = sum(map(costs.kept_bytes, jobs)) / 1e9
    return [
        f"  jobs         {len(jobs):,}, of which {len(jobs) - len(left):,} are done",
        f"               ({', '.join(f'{count:,} {step}' for step, count in steps.items())})",
        f"  estimate     {disk:,.2f} GB of disk; {hours:,.2f} CPU core-hours still to run",
        *[f"               ({kept:,.3f} GB of that disk is for `keep`)"] * bool(kept),
    ]


def _axes(plan: Plan, experiment: Experiment) -> list[str]:
    subjects = plan.study.datasets[experiment.dataset].subjects
    contexts = experiment.context if isinstance(experiment, NarrativeExperiment) else []
    cells, unknown = 0, set()
    for condition in plan.conditions(experiment):
        depth = plan.models.model_size(condition.model).depth
        if depth is None and experiment.layers == "all":
            unknown.add(condition.model)
        layers = (TYPICAL_DEPTH if depth is None else depth) + 1
        if experiment.layers != "all" and depth != 0:
            layers = len(experiment.layers)
        reads_text = isinstance(plan.study.models[condition.model], TextModel | Surprisal)
        cells += layers * (len(contexts) if contexts and reads_text else 1) * len(subjects)
    axes: dict[str, Sequence[object]] = {
        "models": experiment.models,
        "subjects": subjects,
        "layers": ["all"] if experiment.layers == "all" else experiment.layers,
        "position": experiment.position,
        "punctuation": experiment.punctuation,
        **({"context": [*map(context_label, contexts)]} if contexts else {}),
        "units": experiment.units,
        **({"controls": ["confounds", *experiment.controls]} if experiment.fits_controls() else {}),
        "metrics": experiment.metrics,
        **({"keep": experiment.keep} if experiment.keep else {}),
        "split": experiment.split,
    }
    guess = f", taking a depth of {TYPICAL_DEPTH} for {listing(sorted(unknown))}" * bool(unknown)
    lines = [f"  {key:<13}{listing(values, 30)}" for key, values in axes.items()]
    return [*lines, f"  cells        {cells:,}{guess}"]
