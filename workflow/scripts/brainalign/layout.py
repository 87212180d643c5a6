"""Where the workflow's own files lie, and where it writes."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
SNAKEFILE = str(ROOT / "Snakefile")

_CONDITION = "{model}/{position}/{punctuation}"
_CELL = "{experiment}/" + _CONDITION + "/sub-{subject}.layer-{layer}.seed-{seed}"
_DATASET = "resources/datasets/{dataset}"

# Each step's main output. Its placeholders are the wildcards of the step's rule.
OUTPUTS = {
    "download_data": "resources/downloads/{key}",
    "download_model": "resources/models/{key}.json",
    "import_stimuli": _DATASET + "/stimuli.h5",
    "import_subject": _DATASET + "/subjects/{subject}.h5",
    "simulate_subject": _DATASET + "/simulated/{subject}.h5",
    "import_features": _DATASET + "/features/{model}.h5",
    "plan_folds": "results/folds/{experiment}.json",
    "extract": "results/features/{dataset}/" + _CONDITION + "/{key}.h5",
    "design": "results/designs/{dataset}/" + _CONDITION + "/{key}.h5",
    "score": "results/scores/" + _CELL + ".h5",
    "geometry": "results/geometry/" + _CELL + ".h5",
    "ceiling": "results/ceilings/{experiment}.h5",
    "gather_tables": "{root}/records/gathered.h5",
    "test_effects": "{root}/records/statistics.json",
    "draw_figures": "{root}/records/figures.json",
    "write_report": "{root}/records/report.json",
    "grid": "grid",
}

COMPLETE, PARTIAL, OUTDATED = "results", "results/partial", "results/outdated"
# The further outputs of the gathering steps, in the order in which they run.
PRODUCTS = {
    "gather_tables": [
        f"tables/{name}.tsv"
        for name in ("scores", "heads", "ceilings", "models", "quality", "missing")
    ],
    "test_effects": [
        f"tables/{name}.tsv" for name in ("leaderboard", "contrasts", "claims", "regression")
    ],
    "draw_figures": ["figures", "maps"],
    "write_report": ["report.html"],
}

UNSPLIT = "all"
BASELINES = "baselines"


def products(step: str, root: str = "{root}") -> list[str]:
    return [f"{root}/{name}" for name in PRODUCTS[step]]


def log_pattern(step: str) -> str:
    tail = OUTPUTS[step][OUTPUTS[step].find("{") :] if "{" in OUTPUTS[step] else step
    return f"logs/{step}/{re.sub(r'[.](h5|json)$', '', tail)}.log"


def spec_path(log: str) -> str:
    """A job's settings lie beside its log."""
    return log.removesuffix(".log") + ".job.json"


def slug(name: str) -> str:
    """A user's name as one harmless part of a path. No two names share a slug."""
    unsafe = r"^." if name == UNSPLIT else r"^[.-]"
    return re.sub(
        unsafe + r"|[^A-Za-z0-9._-]",
        lambda match: "".join(f"+{byte:02X}" for byte in match.group().encode()),
        name,
    )
