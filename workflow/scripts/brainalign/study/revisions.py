"""Entries of `models` that list several revisions. Each revision becomes an entry of its own."""

import re
from typing import Any

from brainalign.errors import UserError, listing

_COMMIT = re.compile(r"[0-9a-f]{40}")


def with_revisions_expanded(raw: dict[str, Any]) -> dict[str, Any]:
    """Return a study file's content with an entry `NAME@REVISION` for each listed revision.

    In an experiment's or a claim's list of models, `NAME` stands for all of them.
    """
    if not isinstance(raw.get("models"), dict):
        return raw
    models: dict[Any, Any] = {}
    groups: dict[str, list[str]] = {}
    for name, entry in raw["models"].items():
        expanded = {name: entry}
        if isinstance(entry, dict) and isinstance(revisions := entry.get("revision"), list):
            expanded = {f"{name}@{_short(r)}": entry | {"revision": r} for r in revisions}
            if not revisions or len(expanded) < len(revisions):
                raise UserError(f"models.{name}.revision: list at least one, and each only once.")
            groups[str(name)] = list(expanded)
        if twice := set(expanded) & set(models):
            raise UserError(f"models: {listing(twice)} is defined twice.")
        models |= expanded
    if not groups:
        return raw
    uses = {key: _expanded(raw[key], groups) for key in ("experiments", "claims") if key in raw}
    return raw | uses | {"models": models}


def _short(revision: object) -> str:
    return str(revision)[: 8 if _COMMIT.fullmatch(str(revision)) else None]


def _expanded(value: Any, groups: dict[str, list[str]]) -> Any:
    """A control is one set of features, so it must name its revision."""
    if isinstance(value, list):
        return [_expanded(item, groups) for item in value]
    if not isinstance(value, dict):
        return value
    found = {}
    for key, item in value.items():
        if key in ("models", "model") and not isinstance(item, dict):
            names = item if isinstance(item, list) else [item]
            found[key] = [one for name in names for one in groups.get(str(name), [name])]
        else:
            found[key] = item if key == "controls" else _expanded(item, groups)
    return found
