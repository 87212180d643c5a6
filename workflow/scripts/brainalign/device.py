"""The device that torch works on, and how work is fitted into its memory."""

import os
from collections.abc import Callable
from typing import TypeVar

import torch

from brainalign.errors import UserError

Result = TypeVar("Result")


def choose_device(wanted: str) -> torch.device:
    """Return the device for the study's `device`. A GPU that Slurm gave must be usable."""
    if wanted == "cpu":
        return torch.device("cpu")
    if torch.cuda.is_available():
        return torch.device("cuda")
    if os.environ.get("SLURM_JOB_GPUS") or os.environ.get("SLURM_STEP_GPUS"):
        raise UserError(
            f"Slurm gave this job a GPU, but torch {torch.__version__} finds none. Install a CUDA "
            "build of torch that suits the node's driver, or set `device: cpu` in the study."
        )
    return torch.device("cpu")


def backing_off(work: Callable[[int], Result], size: int) -> tuple[Result, int]:
    """Call `work(size)`, halving the size for as long as the device runs out of memory."""
    while True:
        try:
            return work(size), size
        except torch.OutOfMemoryError:
            if size <= 1:
                raise UserError(
                    "The GPU ran out of memory even at the smallest batch. Use a larger GPU, a "
                    "half `precision` for extraction, or `device: cpu`."
                ) from None
        # Outside the handler, where the failed attempt's tensors have been released.
        torch.cuda.empty_cache()
        size //= 2
        print(f"Out of GPU memory; trying again with a batch size of {size}.")
