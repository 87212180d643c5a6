"""The report as one HTML page that needs no network and no scripts."""

import base64
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import jinja2

from brainalign import __version__
from brainalign.data.space import ALL_TARGETS
from brainalign.figures.figure_files import FigureFile
from brainalign.layout import ROOT
from brainalign.report.findings import findings, number, warnings, with_interval
from brainalign.report.methods import methods
from brainalign.results import quality
from brainalign.results.experiment import ExperimentScores
from brainalign.results.gathered import StudyInfo
from brainalign.results.tsv import TableRow
from brainalign.stats.claims import NOT_TESTABLE
from brainalign.stats.effect_tables import Effects
from brainalign.stats.leaderboard import chosen
from brainalign.study.claims import Statistics
from brainalign.study.metrics import metrics_for
from brainalign.study.summary_settings import ReportSettings


@dataclass
class _Section(Effects):
    """What the page shows of one experiment."""

    name: str = ""
    simulated: bool = False
    ceiling: TableRow | None = None
    warnings: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    # The raw and the confound-free row of each claim that was tested, and one row of each other.
    tested: list[tuple[TableRow, TableRow]] = field(default_factory=list)
    untested: list[TableRow] = field(default_factory=list)
    figures: list[FigureFile] = field(default_factory=list)
    methods: str = ""


@dataclass
class _QualityTable:
    labels: tuple[str, ...]
    measures: dict[str, None] = field(default_factory=dict)
    rows: dict[tuple, TableRow] = field(default_factory=dict)


def render(
    study: StudyInfo,
    experiments: list[ExperimentScores],
    effects: dict[str, Effects],
    figures: list[FigureFile],
    settings: ReportSettings,
) -> str:
    """Return the page, with its figures embedded."""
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
    return environment.get_template("page.html.j2").render(
        study=study,
        settings=settings,
        version=_version(),
        leading_metrics=metrics_for("leaderboard"),
        sections=[
            _section(results, effects[results.name], figures, settings.statistics)
            for results in experiments
        ],
        quality=_pivoted(study.quality),
    )


def _section(
    results: ExperimentScores, effects: Effects, figures: list[FigureFile], statistics: Statistics
) -> _Section:
    pairs = list(zip(effects.claims[::2], effects.claims[1::2], strict=True))
    tested = [pair for pair in pairs if any(row["verdict"] != NOT_TESTABLE for row in pair)]
    return _Section(
        **vars(effects),
        name=results.name,
        simulated=results.simulated,
        ceiling=next((row for row in results.ceilings if row["region"] == ALL_TARGETS), None),
        warnings=warnings(results, effects.leaderboard),
        findings=findings(results, effects, statistics.level),
        tested=tested,
        untested=[pair[0] for pair in pairs if pair not in tested],
        figures=[figure for figure in figures if figure.experiment == results.name],
        methods=methods(results, results.folds, statistics)
        if results.cell_rows and results.folds
        else "",
    )


def _pivoted(rows: list[TableRow]) -> list[_QualityTable]:
    """One small table per kind of row, with the measures as its columns."""
    tables: dict[tuple, _QualityTable] = {}
    for row in rows:
        labels = tuple(column for column in quality.COLUMNS[:-2] if row[column] is not None)
        table = tables.setdefault(labels, _QualityTable(labels))
        table.measures[row["measure"]] = None
        table.rows.setdefault(tuple(row[label] for label in labels), {})[row["measure"]] = row[
            "value"
        ]
    return list(tables.values())


def _version() -> str:
    """The release, with the commit where the workflow runs from a checkout."""
    if (ROOT / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "-C", str(ROOT), "describe", "--always", "--dirty"]
            commit = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
            return f"{__version__} (commit {commit.strip()})"
    return __version__


def _small(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else "" if value is None else str(value)


def _embedded(path: str) -> str:
    return "data:image/png;base64," + base64.b64encode(Path(path).read_bytes()).decode()
