"""Jobs, and the keys that name their results.

A key is a digest of a job's settings, of the files and the code that it reads, and of the keys
upstream. It stands in the result's path, so a result is never overwritten by a different one.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from brainalign.digests import digest
from brainalign.layout import OUTPUTS, SUMMARIES
from brainalign.store import Provenance, as_json, read_provenance
from brainalign.study.code_digests import code_digest, code_files
from brainalign.study.file_digests import download_content, file_digest
from brainalign.study.step_settings import StepSettings
from brainalign.study.summary_settings import ResultFile

DOWNLOAD_STEPS = ("download_data", "download_model")
KEY_PATTERN = r"[0-9a-f]{16}(?:-[0-9a-f]{8})?"
_DOWNLOAD_SUFFIX = re.compile(r"-[0-9a-f]{8}(?=\.h5$)")


@dataclass(eq=False)
class Job:
    """One run of a rule."""

    step: str
    wildcards: dict[str, str]
    settings: StepSettings
    # The jobs upstream, by the name of the rule's input.
    inputs: dict[str, list["Job"]]
    provenance: Provenance
    # The paths of all downloads upstream, however far.
    downloads: frozenset[str] = frozenset()

    @property
    def path(self) -> str:
        """Where the job stores its result."""
        return OUTPUTS[self.step].format(**self.wildcards)

    @property
    def is_done(self) -> bool:
        """Whether the result is stored."""
        return os.path.exists(self.path)

    def upstream(self) -> list["Job"]:
        """List the jobs whose results this one reads."""
        return [job for jobs in self.inputs.values() for job in jobs]

    def result_file(self) -> ResultFile:
        """Describe the result for the tables."""
        return ResultFile(self.step, self.path, self.provenance.key, self.wildcards)


def with_upstream(jobs: Iterable[Job]) -> list[Job]:
    """List the jobs and all that they need, each after its inputs."""
    found: dict[Job, None] = {}

    def visit(job: Job) -> None:
        if job not in found:
            for source in job.upstream():
                visit(source)
            found[job] = None

    for job in jobs:
        visit(job)
    return list(found)


class JobFactory:
    """Gives each job its key and its path. Jobs with the same key are one job."""

    def __init__(self) -> None:
        self.jobs: dict[str, Job] = {}
        self._file_digest = cache(file_digest)
        self._download_content = cache(lambda path: download_content(Path(path)))
        self._code = cache(lambda step, modules: code_digest(code_files(step, modules)))
        self._stored_in = cache(_stored_versions)

    def download(self, step: str, key: str, settings: StepSettings, section: str) -> Job:
        """Return a download's job. What was fetched does not depend on the code that fetched it."""
        job = Job(step, {"key": key}, settings, {}, Provenance(key, section))
        job.downloads = frozenset([job.path])
        return self.jobs.setdefault(key, job)

    def job(
        self,
        step: str,
        wildcards: dict[str, str],
        settings: StepSettings,
        inputs: Mapping[str, Sequence[Job]],
        section: str = "",
        files: Iterable[str] = (),
    ) -> Job:
        """Return the job of these settings and inputs. `files` are those of the user's."""
        upstream = [job for jobs in inputs.values() for job in jobs]
        code = self._code(step, tuple(settings.modules()))
        digests = {path: self._file_digest(path) for path in sorted(set(files))}
        keys = sorted(job.provenance.key for job in upstream)
        key = digest(
            [step, wildcards, as_json([settings, settings.table_entries()]), code, digests, keys]
        )
        if key not in self.jobs:
            job = self.jobs[key] = Job(
                step,
                wildcards | {"key": key},
                settings,
                {name: list(jobs) for name, jobs in inputs.items()},
                Provenance(key, section, code, digests),
                frozenset().union(*(job.downloads for job in upstream)),
            )
            if job.downloads and step not in SUMMARIES:
                job.wildcards["key"] += self._download_suffix(job)
        return self.jobs[key]

    def _download_suffix(self, job: Job) -> str:
        """A download's key cannot cover its bytes, so each result records those that it read.

        Where they have changed since, the stored result is stale, and the key gets a suffix that
        names another file.
        """
        folder, name = os.path.split(job.path)
        versions = self._stored_in(folder).get(name, [])
        if not versions:
            return ""
        now: dict[str, str] = {}
        for download in job.downloads:
            now |= self._download_content(download)
        for version in versions:
            recorded = read_provenance(version).downloads
            if all(now.get(path, content) == content for path, content in recorded.items()):
                suffix = _DOWNLOAD_SUFFIX.search(version.name)
                return suffix.group() if suffix else ""
        return f"-{digest(now, 8)}"


def _stored_versions(folder: str) -> dict[str, list[Path]]:
    """A folder's results by their names without a suffix, the newest first."""
    versions = defaultdict(list)
    for path in Path(folder).glob("[!.]*.h5"):
        versions[_DOWNLOAD_SUFFIX.sub("", path.name)].append(path)
    for paths in versions.values():
        if len(paths) > 1:
            paths.sort(key=os.path.getmtime, reverse=True)
    return versions
