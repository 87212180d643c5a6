"""Banded ridge: the penalties that are tried for each band of features, and a solver for each.

For each target it minimises ‖y − Σ X_b w_b‖² + Σ α_b ‖w_b‖² over the bands b. The widest band tries
every penalty. Narrow bands try a few each, in all their combinations, at little further cost. Each
further wide band is weighted against the widest, and each weighting takes a decomposition.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor

from brainalign.encoding.fitting import solver_for
from brainalign.encoding.inner_folds import InnerFolds
from brainalign.encoding.narrow_bands import SMALLEST_PENALTY, WithNarrowBands
from brainalign.encoding.ridge import Ridge

# Bands are narrow, from the narrowest up, for as long as they have this many columns together.
NARROW_COLUMNS = 100
_MOST_NARROW_CHOICES, _MOST_WEIGHTINGS = 36, 20
# A narrow band tries the penalties that leave about these shares of its degrees of freedom. The
# first list whose combinations are few enough is taken.
_KEPT_SHARES = ((0.99, 0.8, 0.4, 0.1, 0.015, 0), (0.95, 0.3, 0.03, 0), (0.8, 0.1, 0))
# The variance that a wide band is expected to explain, beside the one that explains most.
_WEIGHTS = (1, 0.1, 0)


@dataclass
class Weighting:
    """One solver of a banded ridge."""

    ridge: Ridge
    # The columns of all bands that it takes, and the factor by which it multiplies each.
    columns: Tensor
    scale: Tensor
    # The solver's choices × bands. A band that it leaves out has an infinite penalty.
    penalties: Tensor


def weightings(
    train: Tensor,
    test: Tensor | None,
    widths: list[int],
    alphas: list[float],
    inner: InnerFolds,
    needed: int | None = None,
) -> Iterator[Weighting]:
    """Yield the solvers among whose choices each target takes the one of least inner error.

    `train` and `test` are rows × the columns of all bands. Without `test`, the solvers can give
    weights. Weightings that lack the band `needed` are skipped. With one band, this is ordinary
    ridge, and a single penalty is that of every band.
    """
    grid, bands = train.new_tensor(alphas), train.split(widths, dim=1)
    places = torch.arange(train.shape[1], device=train.device).split(widths)
    narrow, wide = _narrow_and_wide(widths) if len(alphas) > 1 else ([], [*range(len(widths))])
    choices = _narrow_penalties([bands[band] for band in narrow], grid)
    for factors in _wide_factors([bands[band] for band in wide], search=len(alphas) > 1):
        taken = {band: factor for band, factor in zip(wide, factors, strict=True) if factor}
        if needed in wide and needed not in taken:
            continue
        columns = torch.cat([places[band] for band in [*taken, *narrow]])
        scale = torch.cat([grid.new_full((widths[b],), taken.get(b, 1)) for b in [*taken, *narrow]])
        scale = scale.sqrt()
        # One band is taken as it is, which spares a copy of the design.
        rows, test_rows = (
            side if side is None else (side[:, columns].mul_(scale) if widths[1:] else side)[None]
            for side in (train, test)
        )
        assert rows is not None
        if narrow:
            sizes = columns.new_tensor([widths[band] for band in narrow])
            by_column = choices.repeat_interleave(sizes, dim=1)
            ridge: Ridge = (banded := WithNarrowBands(rows, test_rows, grid, inner, by_column))
            wide_penalty, narrow_penalty = grid[banded.pairs[:, 0]], choices[banded.pairs[:, 1]]
        else:
            solver = solver_for(len(train), len(columns), len(grid), len(inner.folds), test is None)
            ridge, wide_penalty = solver(rows, test_rows, grid, inner), grid
            narrow_penalty = choices
        penalties = grid.new_full((len(wide_penalty), len(widths)), torch.inf)
        penalties[:, [*taken]] = wide_penalty[:, None] / grid.new_tensor([*taken.values()])
        penalties[:, narrow] = narrow_penalty
        del rows, test_rows
        yield Weighting(ridge, columns, scale, penalties)


def _narrow_and_wide(widths: list[int]) -> tuple[list[int], list[int]]:
    """The bands of each kind. The widest is always wide, and comes first."""
    order = sorted(range(len(widths)), key=widths.__getitem__)
    count = int((np.cumsum([widths[band] for band in order[:-1]]) <= NARROW_COLUMNS).sum())
    return order[:count], order[count:][::-1]


def _narrow_penalties(bands: list[Tensor], grid: Tensor) -> Tensor:
    """choices × bands, all from the grid."""
    fitting = (
        shares for shares in _KEPT_SHARES if len(shares) ** len(bands) <= _MOST_NARROW_CHOICES
    )
    shares = next(fitting, _KEPT_SHARES[-1])
    levels = [_levels(band, grid, shares) for band in bands]
    places = _combinations(len(shares), len(bands), _MOST_NARROW_CHOICES)
    chosen = dict.fromkeys(tuple(map(list.__getitem__, levels, place)) for place in places)
    return grid[torch.tensor([*chosen], dtype=torch.long, device=grid.device)]


def _levels(band: Tensor, grid: Tensor, shares: tuple[float, ...]) -> list[int]:
    """The place in the grid of the penalty that comes nearest to each share. The last one is 0."""
    scatter = band.T @ band
    values = torch.linalg.eigvalsh(scatter).clamp_min(0)[:, None]
    smallest = SMALLEST_PENALTY * scatter.diagonal().max()
    kept = (values / (values + grid)).sum(dim=0) / (values / (values + smallest)).sum()
    odds = torch.logit(kept.nan_to_num(0), eps=1e-12)
    distances = (odds - torch.logit(grid.new_tensor(shares[:-1]))[:, None]).abs()
    distances[:, :-1] += 100 * (grid[:-1] < smallest)
    return [*distances.argmin(dim=1).tolist(), len(grid) - 1]


def _wide_factors(bands: list[Tensor], search: bool) -> list[list[float]]:
    """For each weighting, the factor of each band's XXᵀ. Their sum keeps the first one's size."""
    if not search or len(bands) == 1:
        return [[1.0] * len(bands)]
    sizes = np.array([float(torch.linalg.vector_norm(band)) ** 2 or 1.0 for band in bands])
    places = _combinations(len(_WEIGHTS), len(bands), _MOST_WEIGHTINGS, with_first=True)
    weights = np.array(_WEIGHTS)[np.array(places)]
    return (weights / weights.sum(axis=1, keepdims=True) * sizes[0] / sizes).tolist()


def _combinations(
    levels: int, bands: int, most: int, with_first: bool = False
) -> list[tuple[int, ...]]:
    """Ways to give each band a level. `with_first` keeps those in which some band has level 0.

    Where there are more than `most`, they are: all bands alike, each band alone, and a sample.
    """
    if levels**bands - with_first * (levels - 1) ** bands <= most:
        return [way for way in product(range(levels), repeat=bands) if not with_first or 0 in way]
    ways = [(level,) * bands for level in range(1 if with_first else levels)]
    ways += [tuple((levels - 1) * (b != band) for b in range(bands)) for band in range(bands)]
    found, rng = dict.fromkeys(ways), np.random.default_rng(0)
    while len(found) < max(most, len(ways)):
        if 0 in (way := tuple(rng.integers(levels, size=bands).tolist())) or not with_first:
            found[way] = None
    return list(found)
