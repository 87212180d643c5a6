"""Compute the leaderboard, the contrasts, the claims and the geometry regression."""

from brainalign.job import Job
from brainalign.results.experiment import load_gathered
from brainalign.results.tsv import write_table
from brainalign.stats import claims, contrasts, leaderboard, regression
from brainalign.stats.bootstrap import Bootstrap
from brainalign.stats.terms import Terms
from brainalign.store import write_record

_TABLES = {
    "leaderboard": leaderboard,
    "contrasts": contrasts,
    "claims": claims,
    "regression": regression,
}


def run(job: Job) -> None:
    settings = job.settings
    bootstrap = Bootstrap(settings["resamples"], settings["level"], settings["seed"])
    tables: dict[str, list] = {name: [] for name in _TABLES}
    for results in load_gathered(job.inputs["gathered"])[0]:
        terms = Terms(results)
        found = {
            "leaderboard": leaderboard.leaderboard(terms, bootstrap),
            "contrasts": contrasts.contrasts(terms, bootstrap),
            "claims": claims.judge_claims(
                terms, settings["claims"], bootstrap, settings.get("margin")
            ),
            "regression": regression.regression(results, bootstrap),
        }
        for name, rows in found.items():
            tables[name] += [
                row | {"simulated": str(results.settings["simulated"]).lower()} for row in rows
            ]
    for name, module in _TABLES.items():
        write_table(
            f"{settings['root']}/tables/{name}.tsv", (*module.COLUMNS, "simulated"), tables[name]
        )
    write_record(job.output, job.fingerprint, tables)
