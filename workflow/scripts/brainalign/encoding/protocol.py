"""What goes into a cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass, field

from brainalign.arrays import Array
from brainalign.encoding.draws import Draws
from brainalign.encoding.fitting import Penalty
from brainalign.encoding.splits import Split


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
    """How designs are fitted and scored, for subjects who share their rows."""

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
