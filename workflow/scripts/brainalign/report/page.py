"""The report as one HTML page that needs no network and no scripts."""

import base64
from pathlib import Path

import jinja2

from brainalign.aliases import Settings
from brainalign.layout import OUTPUTS, slug
from brainalign.report.findings import findings, number, warnings, with_interval
from brainalign.report.methods import methods
from brainalign.results.experiment import Results
from brainalign.stats.claims import NOT_TESTABLE
from brainalign.stats.leaderboard import chosen
from brainalign.store import read_record


def render(
    experiments: list[Results], study: Settings, tables: Settings, figures: list[Settings]
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": number,
        "interval": with_interval,
        "small": _small,
        "embedded": _embedded,
        "chosen": chosen,
    }
    sections = [_section(results, study, tables, figures) for results in experiments]
    return environment.get_template("page.html.j2").render(
        study=study, sections=sections, quality=_pivoted(study["quality"])
    )


def _section(
    results: Results, study: Settings, tables: Settings, figures: list[Settings]
) -> Settings:
    named = {
        name: tables[name] for name in ("leaderboard", "contrasts", "claims", "regression")
    } | {"figures": figures}
    own: Settings = {
        name: [row for row in rows if row["experiment"] == results.name]
        for name, rows in named.items()
    }
    pairs = list(zip(own["claims"][::2], own["claims"][1::2], strict=True))
    section = own | {
        "name": results.name,
        "simulated": results.settings["simulated"],
        "subjects": len(results.subjects),
        "ceiling": next((row for row in results.ceilings if row["region"] == "all"), None),
        "warnings": warnings(results, own["leaderboard"]),
        "findings": findings(results, own, study["statistics"]["level"]),
        "tested": [pair for pair in pairs if any(row["verdict"] != NOT_TESTABLE for row in pair)],
        "untested": [
            pair[0] for pair in pairs if all(row["verdict"] == NOT_TESTABLE for row in pair)
        ],
    }
    if results.cell_rows:
        folds = read_record(OUTPUTS["plan_folds"].format(experiment=slug(results.name)))
        section["methods"] = methods(results, folds, study["statistics"])
    return section


def _pivoted(quality: list[Settings]) -> list[Settings]:
    """One small table per kind of row, with the measures as its columns."""
    tables: dict[tuple, Settings] = {}
    for row in quality:
        keys = tuple(
            key
            for key in ("dataset", "experiment", "model", "subject", "punctuation")
            if row[key] is not None
        )
        table = tables.setdefault(keys, {"labels": keys, "measures": {}, "rows": {}})
        table["measures"][row["measure"]] = None
        table["rows"].setdefault(tuple(row[key] for key in keys), {})[row["measure"]] = row["value"]
    return list(tables.values())


def _small(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else "" if value is None else str(value)


def _embedded(path: str) -> str:
    return "data:image/png;base64," + base64.b64encode(Path(path).read_bytes()).decode()
