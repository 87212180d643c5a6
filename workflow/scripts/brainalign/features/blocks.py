"""A model's stack of blocks, which can be made to stop early."""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import Tensor, nn


class Blocks:
    """Watches the blocks as the model calls them. Calls are counted, since ALBERT reuses a block.

    After `deepest` calls, each further block only hands on the output of the last one that ran.
    The model's own loop goes on, so it gives every earlier layer exactly as it would have.
    """

    def __init__(self, module: nn.Module) -> None:
        self.deepest: int | None = None
        self.first_input: Tensor | None = None
        self.first_output: Any = None
        self._calls, self._last_output = 0, None
        stacks = [part for part in module.modules() if isinstance(part, nn.ModuleList)]
        for block in max(stacks, key=_parameters, default=nn.ModuleList()):
            block.forward = partial(self._call, block.forward)

    def begin(self) -> None:
        """Get ready for a pass through the model."""
        self._calls, self._last_output, self.first_input, self.first_output = 0, None, None, None

    def _call(self, forward: Callable[..., Any], *args: Any, **options: Any) -> Any:
        self._calls += 1
        if self.deepest is None or self._calls <= self.deepest:
            self._last_output = forward(*args, **options)
        if self._calls == 1:
            self.first_input = args[0] if args else options.get("hidden_states")
            self.first_output = self._last_output
        return self._last_output


def _parameters(module: nn.Module) -> int:
    return sum(weight.numel() for weight in module.parameters())
