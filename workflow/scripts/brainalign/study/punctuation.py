"""The entries of a study's `punctuation`."""

from typing import Self

from pydantic import Field, model_validator

from brainalign.study.section import Section, Text, Unordered

ORIGINAL = "original"
# In a claim, this stands for every scenario but the original.
ALTERED = "altered"


class Scenario(Section):
    """What becomes of each punctuation mark before a model reads the text."""

    pad: Unordered[Text] = Field(default=[], description="Marks that become the PAD token.")
    unk: Unordered[Text] = Field(default=[], description="Marks that become the UNK token.")
    remove: Unordered[Text] = Field(default=[], description="Marks that are deleted.")
    remove_other_punctuation: bool = Field(
        default=False,
        description="Also delete every other character that Unicode counts as punctuation.",
    )
    keep_inside_words: Unordered[Text] = Field(
        default=[], description="Marks that stay where they stand between two letters or digits."
    )

    @property
    def changes_text(self) -> bool:
        """Whether the scenario names any mark at all."""
        return bool(self.pad or self.unk or self.remove or self.remove_other_punctuation)

    @model_validator(mode="after")
    def _check_marks(self) -> Self:
        marks = [*self.pad, *self.unk, *self.remove]
        for mark in marks:
            if marks.count(mark) > 1:
                raise ValueError(
                    f"the mark {mark!r} stands under two of `pad`, `unk` and `remove`."
                )
            if any(character.isspace() for character in mark):
                raise ValueError(f"the mark {mark!r} holds a space.")
        return self
