"""`brainalign init DIR` writes a study folder. Snakemake itself runs it."""

import argparse
import shutil
import sys
from pathlib import Path

from brainalign import __version__
from brainalign.layout import ROOT

_SNAKEFILE = """from brainalign.layout import SNAKEFILE

workflow.include(SNAKEFILE, overwrite_default_target=True)
"""


def init(folder: Path) -> None:
    taken = [n for n in ("Snakefile", "config", "profiles", "slurm") if (folder / n).exists()]
    if taken:
        sys.exit(f"Error: {folder} already holds {', '.join(taken)}. Nothing was written.")
    shutil.copytree(ROOT / "config", folder / "config", ignore=shutil.ignore_patterns("demo"))
    shutil.copytree(ROOT / "profiles", folder / "profiles")
    (folder / "slurm").symlink_to("profiles/slurm")
    (folder / "Snakefile").write_text(_SNAKEFILE)
    print(f"Wrote {folder}. Its config/config.yaml is the demo: run `snakemake -c2` there.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="brainalign", description=__doc__)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("init", help="write a study folder").add_argument("folder", type=Path)
    try:
        init(parser.parse_args().folder)
    except OSError as error:
        sys.exit(f"Error: {error}")
