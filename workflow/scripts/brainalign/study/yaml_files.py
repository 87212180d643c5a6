"""Study files as YAML in which every value stays as it was typed."""

from collections.abc import Iterator, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, ClassVar

import yaml

from brainalign.errors import UserError


class _TextLoader(yaml.SafeLoader):
    """Keeps `018`, `no` and `1e-2` as text, and refuses a key given twice."""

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


def read_yaml(path: str | Path, loader: type[yaml.SafeLoader] = _TextLoader) -> dict[str, Any]:
    """Read a YAML file of `key: value` lines, by default with every value as text."""
    try:
        with open(path, "rb") as file:
            content = yaml.load(file, loader)
    except (OSError, yaml.YAMLError) as error:
        raise UserError(f"{path} cannot be read: {error}") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold `key: value` lines.")
    return content


def merged(layers: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Lay each mapping over the earlier ones, key by key, as Snakemake does."""
    return reduce(_laid_over, layers, {})


def _laid_over(base: dict[str, Any], top: dict[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in top.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = _laid_over(base[key], value) if both else value
    return result


def as_typed(config: dict[str, Any], files: Sequence[str | Path]) -> dict[str, Any]:
    """Restore the spelling of each value in Snakemake's config that came from these files.

    Snakemake reads the subject `010` as 8 and `no` as false. For a module, the config may be any
    section of a file, and the importing workflow may have changed parts of it.
    """
    sections = [
        pair
        for path in reversed(files)
        for pair in _sections(read_yaml(path, yaml.SafeLoader), read_yaml(path))
    ]
    # Where a file holds several studies, the one that was passed on goes first.
    for parsed, text in sorted(sections, key=lambda pair: pair[0] != config):
        config = _respelled(config, parsed, text)
    return config


def _sections(parsed: Any, text: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(parsed, dict) and isinstance(text, dict):
        yield parsed, text
        if "datasets" not in text:
            for pair in zip(parsed.values(), text.values(), strict=False):
                yield from _sections(*pair)


def _respelled(value: Any, parsed: Any, text: Any) -> Any:
    if not (isinstance(value, dict) and isinstance(parsed, dict)):
        return text if value == parsed else value
    if len(parsed) != len(text):
        raise UserError(f"YAML reads two of the names {list(text)} as one. Put them in quotes.")
    names = dict(zip(parsed, text, strict=True))
    return {
        names.get(key, key): _respelled(item, parsed[key], text[names[key]])
        if key in names
        else item
        for key, item in value.items()
    }
