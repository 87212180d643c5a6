"""The entry of every rule: `python -m brainalign.steps LOG FINGERPRINT THREADS`."""

import errno
import importlib
import json
import os
import sys
import traceback
from contextlib import suppress
from pathlib import Path

from brainalign.errors import UserError
from brainalign.job import Job
from brainalign.layout import spec_path

_THREAD_POOLS = ("OMP", "MKL", "OPENBLAS", "NUMBA", "RAYON")


def run(log: str, fingerprint: str, threads: str) -> None:
    job = Job(**json.loads(Path(spec_path(log)).read_text("utf-8")))
    if job.fingerprint != fingerprint:
        raise UserError("The study, its files or the code changed during the run. Start it again.")
    os.environ.update({f"{pool}_NUM_THREADS": threads for pool in _THREAD_POOLS})
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    if not job.step.startswith("download"):
        os.environ["HF_HUB_OFFLINE"] = "1"
    if job.step != "grid":
        with open(log, "w") as file:
            os.dup2(file.fileno(), sys.stdout.fileno())
            os.dup2(file.fileno(), sys.stderr.fileno())
        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    importlib.import_module(f"brainalign.steps.{job.step}").run(job)


def explain(error: BaseException) -> str:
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


def main() -> None:
    terminal = os.dup(sys.stderr.fileno())
    status = 0
    try:
        run(*sys.argv[1:])
    except Exception as error:
        status = 1
        # The terminal gets it too, since the log may lie on the very disk that is full.
        for stream in (terminal, sys.stderr.fileno()):
            with suppress(OSError):
                os.write(stream, f"\n{explain(error)}\n\n".encode())
    with suppress(OSError):
        sys.stdout.flush()
    # Every file is closed by now, and tearing torch down would add half a second to each job.
    os._exit(status)


if __name__ == "__main__":
    main()
