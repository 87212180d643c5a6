"""The format `pereira`: the authors' release of Pereira et al. (2018), in both its layouts."""

import tarfile
from itertools import combinations, product
from pathlib import Path

import numpy as np
from pydantic import Field

from brainalign.arrays import Array, column_correlation, place_in_group
from brainalign.data.readers.matlab import (
    Variables,
    documented_layout,
    integers,
    read_variables,
    texts,
)
from brainalign.data.recording import Recording, RecordingSource
from brainalign.data.space import Space, regions_from_labels
from brainalign.data.stimuli import Sentences, Stimuli, StimulusSource
from brainalign.data.stimulus_checks import tidy
from brainalign.errors import UserError, listing
from brainalign.study.dataset_keys import GroupColumn, Release, SentenceSet
from brainalign.study.datasets import Dataset
from brainalign.study.section import Text
from brainalign.study.sources import Download, SourceFile

_PARADIGMS = ("sentences", "pictures", "wordclouds")
_LABELS = ("keySentences", "labelsPassageForEachSentence", "labelsPassageCategory")
# The newer and the older Dropbox key of each archive.
_ARCHIVE_KEYS = {
    "P01": ("5duv9fgigrzx817", "5umg2ktdxvautci"),
    "M02": ("n5yfb2cupd9zmwk", "parmzwl327j0xo4"),
    "M03": ("4pr8slvkrpxaeek", "56uskp7gl4unehy"),
    "M04": ("q8qeuf5johz0ic1", "4p9sbd0k9sq4t5o"),
    "M07": ("jvtxgv4oplqgmix", "4gcrrxmg86t5fe2"),
    "M08": ("ch2j6feyahcc3l5", "3q6xhtmj611ibmo"),
    "M09": ("l8bou2bn7qzjucy", "kv1wm2ovvejt9pg"),
    "M14": ("9chvc7rofyvb4gr", "8i0r88n3oafvsv5"),
    "M15": ("xlijoxhgcm39z6v", "swc5tvh1ccx81qo"),
}
# Who did not read each set of sentences.
_ABSENT = {243: ("M08", "M09", "M14"), 384: ("M03",)}


class Pereira(Release, Dataset):
    """An archive or a folder of MATLAB files for each subject."""

    only_kind = "sentences"
    stimuli_in_each_subject = True

    sentence_set: SentenceSet = 243
    group_column: GroupColumn = None
    atlas_name: Text = Field(
        default="aal_1ofN", description="Which of the file's atlases gives the regions."
    )

    def stimulus_source(self, subject: str) -> "PereiraSentences":
        """Find the files of the subject who supplies the sentences."""
        return PereiraSentences(
            release=self._files(subject),
            sentence_set=self.sentence_set,
            group_column=self.group_column,
        )

    def recording_source(self, subject: str) -> "PereiraSubject":
        """Find one subject's files."""
        return PereiraSubject(
            subject=subject,
            release=self._files(subject),
            sentence_set=self.sentence_set,
            atlas_name=self.atlas_name,
        )

    def _files(self, subject: str) -> list[SourceFile]:
        contents = [
            f"{self.sentence_set}sentences",
            *(f"180concepts_{kind}" for kind in _PARADIGMS),
        ]
        members = [_file_names(content) for content in contents]
        if self.folder:
            unpacked = [Path(self.folder, subject, name) for names in members for name in names]
            if found := [SourceFile(path=str(path)) for path in unpacked if path.is_file()]:
                return found
        elif not self.url:
            readers = [name for name in _ARCHIVE_KEYS if name not in _ABSENT[self.sentence_set]]
            if subject not in readers:
                raise UserError(
                    f"Subject {subject} did not read the {self.sentence_set} sentences. "
                    f"These did: {listing(readers)}."
                )
        keys = _ARCHIVE_KEYS.get(subject, ())
        urls = [f"https://www.dropbox.com/s/{key}/{subject}.tar?dl=1" for key in keys]
        archive = Download(urls=urls, name=f"{subject}.tar", members=members)
        return [self.release_file(archive, subject)]


class PereiraSentences(StimulusSource):
    """The sentences in one subject's files."""

    release: list[SourceFile]
    sentence_set: int
    group_column: str | None = None

    def read(self) -> Sentences:
        """Read the sentences and their groups."""
        path, variables = _read_sentences(self.release, self.sentence_set, _LABELS)
        with documented_layout(path):
            sentences = texts(variables["keySentences"])
            passage = integers(variables["labelsPassageForEachSentence"])
            if not len(sentences) == len(passage) == self.sentence_set:
                raise ValueError(f"{len(sentences)} sentences and {len(passage)} passage numbers")
            topic = integers(variables["labelsPassageCategory"])[passage - 1]
        return grouped_sentences(sentences, {"passage": passage, "topic": topic}, self.group_column)


class PereiraSubject(RecordingSource):
    """One subject's responses to the sentences, and to the concepts that give the reliability."""

    release: list[SourceFile]
    sentence_set: int
    atlas_name: str

    def read(self, stimuli: Stimuli) -> Recording:
        """Read the responses, with each voxel's region and reliability."""
        # First, so that its matrices are gone before the sentences' is read.
        reliability = _reliability(self.release)
        names = ("examples_passagesentences", "examples", "keySentences", "meta")
        path, variables = _read_sentences(self.release, self.sentence_set, names)
        with documented_layout(path):
            values = variables.get("examples_passagesentences", variables.get("examples"))
            if values is None or len(values) != len(stimuli.text):
                raise ValueError(f"no matrix of {len(stimuli.text)} sentences × voxels")
            if tidy(texts(variables["keySentences"])) != stimuli.text:
                raise UserError(
                    f"{path} lists other sentences, or another order, than the first subject's."
                )
            labels, region_names = _atlas(variables["meta"][0, 0], self.atlas_name, path)
            counts = {
                labels.size,
                values.shape[1],
                *([] if reliability is None else [len(reliability)]),
            }
            if len(counts) > 1:
                raise ValueError(
                    f"responses, atlas and experiment 1 disagree on the voxels: {counts}"
                )
        space = Space(regions_from_labels(labels, dict(enumerate(region_names, 1))))
        return Recording(values, space, reliability=reliability)


def grouped_sentences(text: list[str], groups: dict[str, Array], chosen: str | None) -> Sentences:
    """Group the sentences by the one of `groups` that the dataset's `group_column` chooses."""
    if (name := chosen or "passage") not in groups:
        raise UserError(f"`group_column` is {name}, but this release has {listing(groups)}.")
    # A topic spans passages, but a sentence's place is still that in its own passage.
    place = {"place in passage": list(map(float, place_in_group(groups["passage"])))}
    return Sentences(text, group=[str(label) for label in groups[name]], columns=place)


def _file_names(content: str) -> list[str]:
    return [f"data_{content}.mat", f"examples_{content}.mat"]


def _read(
    release: list[SourceFile], content: str, names: tuple[str, ...]
) -> tuple[str, Variables] | None:
    """From unpacked files, a folder of them or an archive; data_* before examples_*."""
    for wanted, source in product(_file_names(content), [Path(file.path) for file in release]):
        path = source / wanted if source.is_dir() else source
        if path.name == wanted and path.exists():
            return str(path), read_variables(str(path), str(path), names)
        if source.suffix == ".tar" and source.is_file():
            try:
                with tarfile.open(source) as archive:
                    for member in archive:
                        if Path(member.name).name == wanted and (
                            file := archive.extractfile(member)
                        ):
                            return f"{source}/{wanted}", read_variables(file, str(source), names)
            except tarfile.TarError as error:
                raise UserError(f"{source} is not a whole tar archive: {error}") from None
    return None


def _read_sentences(
    release: list[SourceFile], count: int, names: tuple[str, ...]
) -> tuple[str, Variables]:
    if found := _read(release, f"{count}sentences", names):
        return found
    raise UserError(
        f"There is no {' or '.join(_file_names(f'{count}sentences'))} in "
        f"{listing(file.path for file in release)}."
    )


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


def _reliability(release: list[SourceFile]) -> Array | None:
    """How alike a voxel responds to 180 concepts shown as sentences, pictures and word clouds."""
    responses = []
    for paradigm in _PARADIGMS:
        found = _read(release, f"180concepts_{paradigm}", ("examples", "keyConcept"))
        if found is None:
            return None
        with documented_layout(found[0]):
            order = np.argsort(texts(found[1]["keyConcept"]))
            responses.append(found[1].pop("examples").astype(np.float32)[order])
            if responses[-1].shape != responses[0].shape:
                raise ValueError(f"a shape of {responses[-1].shape} against {responses[0].shape}")
    return np.mean([column_correlation(*pair) for pair in combinations(responses, 2)], axis=0)
