"""Collect all scores into tables, and into one file for the later steps."""

from brainalign import store
from brainalign.job import Job
from brainalign.results import quality
from brainalign.results.score_rows import HEAD_COLUMNS, SCORE_COLUMNS
from brainalign.results.tsv import table_file, write_table
from brainalign.stats import ceiling_table as ceilings
from brainalign.stats.bootstrap import Bootstrap
from brainalign.stats.score_tables import Collector

_MODEL_COLUMNS = (
    "model",
    "class",
    "architecture",
    "source",
    "revision",
    "depth",
    "width",
    "heads",
    "parameters",
)
_MISSING_COLUMNS = ("experiment", "step", "path")


def run(job: Job) -> None:
    settings, tables = job.settings, f"{job.settings['root']}/tables"
    with (
        table_file(f"{tables}/scores.tsv", SCORE_COLUMNS) as scores,
        table_file(f"{tables}/heads.tsv", HEAD_COLUMNS) as heads,
    ):
        collector = Collector(
            scores, heads, Bootstrap(level=settings["level"], seed=settings["seed"])
        )
        for name, dataset in sorted(settings["datasets"].items()):
            collector.dataset(name, dataset)
        experiments = [
            collector.experiment(
                experiment | {"simulated": settings["datasets"][experiment["dataset"]]["simulated"]}
            )
            for experiment in settings["experiments"]
        ]
    models = {
        name: {"model": name} | model
        for results in experiments
        for name, model in results.models.items()
    }
    meta = {
        "datasets": settings["datasets"],
        "models": [models[name] for name in sorted(models)],
        "quality": collector.quality.rows(),
        "checksums": collector.checksums,
        "missing": [
            {"experiment": e["name"]} | job
            for e in settings["experiments"]
            for job in e["jobs"]
            if job["missing"]
        ],
    }
    write_table(
        f"{tables}/ceilings.tsv",
        ceilings.COLUMNS,
        [row for results in experiments for row in results.ceilings],
    )
    write_table(f"{tables}/models.tsv", _MODEL_COLUMNS, meta["models"])
    write_table(f"{tables}/quality.tsv", quality.COLUMNS, meta["quality"])
    write_table(f"{tables}/missing.tsv", _MISSING_COLUMNS, meta["missing"])
    with store.creating(job.output, job.fingerprint, meta) as file:
        meta["experiments"] = [
            results.save(file, index) for index, results in enumerate(experiments)
        ]
