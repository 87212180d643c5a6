"""Put a model on the CPU, on one GPU, or across all the GPUs that the job has."""

from typing import Any

import torch

from brainalign.errors import UserError

# The rest of each GPU's free memory is kept for the batches.
_WEIGHT_SHARE = 0.85
_TOO_LARGE = (
    "Its weights do not fit on the job's GPUs. Use a half `precision`, `device: cpu`, or more "
    "GPUs, as with `--set-resources extract:gpu=2`."
)


def place(module: Any, device: torch.device) -> None:
    """Move a loaded model to the device, and to further GPUs only if it is too large for one."""
    if device.type == "cpu":
        return
    free = [torch.cuda.mem_get_info(gpu)[0] for gpu in range(torch.cuda.device_count())]
    try:
        if len(free) == 1 or module.get_memory_footprint() <= _WEIGHT_SHARE * free[0]:
            module.to(device)
            return
        from accelerate import dispatch_model

        dispatch_model(module, gpu_of_each_part(module, free))
    except torch.OutOfMemoryError:
        raise UserError(_TOO_LARGE) from None


def gpu_of_each_part(module: Any, free_bytes: list[int]) -> dict[str, int]:
    """Share the model out among the GPUs in order, with every block whole on one of them."""
    from accelerate import infer_auto_device_map

    room = {gpu: int(_WEIGHT_SHARE * free) for gpu, free in enumerate(free_bytes)}
    stacks = (part for part in module.modules() if isinstance(part, torch.nn.ModuleList))
    blocks = sorted({type(block).__name__ for stack in stacks for block in stack})
    places = infer_auto_device_map(module, room, no_split_module_classes=blocks)
    if not set(places.values()) <= set(room):
        raise UserError(_TOO_LARGE)
    return dict(places)
