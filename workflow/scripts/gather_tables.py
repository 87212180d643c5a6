"""Collect all scores into tables, and into one record for the later steps."""

from pathlib import Path

from brainalign.results.gathered import save_gathered
from brainalign.stats.score_tables import write_score_tables
from brainalign.store import Output
from brainalign.study.summary_settings import TableSettings


def main(results: list[Path], root: Path, settings: TableSettings, output: Output) -> None:
    study, experiments = write_score_tables(settings, {path.resolve() for path in results}, root)
    # A model's download is known by its revision, which models.tsv has.
    downloads = output.provenance.downloads.items()
    study.checksums |= {
        path: content for path, content in downloads if not path.startswith("resources/models/")
    }
    save_gathered(output, study, experiments)
