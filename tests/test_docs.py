"""The manual and the architecture say what is so."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from brainalign.layout import OUTPUTS, ROOT
from brainalign.results import quality, score_rows
from brainalign.stats import ceiling_table as ceilings
from brainalign.stats import claims, contrasts, leaderboard, regression
from brainalign.study.load import load_study
from brainalign.study.schema import study_schema
from support.studies import table

PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "config/README.md",
    *sorted((ROOT / "docs").glob("*.md")),
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.parametrize("text", [text for page in PAGES for text in blocks(page, "yaml")])
def test_every_study_shown_is_valid(here, text):
    Path("shown.yaml").write_text(text)
    whole = {"models", "experiments"} <= set(yaml.safe_load(text))
    study = load_study([ROOT / "config/config.yaml"] * (not whole) + ["shown.yaml"])
    assert all(set(entries) <= set(study[key]) for key, entries in yaml.safe_load(text).items())


def schema_words(schema):
    for key, sub in schema.get("properties", {}).items():
        yield key
        yield from schema_words(sub)
    yield from map(str, schema.get("enum", []))
    for key in ("items", "additionalProperties"):
        if schema.get(key):
            yield from schema_words(schema[key])


def test_every_key_column_and_rule_is_documented():
    def words(page):
        return set(re.findall(r"\w+", (ROOT / page).read_text()))

    assert set(schema_words(study_schema())) - words("config/README.md") == set()
    tables = [
        module.COLUMNS for module in (ceilings, claims, contrasts, leaderboard, regression, quality)
    ]
    columns = {
        re.sub("_(low|high)$", "", name)
        for names in [*tables, score_rows.HEAD_COLUMNS]
        for name in names
    }
    assert columns - words("docs/outputs.md") == set()
    assert set(OUTPUTS) - words("docs/architecture.md") == {"grid"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_imports_run_one_way():
    order = re.findall(
        r"`(\w+)/`",
        "\n".join(
            re.findall(r"^\| (`\w+/`.*?) \|", (ROOT / "docs/architecture.md").read_text(), re.M)
        ),
    )
    package = ROOT / "workflow/scripts/brainalign"
    assert set(order) == {path.parent.name for path in package.glob("*/__init__.py")}
    # The package's own __init__.py is the public API, which stands above everything else.
    for path in set(package.glob("**/*.py")) - {package / "__init__.py"}:
        later = order[order.index(path.parent.name) + 1 :] if path.parent != package else order
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                assert not node.level and not any(
                    node.module.startswith(f"brainalign.{name}") for name in later
                ), path
            elif isinstance(node, ast.Import):
                assert not any(alias.name.startswith("brainalign") for alias in node.names), path


@pytest.mark.slow
def test_the_tutorial_runs(here):
    script = "\n".join(blocks(ROOT / "docs/tutorial.md", "sh"))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-ec", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert {"distilgpt2", "smollm"} < set(table(root="my-study/results")["model"])
    assert "explain most of the raw score" in Path("my-study/results/report.html").read_text()
