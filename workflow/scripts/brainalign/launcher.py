"""Runs one script of workflow/scripts/ as a job, and keeps a wrong result from being stored.

It reads the job's provenance, the script's name and its `--options` from standard input, each
ended by a null byte. The options are the parameters of the script's `main`, with one option for
each field of `settings`. `--log` and `--downloads` are also read here, whatever `main` takes.
"""

import errno
import gc
import inspect
import json
import os
import runpy
import sys
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from brainalign.errors import DataWarning, UserError, about
from brainalign.layout import SCRIPTS
from brainalign.store import Output, Provenance, read_provenance, typed
from brainalign.study.code_digests import code_digest, code_files
from brainalign.study.file_digests import download_content, file_digest, file_state
from brainalign.study.section import Section
from brainalign.study.step_settings import StepSettings

Options = dict[str, list[str]]


def run(provenance: Provenance, script: str, options: Options) -> None:
    """Call a script's `main`. Its result is stored only if its sources still give its key."""
    step = script.removesuffix(".py")
    # Before any of the code is imported, so that no later edit can go unseen.
    code_states = {path: file_state(path) for path in SCRIPTS.glob("**/*.[pj][y2]")}
    main = runpy.run_path(str(SCRIPTS / script))["main"]
    if not gc.isenabled():  # The libraries are in, and need never be searched for garbage.
        gc.freeze()
        gc.enable()
    parameters = inspect.signature(main).parameters
    arguments = {
        name: _argument(name, parameter.annotation, options)
        for name, parameter in parameters.items()
    }
    with about(provenance.section):
        if isinstance(output := arguments.get("output"), Output):
            output.provenance = provenance
            if provenance.code:
                output.verify = _guard(
                    step, arguments["settings"], provenance, options, code_states
                )
        main(**arguments)


def _argument(name: str, kind: Any, options: Options) -> object:
    if inspect.isclass(kind) and issubclass(kind, StepSettings):
        return typed(kind, {key: json.loads(options[_dashed(key)][0]) for key in kind.model_fields})
    values = options[_dashed(name)]
    if kind == list[Path]:
        return [*map(Path, values)]
    if kind == Path | None:
        return Path(values[0]) if values else None
    if kind is Output:
        return Output(Path(values[0]))
    return typed(kind, json.loads(values[0])) if issubclass(kind, Section) else kind(values[0])


def _dashed(name: str) -> str:
    return name.replace("_", "-")


def _guard(
    step: str,
    settings: Any,
    provenance: Provenance,
    options: Options,
    code_states: dict[Path, tuple[int, ...]],
) -> Callable[[], None]:
    """Check the job's sources against its key, and return a check that none was touched since."""
    downloads = [*map(Path, options.get("downloads", []))]
    states = {Path(path): file_state(path) for path in provenance.files}
    states |= {
        path: file_state(path) for folder in downloads for path in [folder, *folder.glob("[!.]*")]
    }
    code = code_files(step, settings.modules())
    states |= {path: code_states.get(path, ()) for path in code}
    if code_digest(code) != provenance.code:
        raise _changed("The code")
    for path, expected in provenance.files.items():
        if not os.path.isfile(path) or file_digest(path) != expected:
            raise _changed(path)
    contents = [download_content(download) for download in downloads]
    contents += [read_provenance(path).downloads for path in _stored_inputs(options)]
    for path, content in (pair for found in contents for pair in found.items()):
        if provenance.downloads.setdefault(path, content) != content:
            raise _changed(path)

    def verify() -> None:
        for path, state in states.items():
            if file_state(path) != state:
                raise _changed(str(path))

    return verify


def _stored_inputs(options: Options) -> list[Path]:
    """The results of other jobs among the options. JSON ends in no file's suffix."""
    inputs = (values for name, values in options.items() if name != "output")
    return [Path(value) for values in inputs for value in values if value.endswith(".h5")]


def _changed(what: str) -> UserError:
    return UserError(f"{what} changed during the run, so nothing was stored. Start it again.")


def explain(error: BaseException) -> str:
    """Word an error for the user. Only a fault of the workflow's own gets a traceback."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT):
            return (
                "Error: the disk or its quota is full. Finished results are unharmed: "
                "free some space and run the same command again."
            )
        cause = cause.__context__
    if isinstance(error, UserError):
        return f"Error: {error}"
    if isinstance(error, MemoryError):
        return f"Error: this job ran out of memory. {error}"
    return "".join(traceback.format_exception(error))


def _read_command() -> tuple[Provenance, str, Options]:
    provenance, script, *words = os.fsdecode(sys.stdin.buffer.read()).split("\0")[:-1]
    options: Options = {}
    for word in words:
        if word.startswith("--"):
            values = options[word[2:]] = []
        else:
            values.append(word)
    return Provenance(**json.loads(provenance)), script, options


def _prepare_process(script: str, log: str | None) -> None:
    # Snakemake limits OpenMP and the BLAS libraries to the job's threads, but not these two.
    threads = os.environ.get("OMP_NUM_THREADS", "1")
    os.environ.update(NUMBA_NUM_THREADS=threads, RAYON_NUM_THREADS=threads)
    # Otherwise a third of the time to import torch goes into collecting garbage.
    gc.disable()
    gc.set_threshold(20_000, 10, 100)
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    if not script.startswith("download"):
        os.environ["HF_HUB_OFFLINE"] = "1"
    if log:
        with open(log, "w") as file:
            os.dup2(file.fileno(), sys.stdout.fileno())
            os.dup2(file.fileno(), sys.stderr.fileno())
        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]


def _show_data_warnings(terminal: int) -> None:
    usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any) -> None:
        if category is DataWarning:
            _tell(terminal, f"Warning: {message}")
        else:
            usual(message, category, *place)

    warnings.showwarning = show  # type: ignore[assignment]


def _tell(terminal: int, text: str) -> None:
    """The terminal gets it too, since the log may lie on the very disk that is full."""
    for stream in (terminal, sys.stderr.fileno()):
        with suppress(OSError):
            os.write(stream, f"\n{text}\n\n".encode())


def main() -> None:
    """Run the command on standard input, with its output in the file that `--log` names."""
    terminal, status = os.dup(sys.stderr.fileno()), 0
    try:
        provenance, script, options = _read_command()
        _prepare_process(script, options["log"][0] if "log" in options else None)
        _show_data_warnings(terminal)
        run(provenance, script, options)
    except Exception as error:
        status = 1
        _tell(terminal, explain(error))
    with suppress(OSError):
        sys.stdout.flush()
    # Every file is closed by now, and tearing torch down would add half a second to each job.
    os._exit(status)


if __name__ == "__main__":
    main()
