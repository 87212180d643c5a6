"""What an import job reads: a user's files, or files that are to be downloaded."""

import re
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BeforeValidator, ImportString, PlainSerializer, TypeAdapter

from brainalign.digests import digest
from brainalign.labels import label_key
from brainalign.layout import OUTPUTS
from brainalign.study.readers import file_type_module
from brainalign.study.section import Section


class Download(Section):
    """One file on the web. Its addresses are tried in turn."""

    urls: list[str]
    name: str
    checksum: str | None = None
    # For an archive: the files to keep, each under any of several names. The first must be there.
    members: list[list[str]] | None = None

    @property
    def key(self) -> str:
        """A dry run knows no more about a download than its address and its checksum."""
        facts = self.model_dump(exclude=None if self.members else {"members"})
        return f"{re.sub(r'[^A-Za-z0-9]+', '_', self.name)[:60]}-{digest(facts, 8)}"

    def source_file(self) -> "SourceFile":
        """Say where the file will lie. For an archive, that is the folder of its members."""
        folder = OUTPUTS["download_data"].format(key=self.key)
        return SourceFile(path=folder if self.members else f"{folder}/{self.name}", download=self)


class SourceFile(Section):
    """One file, with what the placeholders in its pattern stood for."""

    path: str
    run: str | None = None
    repeat: str | None = None
    id: str | None = None
    hemi: str | None = None
    # The number that stood for {order}. Its rank among a subject's files names the story.
    order: int | None = None
    download: Download | None = None

    @property
    def presentation(self) -> tuple[object, ...]:
        """What the files of both hemispheres have in common."""
        return self.run, self.order, self.repeat, self.id

    def belongs_to(self, other: "SourceFile") -> bool:
        """Whether each of this file's placeholders stood for the same in the other file."""
        pairs = zip(self.presentation, other.presentation, strict=True)
        return all(a is None or label_key(str(a)) == label_key(str(b)) for a, b in pairs)


class Source(Section):
    """The files of one import, and the options for reading them. A reader adds the fields."""

    def files(self) -> Iterator[SourceFile]:
        """Yield the files of all fields, in the order in which they are declared."""
        for _, value in self:
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, SourceFile):
                    yield item

    @property
    def main_file(self) -> str:
        """The file that a message about the whole import names."""
        return next(self.files()).path

    def modules(self) -> list[str]:
        """List the readers that this import runs."""
        for_file_types = {file_type_module(file.path) for file in self.files()}
        return [type(self).__module__, *sorted(filter(None, for_file_types))]


def _with_its_class(source: Source) -> dict[str, Any]:
    reader = f"{type(source).__module__}.{type(source).__name__}"
    return {"reader": reader, **source.model_dump(exclude_none=True)}


def _as_its_class(value: object) -> object:
    if not isinstance(value, dict):
        return value
    reader: type[Source] = TypeAdapter(ImportString).validate_python(value["reader"])
    return reader.model_validate({key: item for key, item in value.items() if key != "reader"})


# A source of any reader, which is still of that reader's class after a trip through JSON.
AnySource = Annotated[Source, BeforeValidator(_as_its_class), PlainSerializer(_with_its_class)]
