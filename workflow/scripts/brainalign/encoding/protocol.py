"""What goes into a cross-validation, and what comes out."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from brainalign.arrays import Array
from brainalign.encoding.draws import Draws
from brainalign.encoding.fitting import Penalty
from brainalign.encoding.folds import Split
from brainalign.encoding.tally import Tally


@dataclass
class Subject:
    """`responses` is rows × targets. `selected` gives the targets that a fold scores."""

    responses: Array
    regions: list[Array] = field(default_factory=list)
    selected: Callable[[Split], Array] | None = None
    neighbours: Array | None = None
    # What the principal components are taken from, if not from the selected targets.
    whole_brain: Array | None = None


@dataclass
class Designs:
    """`load(fold, cells)` gives cells × rows × features. All cells have one width."""

    count: int
    width: int
    load: Callable[[int, slice], Array]


@dataclass
class Protocol:
    splits: list[Split]
    penalty: Penalty
    metrics: list[str]
    # The block of each row.
    block: Array
    confounds: Array | None = None
    components: int = 50
    # Per fold: the searchlight's draws, and the block of each.
    draws: dict[int, tuple[Draws, Array]] = field(default_factory=dict)
    keep_maps: bool = True
    # Whether r is kept per block for each region too, and not only for all targets together.
    regional_blocks: bool = False


@dataclass
class Scores:
    tallies: dict[str, Tally]
    # cells × folds
    fisher: Array
    variance_kept: list[float] = field(default_factory=list)

    def arrays(self, metrics: list[str]) -> dict[str, dict[str, Array]]:
        arrays = {metric: tally.arrays() for metric, tally in self.tallies.items()}
        if "r_components" in metrics:  # Components belong to no region or target.
            arrays["r_components"] = {"regions": arrays["r_components"]["regions"][:, :1]}
        if "fisher_log10_p" in metrics:
            arrays["fisher_log10_p"] = {"regions": np.median(self.fisher, axis=1, keepdims=True)}
        return {metric: arrays[metric] for metric in metrics}
