"""Features that the user has computed: for each stimulus, for each volume, or at a fixed rate."""

import h5py
import numpy as np

from brainalign.arrays import Array
from brainalign.data.readers.matrices import read_matrix
from brainalign.data.recording_checks import check_covers_words
from brainalign.data.stimuli import Narrative, Stimuli, Story
from brainalign.errors import UserError, listing
from brainalign.features.feature_file import (
    NO_CONTEXT,
    ArrayName,
    FeatureInfo,
    ItemVolumes,
    ModelInfo,
)
from brainalign.labels import label_key
from brainalign.study.step_settings import FeatureImportSettings

# A sampled signal may end this long before the last word begins.
_SLACK_SECONDS = 1.0


def import_array(settings: FeatureImportSettings, stimuli: Stimuli, file: h5py.File) -> FeatureInfo:
    """Check the user's arrays against the stimuli, and copy them into a file of features."""
    if settings.rate == "stimulus" and not settings.files[0].run:
        parts = [_layers(settings.files[0].path, len(stimuli.text))]
    elif not isinstance(stimuli, Narrative):
        raise UserError("for sentences, `features` must be one array with a row for each stimulus.")
    else:
        parts = _by_story(settings, stimuli, file)
    if len({(len(part), part.shape[2]) for part in parts}) > 1:
        raise UserError(f"the files of {settings.path} differ in their layers or their width.")
    file["present"] = np.ones(sum(part.shape[1] for part in parts), bool)
    for layer in range(len(parts[0])):
        values = np.concatenate([part[layer] for part in parts])
        # A large offset would cost float32 the digits that matter.
        centred = values - values.mean(axis=0, dtype=float) if values.dtype == float else values
        file[str(ArrayName("layer", NO_CONTEXT, layer))] = centred.astype(np.float32)[:, None]
    depth, width = len(parts[0]) - 1, parts[0].shape[2]
    return FeatureInfo(ModelInfo("features", depth, settings.path, width=width))


def _layers(path: str, rows: int | None) -> Array:
    """layers × rows × dimensions. Without a number of `rows`, they are a time series."""
    matrix = read_matrix(path, rows=rows, timed=rows is None)
    layers = matrix.values if matrix.values.ndim == 3 else matrix.values[None]
    if layers.ndim != 3 or rows not in (None, layers.shape[1]) or matrix.ids:
        raise UserError(
            f"{path} has the shape {matrix.values.shape}, but must be {rows or 'rows'} × "
            f"dimensions or layers × {rows or 'rows'} × dimensions, in order and with no ids. "
            "Unless `rate` says otherwise, it needs a row for each stimulus, and none for an "
            "aligner's markers."
        )
    for layer, values in enumerate(layers):
        if not np.isfinite(values).all():
            row = np.argmin(np.isfinite(values).all(axis=1)) + 1
            raise UserError(f"{path}: row {row} of layer {layer} holds NaN or infinity.")
    return layers


def _by_story(
    settings: FeatureImportSettings, narrative: Narrative, file: h5py.File
) -> list[Array]:
    """Each story's features. Where they have a row for each volume, the file is told so."""
    paths = {label_key(found.run or narrative.names[0]): found.path for found in settings.files}
    if lacking := [name for name in narrative.names if name not in paths]:
        raise UserError(
            f"`features` needs a file for each story, with {{run}} in its path. There is none for "
            f"{listing(lacking)}."
        )
    if settings.rate == "stimulus":
        return [_layers(paths[story.name], len(story.words)) for story in narrative.stories]
    parts, volumes = [], []
    for story in narrative.stories:
        layers, first = _layers(path := paths[story.name], None), 0
        if settings.rate != "volume":
            layers, first = _mean_per_volume(layers, settings.rate, story, narrative.tr, path)
        shape = max(first + layers.shape[1], 0), layers.shape[2]
        check_covers_words(shape, story, narrative.tr, path)
        parts.append(layers)
        volumes.append(first + np.arange(layers.shape[1]))
    story_of_item = np.repeat(np.arange(len(volumes)), [*map(len, volumes)])
    ItemVolumes(story_of_item, np.concatenate(volumes), settings.rate == "volume").save(file)
    return parts


def _mean_per_volume(
    layers: Array, rate: float, story: Story, tr: float, path: str
) -> tuple[Array, int]:
    """The mean of each volume's samples, and the number of the first of those volumes."""
    if rate * tr < 1 - 1e-6:
        raise UserError(
            f"a `rate` of {rate:g} Hz is less than one row for each volume of {tr:g} s."
        )
    middles = story.clock_start + (np.arange(layers.shape[1]) + 0.5) / rate
    if middles[-1] + _SLACK_SECONDS + 1 / rate < max(story.onsets):
        raise UserError(
            f"{path}: at {rate:g} Hz its {len(middles)} rows last {len(middles) / rate:g} s, but "
            f"the last word begins at {max(story.onsets) - story.clock_start:g} s. Check `rate`."
        )
    volume, starts, counts = np.unique(
        np.floor(middles / tr + 1e-9).astype(int), return_index=True, return_counts=True
    )
    return np.add.reduceat(layers, starts, axis=1, dtype=float) / counts[:, None], int(volume[0])
