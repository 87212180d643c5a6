"""Collect every stored score of a study, checking that each is current."""

from itertools import groupby
from typing import TextIO

from brainalign.aliases import Settings
from brainalign.errors import UserError
from brainalign.results.experiment import Results
from brainalign.results.quality import Quality
from brainalign.results.score_rows import score_lines
from brainalign.results.scores import SubjectScores, current, read_scores
from brainalign.results.stacking import Aligner
from brainalign.stats.bootstrap import Bootstrap
from brainalign.stats.ceiling_table import (
    estimated_ceiling,
    keep_ceiling_blocks,
    unestimated_ceiling,
)

_CONDITION = ("model", "position", "punctuation", "seed")


class Collector:
    def __init__(self, scores: TextIO, heads: TextIO, bootstrap: Bootstrap) -> None:
        self.files, self.bootstrap = {False: scores, True: heads}, bootstrap
        self.quality, self.checksums = Quality(), dict[str, str]()

    def dataset(self, name: str, dataset: Settings) -> None:
        for subject, job in [(None, dataset["imported"]), *dataset["recordings"].items()]:
            if not job["missing"]:
                with current(job) as stored:
                    fields = stored.meta.get("fields", stored.meta)
                self.quality.note(
                    fields["quality"], dataset=name, **({"subject": subject} if subject else {})
                )
                self.checksums |= fields["checksums"]

    def experiment(self, experiment: Settings) -> Results:
        """Also writes the experiment's rows to the two tables."""
        results, aligner = Results(experiment), Aligner()
        jobs = [job for job in experiment["jobs"] if not job["missing"]]
        estimates: list[SubjectScores] = []
        for job in (job for job in jobs if job["step"] == "ceiling"):
            with current(job) as stored:
                estimates += read_scores(stored)
        if estimates:
            results.ceilings = estimated_ceiling(experiment, estimates, self.bootstrap)
        unestimated = experiment["ceiling"] != "none" and not any(
            job["step"] == "ceiling" for job in experiment["jobs"]
        )

        def condition(job: Settings) -> list[str]:
            return [job["wildcards"][key] for key in _CONDITION]

        for _, own in groupby(
            sorted((job for job in jobs if job["step"] != "ceiling"), key=condition), key=condition
        ):
            found = []
            for job in own:
                with current(job) as stored:
                    meta = stored.meta
                    for scores in read_scores(stored):
                        found.append(scores)
                        aligner.add(meta["condition"], scores)
                        self.quality.note_scores(experiment, meta, scores)
                self._note_models(results, meta, {cell.model for cell in found[-1].cells["layer"]})
            if unestimated:
                known = [row["region"] for row in results.ceilings]
                regions = dict.fromkeys(
                    ["all", *(region for scores in found for region in scores.regions)]
                )
                results.ceilings += unestimated_ceiling(
                    experiment, [region for region in regions if region not in known]
                )
            divisors = {row["region"]: row["divisor"] for row in results.ceilings}
            for heads, file in self.files.items():
                file.writelines(score_lines(experiment, meta["condition"], found, heads, divisors))
        aligner.fill(results)
        if estimates and experiment["ceiling"] == "within" and results.has("r"):
            keep_ceiling_blocks(results, estimates)
        return results

    def _note_models(self, results: Results, meta: Settings, names: set[str]) -> None:
        model = meta["features"]["model"] if meta["features"] else {"class": "baseline", "depth": 0}
        self.checksums |= (meta["features"] or {}).get("checksums", {})
        for name in sorted(names):
            if results.models.setdefault(name, model).get("revision") != model.get("revision"):
                raise UserError(
                    f"The scores of {name} come from two revisions of it. Run the workflow again."
                )
