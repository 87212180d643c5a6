"""Read YAML with every scalar as text, then convert and check it by the schema."""

import copy
import math
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import jsonschema
import yaml

from brainalign.aliases import Settings
from brainalign.errors import UserError, suggestion
from brainalign.layout import ROOT

_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_TYPE_NAMES = {
    "object": "`key: value` lines",
    "array": "a list",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "string": "text",
}


class _TextLoader(yaml.SafeLoader):
    """Keeps `018`, `no` and `1e-2` as typed, and refuses a key given twice."""

    yaml_implicit_resolvers: ClassVar = {"<": yaml.SafeLoader.yaml_implicit_resolvers["<"]}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"the key '{key.value}' is given twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: str | Path) -> Settings:
    try:
        with open(path, "rb") as file:
            content = yaml.load(file, _TextLoader)
    except (OSError, yaml.YAMLError) as error:
        raise UserError(f"{path} cannot be read: {error}") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold `key: value` lines.")
    return content


@cache
def study_schema() -> Settings:
    return yaml.safe_load((ROOT / "workflow/schemas/study.schema.yaml").read_text("utf-8"))


def conform(raw: Settings) -> Settings:
    """The study with typed values and the schema's defaults."""
    study = _convert(raw, study_schema(), [])
    validator = jsonschema.Draft202012Validator(study_schema())
    if error := jsonschema.exceptions.best_match(validator.iter_errors(study)):
        raise UserError(f"{_place(list(error.absolute_path))}: {_explain(error)}")
    return study


def _place(keys: list[Any]) -> str:
    return ".".join(str(key) for key in keys) or "the top level"


def _types(schema: Settings) -> list[str]:
    types = schema.get("type", "string")
    return [types] if isinstance(types, str) else types


def _convert(value: Any, schema: Settings, keys: list[Any]) -> Any:
    types = _types(schema)
    if isinstance(value, dict):
        return _convert_mapping(value, schema, keys) if "object" in types else value
    if isinstance(value, list):
        items = schema.get("items", {})
        return [_convert(item, items, [*keys, index]) for index, item in enumerate(value)]
    text = str(value)
    if not text:
        raise UserError(f"{_place(keys)}: a value is missing.")
    if "array" in types and ("string" not in types or text.isdigit()):
        return _convert([text], schema, keys)
    if "boolean" in types:
        return _BOOLEANS.get(text.lower(), text)
    with suppress(ValueError):
        if "integer" in types:
            return int(text)
        if "number" in types and math.isfinite(float(text)):
            return float(text)
    return text


def _convert_mapping(mapping: Settings, schema: Settings, keys: list[Any]) -> Settings:
    known = schema.get("properties", {})
    defaults = {
        key: copy.deepcopy(sub["default"]) for key, sub in known.items() if "default" in sub
    }
    converted = {}
    for key, value in (defaults | mapping).items():
        sub = known.get(key, schema["additionalProperties"])
        if not sub:
            raise UserError(f"{_place(keys)}: unknown key '{key}'. {suggestion(str(key), known)}")
        converted[str(key)] = _convert(value, sub, [*keys, key])
    return converted


def _explain(error: jsonschema.ValidationError) -> str:
    if error.validator == "type":
        wanted = " or ".join(_TYPE_NAMES[name] for name in _types(error.schema))
        return f"expected {wanted}, but found {error.instance!r}."
    if error.validator == "pattern":
        others = [_TYPE_NAMES[name] for name in _types(error.schema) if name != "string"]
        wanted = " or ".join([*others, error.validator_value.strip("^$")])
        return f"expected {wanted}, but found {error.instance!r}."
    return f"{error.message}."
