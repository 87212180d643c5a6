"""The keys of a dataset that several formats share."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from brainalign.study.file_patterns import only_file_named
from brainalign.study.section import Choices, FilePath, Section, Text
from brainalign.study.sources import Download, SourceFile

TextColumn = Annotated[
    Text | None,
    Field(description="The column of text. By default it is `text`, `word` or `sentence`."),
]
GroupColumn = Annotated[
    Text | None,
    Field(
        description="The column that says what is held out whole. By default it is `group` or "
        "`passage`. The Pereira sentences offer `passage` and `topic`."
    ),
]
RepetitionTime = Annotated[
    Annotated[float, Field(ge=0.05, le=30)] | None,
    Field(description="The seconds per volume. A narrative needs it, unless its sidecars give it."),
]
SentenceSet = Annotated[
    Literal[243, 384],
    BeforeValidator(lambda value: int(value) if str(value).isdecimal() else value),
    Field(description="Which of the two sets of sentences is read: `243` or `384`."),
]
STIMULUS_PATH = (
    "A table, a TextGrid, or Gentle's CSV or JSON. The path may hold `{run}`, which in BIDS is the "
    "task. Outside BIDS it may be an address."
)
TranscriptPath = Annotated[
    FilePath | None,
    Field(description="The written text, from which an aligner's words get their punctuation."),
]
SheetNames = Annotated[
    Choices[Text] | None,
    Field(description="The sheet to read where a workbook has several tables. It may be a list."),
]
_FOLDER = "A local copy, which is used in place of downloads; or the root of a BIDS dataset."
Folder = Annotated[FilePath, Field(description=_FOLDER)]


class MatrixOptions(Section):
    """The keys that settle what is unclear about a file of numbers."""

    header: bool | None = Field(
        default=None, description="Whether a table of responses has a header, if that is unclear."
    )
    sheet: SheetNames = None
    variable: Choices[Text] | None = Field(
        default=None,
        description="The array to read from an HDF5, MATLAB or .npz file. Of a list, the first "
        "that the file has.",
    )


class LocalCopy(Section):
    """The keys of a dataset whose files may be on the web."""

    folder: FilePath | None = Field(default=None, description=_FOLDER)
    checksums: dict[str, Annotated[str, Field(pattern="^(md5|sha1|sha256):[0-9a-fA-F]+$")]] = Field(
        default={},
        description="Each file's name with its `sha256:…`, `sha1:…` or `md5:…`, which its download "
        "must match.",
    )


class Release(LocalCopy):
    """The keys of a published dataset that downloads itself."""

    url: Text | None = Field(
        default=None, description="An address in place of the publisher's. It may hold `{subject}`."
    )

    def release_file(self, download: Download, subject: str) -> SourceFile:
        """Find the publisher's file in `folder`, or else say where its download will lie."""
        if self.folder:
            return only_file_named(self.folder, download.name)
        urls = [self.url.replace("{subject}", subject)] if self.url else download.urls
        checksum = self.checksums.get(download.name, None if self.url else download.checksum)
        return download.model_copy(update={"urls": urls, "checksum": checksum}).source_file()


class Anatomy(Section):
    """The keys that describe the voxels or vertices of images."""

    mask: FilePath | None = Field(default=None, description="An image of the targets to read.")
    atlas: FilePath | None = Field(default=None, description="An image of region labels.")
    atlas_labels: FilePath | None = Field(
        default=None, description="A table with the `index` and the `name` of each label."
    )
