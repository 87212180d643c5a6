"""New stimuli, through the workflow's own readers, features and designs, to predicted responses."""

import os
import re
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np
import pandas as pd

from brainalign.arrays import Array
from brainalign.data.recording_checks import check_covers_words
from brainalign.data.stimuli import Narrative, Sentences, Stimuli, StimulusSource
from brainalign.data.stimulus_checks import checked_stimuli
from brainalign.detrending import detrend_and_scale
from brainalign.encoding.folds import FEWEST_TEST_VOLUMES, first_scored_volumes
from brainalign.errors import UserError
from brainalign.features.feature_file import ArrayName
from brainalign.features.timeline import Timeline, Timing, delayed
from brainalign.features.volume_series import ItemPlaces
from brainalign.results.weights import WeightFile, WeightInfo, Weights
from brainalign.study.datasets import parse_dataset
from brainalign.study.experiment_keys import NarrativeFolding
from brainalign.study.file_digests import file_digest
from brainalign.study.step_settings import ExtractSettings, LookUpSettings

_TABLE = re.compile(r"\.(tsv|csv|txt|xlsx)(\.gz)?$", re.IGNORECASE)


def new_stimuli(
    given: str | Sequence[str] | pd.DataFrame | os.PathLike[str], timing: Timing | None
) -> Stimuli:
    """Read and check stimuli as an import would. With a `timing`, they must be one story."""
    if isinstance(given, pd.DataFrame):
        with TemporaryDirectory() as folder:
            given.to_csv(path := Path(folder, "stimuli.tsv"), sep="\t", index=False)
            return new_stimuli(path, timing)
    if isinstance(given, os.PathLike) or (
        isinstance(given, str) and (timing or _TABLE.search(given))
    ):
        entry: dict[str, object] = (
            {"kind": "narrative", "tr": timing.tr} if timing else {"kind": "sentences"}
        )
        entry |= {"stimuli": os.fspath(given), "responses": "-", "subjects": ["new"]}
        source = parse_dataset("the stimuli", entry).stimulus_source("new")
        assert isinstance(source, StimulusSource)
        stimuli = checked_stimuli(source.read(), source.main_file)
        if isinstance(stimuli, Narrative) and len(stimuli.stories) > 1:
            raise UserError(f"{source.main_file} holds several runs. Predict one at a time.")
        return stimuli
    if timing:
        raise UserError("This experiment needs a timed story: a table with `text` and `onset`.")
    texts = [given] if isinstance(given, str) else list(given)
    if not texts or not all(isinstance(text, str) for text in texts):
        raise UserError("Give the sentences as a list of strings, with at least one.")
    return checked_stimuli(Sentences(texts), "the sentences")


def predicted(
    stimuli: Stimuli, stored: WeightFile, fit: Weights, folder: Path, volumes: int | None
) -> pd.DataFrame:
    """Return rows × targets. `folder` is the working folder, where the study's paths start."""
    info = stored.info
    if isinstance(stimuli, Sentences):
        if volumes is not None:
            raise UserError("`volumes` applies only to a story.")
        values = _features(stimuli, info, folder)[0]
        return pd.DataFrame(fit.predict(values), pd.Index(stimuli.text, name="sentence"))
    assert info.timing and isinstance(info.folding, NarrativeFolding)
    timeline = Timeline(stimuli.story_of_word, stimuli.onset, **vars(info.timing))
    count = end = int(timeline.word_volume[-1]) + max(info.timing.delays) + 1
    if volumes is not None:
        check_covers_words((volumes, 0), stimuli.stories[0], stimuli.tr, "`volumes`")
        count, end = volumes, volumes - (0 if info.folding.trim == "auto" else info.folding.trim[1])
    scored = np.arange(first_scored_volumes(stimuli, info.folding)[0], end)
    if len(scored) < FEWEST_TEST_VOLUMES:
        raise UserError(
            f"After its trimmed start, the story has {len(scored)} volumes, but at least "
            f"{FEWEST_TEST_VOLUMES} are needed to scale it as the recorded stories were."
        )
    values, present = _features(stimuli, info, folder)
    if "word_axes" in stored.file:
        series = timeline.resample((values - stored["word_mean"]) @ stored["word_axes"], present)
    else:
        series = ItemPlaces(timeline, stimuli.story_of_word, []).at_full_width(values, present)
    design = delayed(series, timeline.sources(story := np.zeros_like(scored), scored))
    rows = pd.DataFrame(fit.predict(detrend_and_scale(design, story, scored)), scored)
    return rows.reindex(pd.RangeIndex(count, name="volume"))


def _features(stimuli: Stimuli, info: WeightInfo, folder: Path) -> tuple[Array, Array]:
    """Each stimulus's features, and whether it has any."""
    if info.source is None:
        raise UserError(
            "This model is an array of your own, so its features cannot be made for new stimuli. "
            "Compute them yourself, and apply `weights` to them."
        )
    with (
        chdir(folder),
        TemporaryDirectory() as scratch,
        h5py.File(f"{scratch}/new.h5", "w") as file,
    ):
        for path, digest in info.files.items():
            if not os.path.isfile(path) or file_digest(path) != digest:
                raise UserError(f"{path} has changed or moved since the weights were fitted.")
        if "predictor" in info.source:
            from brainalign.features.word_lists import look_up

            look_up(LookUpSettings.parse(info.source).predictor, stimuli, file)
        else:
            _extract(stimuli, info, file)
        return file[str(ArrayName("layer", info.context, info.layer))][:, 0], file["present"][()]


def _extract(stimuli: Stimuli, info: WeightInfo, file: h5py.File) -> None:
    from brainalign.device import choose_device
    from brainalign.features.extraction import extract

    settings = ExtractSettings.parse(info.source)
    only: dict[str, object] = {"units": ["layer"]}
    if isinstance(stimuli, Narrative):
        only |= {"context": [info.context]} if info.context else {}
    elif not stimuli.group:
        only["passage_context"] = False
    changes = {"extraction": settings.extraction.model_copy(update=only), "layers": [info.layer]}
    folder, device = info.model_folder or settings.checkpoint.source, choose_device("auto")
    extract(folder, stimuli, settings.model_copy(update=changes), file, device, is_study=False)
