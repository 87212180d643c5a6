"""Write the tables of keys in config/README.md from the settings' declarations: `make docs`."""

import json
import re
from collections.abc import Iterator

from pydantic import create_model
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from brainalign.layout import ROOT
from brainalign.study.claims import Claim, Selection
from brainalign.study.controls import Control
from brainalign.study.datasets import dataset_type
from brainalign.study.experiment_keys import Pooling
from brainalign.study.experiments import EXPERIMENT_TYPES
from brainalign.study.models import MODEL_KINDS, FeatureArray, TextModel
from brainalign.study.punctuation import Scenario
from brainalign.study.readers import DATASET_FORMATS
from brainalign.study.section import Section
from brainalign.study.study import Study

PAGE = ROOT / "config/README.md"


def tables() -> dict[str, dict[str, type[Section]]]:
    """Name each table of the page, with the classes whose keys it shows."""
    predictors = tuple(kind for kind in MODEL_KINDS.values() if kind is not FeatureArray)
    return {
        "study": {"": Study},
        "text model": {"": TextModel},
        "feature array": {"": FeatureArray},
        "predictor": {"": create_model("Predictors", __base__=predictors[::-1])},
        "control": {"": Control},
        "dataset": {name: dataset_type(name) for name in DATASET_FORMATS},
        "experiment": {str(kind): settings for kind, settings in EXPERIMENT_TYPES.items()},
        "scenario": {"": Scenario},
        "claim": {"": Claim},
        "selection": {"": Selection},
    }


def declared_keys(kind: type[Section], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Yield each key. A section without a description of its own is shown by its keys."""
    for key, declared in zip(kind.key_names(), kind.model_fields.values(), strict=True):
        if declared.description is None:
            assert isinstance(declared.annotation, type) and issubclass(
                declared.annotation, Section
            ), key
            yield from declared_keys(declared.annotation, f"{prefix}{key}.")
        else:
            yield prefix + key, declared


def _default(declared: FieldInfo) -> str:
    if declared.is_required():
        return "required"
    value = declared.default
    value = value.encoder if isinstance(value, Pooling) else to_jsonable_python(value)
    if value in (None, [], {}, [{}]):
        return ""
    if isinstance(value, list) and isinstance(value[0], float):
        return f"the powers of ten from {value[0]:g} to {value[-1]:g}"
    return (
        f"`{value:g}`"
        if isinstance(value, float)
        else f"`{json.dumps(value).replace(chr(34), '')}`"
    )


def _table(classes: dict[str, type[Section]]) -> str:
    keys: dict[str, dict[str, FieldInfo]] = {}
    for name, kind in classes.items():
        for key, declared in declared_keys(kind):
            keys.setdefault(key, {})[name] = declared
    rows = [["Key", "Only for", "Default", "Meaning"], ["---"] * 4]
    for key, by_class in keys.items():
        defaults = {name: _default(declared) for name, declared in by_class.items()}
        default = "; ".join(f"{text} for {name}" for name, text in defaults.items() if text)
        if len(set(defaults.values())) == 1:
            default = next(iter(defaults.values()))
        only_for = ", ".join(by_class) * (len(by_class) < len(classes))
        rows.append([f"`{key}`", only_for, default, str(next(iter(by_class.values())).description)])
    if len(classes) == 1:
        rows = [[row[0], *row[2:]] for row in rows]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def generated_page() -> str:
    """Return the page, with the table after each marker written anew."""
    return re.sub(
        r"(<!-- keys of (.*) -->\n\n)(\|.*\n)*",
        lambda match: match[1] + _table(tables()[match[2]]),
        PAGE.read_text("utf-8"),
    )


if __name__ == "__main__":
    PAGE.write_text(generated_page(), "utf-8")
