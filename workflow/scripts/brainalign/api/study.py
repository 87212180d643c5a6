"""A finished study, as it is used from Python."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from brainalign.contexts import context_label
from brainalign.errors import UserError, listing
from brainalign.results.brain_maps import BrainMap, Spaces
from brainalign.results.study_results import StudyResults, check_known, described
from brainalign.results.target_tests import TargetTestFile
from brainalign.results.weights import WeightFile

if TYPE_CHECKING:
    from brainalign.api.plots import Plots

_TEST_OF = {"p": "r", "q": "r", "r_gain_p": "r_gain", "r_gain_q": "r_gain"}
_NO_VALUES = ("column", "region", "x", "y", "z", "vertex", "layer", "context", "simulated")


class Study(StudyResults):
    """The results in a working folder. Each table of docs/outputs.md is an attribute.

    >>> study = brainalign.load("my-study")
    >>> study.leaderboard
    >>> study.plot.layers("main", region="LPTL")
    """

    @cached_property
    def plot(self) -> "Plots":
        """The workflow's plots, each of which can draw on an `ax` of yours."""
        from brainalign.api.plots import Plots

        return Plots(self)

    def image(
        self,
        experiment: str,
        model: str,
        subject: str | None = None,
        *,
        metric: str = "r",
        q: float | None = None,
        hemi: str | None = None,
    ) -> Any:
        """Return a map as a nibabel image, in the format and space of the responses.

        `metric` is any of the columns of `targets`, such as `r`, `r_gain` or `q`. With `q`, targets
        whose own q is not below it become 0. Without a `subject`, the map is the subjects' mean,
        with the group's test. GIFTI data have an image for each `hemi`.

        >>> study.image("main", "gpt2", subject="01", q=0.05).to_filename("significant.nii.gz")
        """
        found = self.brain_map(experiment, model, subject, metric, q)
        images = found.images(self.files(experiment).simulated)
        if not images:
            raise UserError("The targets lie on no grid. `targets` has their coordinates.")
        sides = {end.split(".")[0].removeprefix("hemi-"): image for end, image in images.items()}
        if hemi is None and len(sides) > 1:
            raise UserError(f"Each hemisphere has an image. Give `hemi`: {listing(sides)}.")
        check_known("hemi", hemi := hemi or next(iter(sides)), sides)
        return sides[hemi]

    def brain_map(
        self, experiment: str, model: str, subject: str | None, metric: str, q: float | None
    ) -> BrainMap:
        """Return the values and the space from which `image` and the brain plots are made."""
        self.leader(experiment, model)
        if q is not None and not (isinstance(q, float) and 0 < q < 1):
            raise UserError(f"`q` must be a number between 0 and 1, such as 0.05, but is {q!r}.")
        files = self.files(experiment)
        subjects = list(files.recordings) if subject is None else [subject]
        recordings = {name: self.recording(experiment, name) for name in subjects}
        spaces = Spaces({name: recording.space for name, recording in recordings.items()})
        if not spaces.are_spatial:
            raise UserError("Maps need responses in images, or the dataset's key `coordinates`.")
        if len(subjects) > 1 and not spaces.shared:
            raise UserError(f"The subjects share no space, so give `subject`: {listing(subjects)}.")
        if q is not None or metric in _TEST_OF:
            return self._tested_map(experiment, model, spaces, metric, q)
        by_subject = {}
        for name, recording in recordings.items():
            table = self.targets(experiment, model, name)
            check_known("metric", metric, table.columns.difference(_NO_VALUES, sort=False))
            places = pd.Index(recording.columns).get_indexer(table["column"])
            by_subject[name] = places, table[metric].to_numpy()
        maps = list(spaces.maps(model, metric, by_subject))
        return maps[-1] if len(subjects) > 1 else maps[0]

    def _tested_map(
        self, experiment: str, model: str, spaces: Spaces, metric: str, q: float | None
    ) -> BrainMap:
        from brainalign.stats.tested_maps import tested_maps

        subject = next(iter(spaces.by_subject)) if len(spaces.by_subject) == 1 else None
        paths = self._final_paths("test_targets", experiment, model, subject)
        maps = {
            m.score.name: m for m in tested_maps(paths, model, spaces) if m.score.subject == subject
        }
        if not maps:
            raise UserError(
                f"No place has two subjects, so give `subject`: {listing(spaces.by_subject)}."
            )
        check_known("tested metric", tested := _TEST_OF.get(metric, metric), maps)
        if metric == tested:
            return maps[tested].thresholded(q or 0)
        return maps[tested].with_values(metric, getattr(maps[tested], metric[-1]))

    def weights(self, experiment: str, model: str, subject: str) -> xr.DataArray:
        """Return the weights as delay × feature × target. It needs `keep: [weights]`.

        They apply to features and responses that are z-scored by the coordinates `feature_mean`,
        `feature_scale`, `response_mean` and `response_scale`. `alpha` is each target's penalty.
        A delay counts volumes, and sentences have only the delay 0. A `target` is a column of your
        own file, from 0. The attributes give the layer and the context.

        >>> weights = study.weights("main", "gpt2", subject="01")
        >>> weights.sel(target=12).mean("delay")
        """
        with WeightFile(self._final_paths("fit_weights", experiment, model, subject)[0]) as stored:
            fit, info = stored.of(subject), stored.info
            reduction = {
                name: stored[name] for name in ("word_mean", "word_axes") if name in stored.file
            }
        delays = info.timing.delays if info.timing else [0]
        weights = fit.weights.reshape(len(delays), -1, len(fit.targets))
        labels: dict[str, Any] = {"delay": delays, "feature": np.arange(weights.shape[1])}
        labels |= self._target_labels(experiment, subject, fit.targets)
        for name in ("feature_mean", "feature_scale"):
            labels[name] = ("delay", "feature"), getattr(fit, name).reshape(len(delays), -1)
        for name in ("response_mean", "response_scale", "alpha"):
            labels[name] = "target", getattr(fit, name)
        about = {"layer": info.layer, "context": context_label(info.context), **reduction}
        about["simulated"] = self.files(experiment).simulated
        return xr.DataArray(weights, labels, ("delay", "feature", "target"), "weights", about)

    def predictions(self, experiment: str, model: str, subject: str) -> xr.Dataset:
        """Return `predicted` and `recorded` as row × target. It needs `keep: [predictions]`.

        Each row was predicted by the `fold` that held it out, at that fold's `layer` and `context`.
        A row has its `sentence`, or its `run` and `volume`, counted from 0. Sentences are in the
        responses' own units, and stories in those of the detrended and z-scored runs.

        >>> kept = study.predictions("main", "gpt2", subject="01")
        >>> kept.sel(target=12).to_dataframe().plot(y=["predicted", "recorded"])
        """
        path = self._final_paths("test_targets", experiment, model, subject, "predictions")[0]
        with TargetTestFile(path) as stored:
            if (kept := stored.predictions(subject)) is None:
                raise _not_kept(experiment, "predictions")
        labels = self._target_labels(experiment, subject, kept.pop("targets"))
        order = np.argsort(kept.pop("row"))
        values = {
            name: (("row", "target"), kept.pop(name)[order]) for name in ("predicted", "recorded")
        }
        kept["fold"] += 1
        kept["context"] = np.array([*map(context_label, kept["context"])])
        if "run" in kept:
            kept["run"] = np.array([name.decode() for name in kept["run"]])
        labels |= {name: ("row", by_row[order]) for name, by_row in kept.items()}
        return xr.Dataset(values, labels, {"simulated": self.files(experiment).simulated})

    def predict(
        self,
        stimuli: str | Sequence[str] | pd.DataFrame | PathLike[str],
        experiment: str,
        model: str,
        subject: str,
        *,
        volumes: int | None = None,
    ) -> pd.DataFrame:
        """Predict the responses to new stimuli, as rows × targets. It needs `keep: [weights]`.

        Give sentences as a list or a table, and get their responses in your own units. Give a
        story as a table with the columns `text` and `onset`, in seconds from the first volume, or
        as the path of such a table, a TextGrid or Gentle's file. It gets a row for each of
        `volumes`, by default up to the response to its last word. Those rows are z-scores, and
        the ones that the experiment trims are NaN. The columns are the targets' columns in your
        own file, from 0.

        >>> study.predict(["A new sentence."], "main", "gpt2", subject="01")
        """
        from brainalign.api.prediction import new_stimuli, predicted

        with WeightFile(self._final_paths("fit_weights", experiment, model, subject)[0]) as stored:
            read, fit = new_stimuli(stimuli, stored.info.timing), stored.of(subject)
            rows = predicted(read, stored, fit, self.folder, volumes)
        targets = self._target_labels(experiment, subject, fit.targets)["target"]
        return rows.set_axis(pd.Index(targets, name="target"), axis=1)

    def _target_labels(self, experiment: str, subject: str, targets: Any) -> dict[str, Any]:
        known = described(self.recording(experiment, subject), targets)
        return {"target": known.pop("column")} | {name: ("target", v) for name, v in known.items()}

    def _final_paths(
        self, step: str, experiment: str, model: str, subject: str | None, kept: str = ""
    ) -> list[Path]:
        if self.leader(experiment, model)["class"] == "baseline":
            raise UserError(f"{model} is a baseline, and has no tests, weights or predictions.")
        files = self.files(experiment)
        if subject is not None:
            check_known("subject", subject, files.recordings)
        if found := files.of_final_step(step, model, subject):
            return [*map(self._path, found)]
        if kept or step == "fit_weights":
            raise _not_kept(experiment, kept or "weights")
        raise UserError(
            f"The targets of {model} were not tested. Make sure that experiment {experiment} does "
            "not have `target_tests: false`, and run `snakemake tables`."
        )


def _not_kept(experiment: str, what: str) -> UserError:
    return UserError(
        f"The {what} were not kept. Add `keep: [{what}]` to experiment {experiment}, and run "
        "`snakemake tables`. No score is computed again."
    )
