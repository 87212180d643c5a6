"""The authors' release of Pereira et al. (2018), in its data_* and examples_* layouts."""

import tarfile
from itertools import combinations
from pathlib import Path

import numpy as np

from brainalign.aliases import Settings
from brainalign.arrays import Array, column_correlation, place_in_group
from brainalign.data.dataset import Recording, Stimuli, regions_from_labels
from brainalign.data.readers.matlab import documented_layout, integers, read_variables, texts
from brainalign.errors import UserError, listing

_PARADIGMS = ("sentences", "pictures", "wordclouds")
_LABELS = ("keySentences", "labelsPassageForEachSentence", "labelsPassageCategory")


def _read(settings: Settings, content: str, names: tuple[str, ...]) -> tuple[str, Settings] | None:
    """From unpacked files, a folder of them or an archive; data_* before examples_*."""
    sources = [Path(file["path"]) for file in settings["files"]["release"]]
    for wanted in (f"data_{content}.mat", f"examples_{content}.mat"):
        for source in sources:
            if source.suffix == ".tar" and source.is_file():
                try:
                    with tarfile.open(source) as archive:
                        for member in archive:
                            if Path(member.name).name == wanted and (
                                file := archive.extractfile(member)
                            ):
                                return f"{source}/{wanted}", read_variables(
                                    file, str(source), names
                                )
                except tarfile.TarError as error:
                    raise UserError(f"{source} is not a whole tar archive: {error}") from None
            elif (
                path := source / wanted if source.is_dir() else source
            ).name == wanted and path.exists():
                return str(path), read_variables(str(path), str(path), names)
    return None


def _read_sentences(settings: Settings, names: tuple[str, ...]) -> tuple[str, Settings]:
    content = f"{settings.get('sentence_set', 243)}sentences"
    if found := _read(settings, content, names):
        return found
    sources = listing(file["path"] for file in settings["files"]["release"])
    raise UserError(f"There is no data_{content}.mat or examples_{content}.mat in {sources}.")


def read_stimuli(settings: Settings) -> Stimuli:
    path, variables = _read_sentences(settings, _LABELS)
    with documented_layout(path):
        sentences = texts(variables["keySentences"])
        passage = integers(variables["labelsPassageForEachSentence"])
        if not len(sentences) == len(passage) == settings.get("sentence_set", 243):
            raise ValueError(f"{len(sentences)} sentences and {len(passage)} passage numbers")
        groups = {
            "passage": passage,
            "topic": integers(variables["labelsPassageCategory"])[passage - 1],
        }
    return grouped_sentences(sentences, groups, settings)


def grouped_sentences(
    sentences: list[str], groups: dict[str, Array], settings: Settings
) -> Stimuli:
    name = settings.get("group_column", "passage")
    if name not in groups:
        raise UserError(f"`group_column` is {name}, but this release has {listing(groups)}.")
    stimuli = Stimuli("sentences", sentences, group=[str(label) for label in groups[name]])
    # A topic spans passages, but a sentence's place is still that in its own passage.
    stimuli.columns["place in passage"] = list(map(float, place_in_group(groups["passage"])))
    return stimuli


def read_recording(settings: Settings, stimuli: Stimuli) -> Recording:
    # First, so that its matrices are gone before the sentences' is read.
    reliability = _reliability(settings)
    path, variables = _read_sentences(
        settings, ("examples_passagesentences", "examples", "keySentences", "meta")
    )
    with documented_layout(path):
        values = variables.get("examples_passagesentences", variables.get("examples"))
        if values is None or len(values) != len(stimuli.text):
            raise ValueError(f"no matrix of {len(stimuli.text)} sentences × voxels")
        if [" ".join(text.split()) for text in texts(variables["keySentences"])] != stimuli.text:
            raise UserError(
                f"{path} lists other sentences, or another order, than the first subject's."
            )
        labels, names = _atlas(
            variables["meta"][0, 0], settings.get("atlas_name", "aal_1ofN"), path
        )
        counts = {
            labels.size,
            values.shape[1],
            values.shape[1] if reliability is None else len(reliability),
        }
        if len(counts) > 1:
            raise ValueError(f"responses, atlas and experiment 1 disagree on the voxels: {counts}")
    regions = regions_from_labels(labels, dict(enumerate(names, 1)))
    return Recording(values, regions=regions, reliability=reliability)


def _atlas(meta: Array, name: str, path: str) -> tuple[Array, list[str]]:
    if "atlases" in (meta.dtype.names or ()):
        parts = zip(meta["roiMultimask"].ravel(), meta["rois"].ravel(), strict=True)
        atlases = dict(zip(texts(meta["atlases"]), parts, strict=True))
    else:
        atlases = {
            key: (meta[f"roiMultimask{field}"], meta[f"rois{field}"])
            for key, field in (("aal_1ofN", "AAL"), ("gordon", "Gordon"))
            if f"rois{field}" in (meta.dtype.names or ())
        }
    if name not in atlases:
        raise UserError(f"`atlas_name` is {name}, but {path} has {listing(atlases, 20)}.")
    return atlases[name][0], texts(atlases[name][1])


def _reliability(settings: Settings) -> Array | None:
    """How alike a voxel responds to 180 concepts shown as sentences, pictures and word clouds."""
    responses = []
    for paradigm in _PARADIGMS:
        found = _read(settings, f"180concepts_{paradigm}", ("examples", "keyConcept"))
        if found is None:
            return None
        with documented_layout(found[0]):
            order = np.argsort(texts(found[1]["keyConcept"]))
            responses.append(found[1].pop("examples").astype(np.float32)[order])
            if responses[-1].shape != responses[0].shape:
                raise ValueError(f"a shape of {responses[-1].shape} against {responses[0].shape}")
    return np.mean([column_correlation(*pair) for pair in combinations(responses, 2)], axis=0)
