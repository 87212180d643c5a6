"""Where the workflow's own files lie, and where it writes."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
SNAKEFILE = str(ROOT / "Snakefile")
SCRIPTS = ROOT / "workflow/scripts"

_CONDITION = "{model}/{position}/{punctuation}"
_GRID_PART = "{experiment}/" + _CONDITION + "/sub-{subject}.layer-{layer}.seed-{seed}"
RESOURCES = "resources"
_DATASET = RESOURCES + "/datasets/{dataset}"

# The result that each step stores. Its placeholders are the wildcards of the step's rule.
OUTPUTS = {
    "download_data": "resources/downloads/{key}",
    "download_model": "resources/models/{key}.json",
    "import_stimuli": _DATASET + "/stimuli.{key}.h5",
    "import_subject": _DATASET + "/subjects/{subject}.{key}.h5",
    "simulate_subject": _DATASET + "/simulated/{subject}.{key}.h5",
    "import_features": _DATASET + "/features/{model}.{key}.h5",
    "look_up_words": _DATASET + "/looked-up/{model}.{key}.h5",
    "plan_folds": "results/splits/{dataset}/folds.{key}.h5",
    "split_rows": "results/splits/{dataset}/sub-{subject}.{key}.h5",
    "extract": "results/features/{dataset}/" + _CONDITION + "/seed-{seed}.{key}.h5",
    "design": "results/designs/{dataset}/" + _CONDITION + "/seed-{seed}.{key}.h5",
    "fit_controls": "results/controls/{experiment}/sub-{subject}.{key}.h5",
    "score": "results/scores/" + _GRID_PART + ".{key}.h5",
    "geometry": "results/geometry/" + _GRID_PART + ".{key}.h5",
    "test_targets": "results/targets/{experiment}/{model}/sub-{subject}.{key}.h5",
    "fit_weights": "results/weights/{experiment}/{model}/sub-{subject}.{key}.h5",
    "ceiling": "results/ceilings/{experiment}.{key}.h5",
    "gather_tables": "{root}/records/gathered.{key}.h5",
    "compute_statistics": "{root}/records/statistics.{key}.json",
    "draw_figures": "{root}/records/figures.{key}.json",
    "write_report": "{root}/records/report.{key}.json",
}

COMPLETE, PARTIAL, OUTDATED = "results", "results/partial", "results/outdated"
# The summary steps in the order in which they run, and what each writes at a fixed path.
SUMMARIES = {
    "gather_tables": [
        f"tables/{name}.tsv"
        for name in ("scores", "heads", "ceilings", "models", "significant", "quality", "missing")
    ]
    + ["folds"],
    "compute_statistics": [
        f"tables/{name}.tsv"
        for name in (
            *("leaderboard", "contrasts", "claims", "regression"),
            *("region_leaderboard", "region_contrasts"),
        )
    ],
    "draw_figures": ["figures", "maps"],
    "write_report": ["report.html"],
}

# The value of the wildcard `subject` or `layer` in a job that covers all of them.
UNSPLIT = "all"
# The value of the wildcard `model` in the jobs that score the baselines.
BASELINES = "baselines"


def log_pattern(step: str) -> str:
    """Return the pattern of a step's log files, which has the wildcards of its output."""
    tail = "{root}" if step in SUMMARIES else OUTPUTS[step][OUTPUTS[step].find("{") :]
    return f"logs/{step}/{re.sub(r'[.](h5|json)$', '', tail)}.log"


def checked_marker(features: str) -> str:
    """Name the file that says that the data were checked before these features were extracted."""
    return features.removesuffix(".h5") + ".checked"


def records_of(step: str, root: Path) -> list[Path]:
    """Find a summary step's records under `root`. Those of formats 1 and 2 have no key."""
    name = Path(OUTPUTS[step].format(root="", key="*")).name
    return sorted((root / "records").glob(name.replace(".*", "*")))


def slug(name: str) -> str:
    """Turn a user's name into one harmless part of a path. No two names share a slug."""
    unsafe = r"^." if name == UNSPLIT else r"^[.-]"
    return re.sub(
        unsafe + r"|[^A-Za-z0-9._-]",
        lambda match: "".join(f"+{byte:02X}" for byte in match.group().encode()),
        name,
    )
