"""The base of all settings, the kinds of value that they share, and messages about mistakes."""

import os
from collections.abc import Iterable
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from brainalign.errors import UserError, listing, suggestion
from brainalign.layout import ROOT

Item = TypeVar("Item")
Part = TypeVar("Part", bound="Section")

# What each of pydantic's errors of type says was expected.
_EXPECTED = {
    "bool": "true or false",
    "dict": "`key: value` lines",
    "model": "`key: value` lines",
    "float": "a number",
    "finite": "a number",
    "int": "a whole number",
    "list": "a list",
    "string_type": "text",
}


class Section(BaseModel):
    """Some keys of a study file. Each field declares one key, with its default and its meaning."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @classmethod
    def key_names(cls) -> list[str]:
        """List the keys as a study file spells them."""
        return [declared.alias or name for name, declared in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, raw: Any) -> Any:
        for key in raw if isinstance(raw, dict) else ():
            if key not in cls.key_names():
                raise ValueError(f"unknown key '{key}'. {suggestion(str(key), cls.key_names())}")
        return raw

    @classmethod
    def parse(cls, raw: object, where: str = "") -> Self:
        """Convert and check what a study file holds at the place `where`."""
        try:
            return cls.model_validate(raw)
        except ValidationError as error:
            raise UserError(_explain(error.errors(), raw, where)) from None

    def part(self, kind: type[Part]) -> Part:
        """Return only those of the settings that `kind`, one of this class's bases, declares."""
        return kind.model_construct(**{name: getattr(self, name) for name in kind.model_fields})


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple | dict) else [value]


def _distinct(values: list[Item]) -> list[Item]:
    for index, value in enumerate(values):
        if value in values[:index]:
            raise ValueError(f"{value!r} is listed twice.")
    return values


def _expand_home(path: str) -> str:
    return os.path.expanduser(path.replace("{brainalign}", str(ROOT)))


Text = Annotated[str, Field(min_length=1)]
Name = Annotated[str, Field(min_length=1, max_length=60)]
FilePath = Annotated[Text, AfterValidator(_expand_home)]
Count = Annotated[int, Field(ge=1)]
Index = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
# A single value may stand for a list of one.
AnyList = Annotated[list[Item], BeforeValidator(_as_list)]
DistinctList = Annotated[AnyList[Item], AfterValidator(_distinct)]
FilledList = Annotated[list[Item], Field(min_length=1), BeforeValidator(_as_list)]
Choices = Annotated[FilledList[Item], AfterValidator(_distinct)]
# Sorted, so that the order in the study file changes no key.
Unordered = Annotated[DistinctList[Item], AfterValidator(sorted)]
UnorderedChoices = Annotated[Choices[Item], AfterValidator(sorted)]


def check_defined(where: str, names: Iterable[str], defined: Iterable[str]) -> None:
    """Refuse a name that the study does not define."""
    for name in names:
        if name not in defined:
            if revisions := [other for other in defined if other.startswith(f"{name}@")]:
                raise UserError(f"{where}: name one revision of '{name}': {listing(revisions)}.")
            raise UserError(f"{where}: '{name}' is not defined. {suggestion(name, defined)}")


def _explain(errors: list[ErrorDetails], raw: object, where: str) -> str:
    """Describe the first mistake. Where a key takes several types, each gave an error."""
    located = [(*_locate(error, raw), error) for error in errors]
    first = located[0][0]
    keys, found = max(
        ((keys, found) for keys, found, _ in located if keys[: len(first)] == first),
        key=lambda pair: len(pair[0]),
    )
    place = ".".join([where] * bool(where) + keys) or "the top level"
    if found in ("", None):
        return f"{place}: a value is missing."
    expected = []
    for error in (error for other_keys, _, error in located if other_keys == keys):
        if error["type"] == "missing":
            return f"{place}: the key `{error['loc'][-1]}` is missing."
        if error["type"] == "value_error":
            return f"{place}: {error['ctx']['error']}"
        if error["type"] == "literal_error":
            expected.append(error["ctx"]["expected"])
        elif phrases := [
            _EXPECTED[start] for start in _EXPECTED if error["type"].startswith(start)
        ]:
            expected += phrases
        else:
            return f"{place}: {error['msg'].replace(' after validation', '')}, but found {found!r}."
    return f"{place}: expected {' or '.join(dict.fromkeys(expected))}, but found {found!r}."


def _locate(error: ErrorDetails, raw: Any) -> tuple[list[str], object]:
    """Follow an error to its value. Its path also holds pydantic's names of types, which go."""
    keys: list[str] = []
    for key in error["loc"]:
        if key == "[key]":
            return keys, keys[-1]
        if key in (
            raw if isinstance(raw, dict) else range(len(raw) if isinstance(raw, list) else 0)
        ):
            keys.append(str(key))
            raw = raw[key]
    return keys, raw
