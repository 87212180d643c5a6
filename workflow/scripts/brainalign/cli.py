"""Set up a study folder, predict from one or free space in it. Snakemake itself runs the study."""

import argparse
import shutil
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path

from brainalign import __version__, load
from brainalign.errors import UserError, about
from brainalign.layout import ROOT
from brainalign.store import remove
from brainalign.study.cleanup import size_of, unneeded_results
from brainalign.study.study import parse_study
from brainalign.study.yaml_files import read_yaml

_SNAKEFILE = """from brainalign.layout import SNAKEFILE


include: SNAKEFILE


# An included file cannot set the default target.
rule study:
    default_target: True
    input:
        rules.all.input,
"""


def init(folder: Path) -> None:
    """Write a study folder that holds the demo, the other shipped studies and the profiles."""
    taken = [n for n in ("Snakefile", "config", "profiles", "slurm") if (folder / n).exists()]
    if taken:
        sys.exit(f"Error: {folder} already holds {', '.join(taken)}. Nothing was written.")
    shutil.copytree(ROOT / "config", folder / "config", ignore=shutil.ignore_patterns("demo"))
    shutil.copytree(ROOT / "profiles", folder / "profiles")
    (folder / "slurm").symlink_to("profiles/slurm")
    (folder / "Snakefile").write_text(_SNAKEFILE)
    print(f"Wrote {folder}. Its config/config.yaml is the demo: run `snakemake -c2` there.")


def clean(study_files: list[Path], folder: Path, delete: bool) -> None:
    """List the results in the folder that none of the studies needs, and delete them if asked."""
    contents = {path: read_yaml(path) for path in study_files}
    with chdir(folder):
        if delete and any(Path(".snakemake/locks").glob("*")):
            raise UserError(
                f"Snakemake is running in {folder}. If it is not, run `snakemake --unlock` there."
            )
        studies = []
        for path, content in contents.items():
            with about(str(path)):
                studies.append(parse_study(content))
        sizes = {path: size_of(path) for path in unneeded_results(studies)}
        for path, size in sizes.items():
            print(f"{size / 1e6:12,.2f} MB  {path}")
        total = f"{len(sizes):,} results of {sum(sizes.values()) / 1e6:,.2f} MB"
        if delete:
            for path in sizes:
                remove(path)
            print(f"Deleted these {total}.")
        elif sizes:
            print(f"None of the named studies needs these {total}. Add --delete to delete them.")
        else:
            print("Every stored result is needed.")


def predict(arguments: argparse.Namespace) -> None:
    """Write the predicted responses as a table, with a column for each target."""
    from brainalign.results.tsv import format_row, table_file

    study, output = load(arguments.directory), arguments.output
    if output and output.exists():
        raise UserError(f"{output} exists already. Nothing was written.")
    with redirect_stdout(sys.stderr):
        stimuli, names = (
            arguments.sentences or arguments.stimuli,
            (arguments.experiment, arguments.model),
        )
        rows = study.predict(stimuli, *names, arguments.subject, volumes=arguments.volumes)
    simulated = study.files(arguments.experiment).simulated
    header = [rows.index.name, *map(str, rows.columns), "simulated"]
    labelled = zip(rows.index.tolist(), rows.to_numpy().tolist(), strict=True)
    lines = (format_row([label, *values, simulated]) + "\n" for label, values in labelled)
    if output:
        with table_file(output, header) as file:
            file.writelines(lines)
    else:
        sys.stdout.writelines([format_row(header) + "\n", *lines])


def _add_predict_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("experiment", help="an experiment that has `keep: [weights]`")
    parser.add_argument("model")
    parser.add_argument("--subject", required=True)
    given = parser.add_mutually_exclusive_group(required=True)
    given.add_argument("--sentences", nargs="+", metavar="TEXT")
    given.add_argument("--stimuli", type=Path, metavar="FILE", help="sentences, or a timed story")
    parser.add_argument("--volumes", type=int, help="the length of a story's run")
    parser.add_argument("-d", "--directory", type=Path, default=Path(), help="the working folder")
    parser.add_argument(
        "-o", "--output", type=Path, help="a new TSV file, in place of the terminal"
    )


def main() -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser(prog="brainalign", description=__doc__)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("init", help="write a study folder").add_argument("folder", type=Path)
    cleaning = commands.add_parser("clean", help="list or delete the results that no study needs")
    cleaning.add_argument(
        "studies", nargs="+", type=Path, help="every study file that still uses the working folder"
    )
    cleaning.add_argument("-d", "--directory", type=Path, default=Path(), help="the working folder")
    cleaning.add_argument("--delete", action="store_true", help="delete what is listed")
    _add_predict_options(commands.add_parser("predict", help="predict responses to new stimuli"))
    arguments = parser.parse_args()
    try:
        if arguments.command == "init":
            init(arguments.folder)
        elif arguments.command == "predict":
            predict(arguments)
        else:
            clean(arguments.studies, arguments.directory, arguments.delete)
    except (OSError, UserError) as error:
        sys.exit(f"Error: {error}")
