"""Finding the stored results that no current study needs."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from brainalign.layout import COMPLETE, OUTPUTS, PARTIAL, SUMMARIES, checked_marker, records_of
from brainalign.store import Stored, read_meta
from brainalign.study.jobs import DOWNLOAD_STEPS, with_upstream
from brainalign.study.plan import Plan
from brainalign.study.study import Study


def unneeded_results(studies: Iterable[Study]) -> list[Path]:
    """List the results in the working folder that none of the studies would use.

    Whatever the present tables were gathered from stays too, so that they still open. So do
    results/outdated/, and every file that the workflow did not write.
    """
    needed = {job.path for study in studies for job in with_upstream(Plan(study).results())}
    for root in (COMPLETE, PARTIAL):
        for record in records_of("gather_tables", Path(root)):
            needed |= set(_made_from(read_meta(record)))
    stored = (path for step in OUTPUTS if step not in SUMMARIES for path in _results_of(step))
    unneeded = sorted(path for path in stored if str(path) not in needed)
    markers = (Path(checked_marker(str(path))) for path in unneeded if path.suffix == ".h5")
    return [*unneeded, *filter(Path.exists, markers)]


def size_of(path: Path) -> int:
    """Count the bytes in a file, or in a folder of files."""
    return sum(map(size_of, path.iterdir())) if path.is_dir() else path.stat().st_size


def _results_of(step: str) -> list[Path]:
    # Formats 1 and 2 have no key in most names.
    pattern = re.sub(
        r"\{\w+\}", "*", OUTPUTS[step].replace("seed-{seed}.{key}", "*").replace(".{key}", "*")
    )
    paths = Path().glob(re.sub(r"\*+", "*", pattern))
    if step in DOWNLOAD_STEPS:
        return [path for path in paths if re.search(r"-[0-9a-f]{8}(\.json)?$", path.name)]
    return list(filter(_is_stored_result, paths))


def _is_stored_result(path: Path) -> bool:
    try:
        with Stored(path):
            return not path.name.startswith(".")
    except (OSError, KeyError):
        return False


def _made_from(meta: dict[str, Any]) -> list[str]:
    if "study" in meta:
        return meta["study"]["made_from"]
    # Formats 1 and 2 list their jobs inside the settings.
    jobs = [job for experiment in meta["experiments"] for job in experiment["settings"]["jobs"]]
    jobs += [job for dataset in meta["datasets"].values() for job in dataset["recordings"].values()]
    return [job["path"] for job in jobs]
