"""What goes into a cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass, field

from brainalign.arrays import Array
from brainalign.data.columns import Columns
from brainalign.encoding.draws import Draws
from brainalign.encoding.fitting import Penalty
from brainalign.encoding.splits import Split
from brainalign.results.scores import MOST_TESTED_REGIONS


@dataclass
class Subject:
    """`responses` is rows × targets. `selected` gives the targets that a fold scores."""

    responses: Array | Columns
    regions: list[Array] = field(default_factory=list)
    selected: Callable[[Split], Array] | None = None
    neighbours: Array | None = None
    # What the principal components are taken from, if not from the selected targets.
    whole_brain: Array | Columns | None = None
    # For a fold's number: the stored arrays of the controls' own fit.
    controls_fit: Callable[[int], dict[str, Array]] | None = None


@dataclass
class Designs:
    """`load(fold, cells)` gives cells × rows × features. All cells have one width, which a
    baseline's may differ from in some folds.
    """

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
    # The bands that a model is fitted jointly with, of one cell each. The confounds are one.
    controls: list[Designs] = field(default_factory=list)
    components: int = 50
    # Per fold: the searchlight's draws, and the block of each.
    draws: dict[int, tuple[Draws, Array]] = field(default_factory=dict)
    keep_maps: bool = True
    # Up to so many regions each get their scores by block, as all targets together always do.
    most_regions: float = MOST_TESTED_REGIONS
