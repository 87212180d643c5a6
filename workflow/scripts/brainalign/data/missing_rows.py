"""Finding the volumes and trials that hold no measurement."""

import numpy as np

from brainalign.arrays import Array

# A value is a fault where it lies this many times further out than nine in ten of its target's.
_STRAY = 200
_SAMPLE_ROWS = 64
# So many targets never all have the same value by chance.
_FEWEST_ALIKE = 4


def with_gaps_marked(values: Array) -> Array:
    """Return rows × targets with NaN in each stray cell, and throughout each missing row.

    A row is missing if it is filled with one value, such as 0, or if most of it is not finite.
    """
    values = np.array(values, np.promote_types(values.dtype, np.float32), order="C")
    highest, lowest = values.max(axis=0), values.min(axis=0)
    if not (finite := np.isfinite([highest, lowest]).all()):
        values[np.isinf(values)] = np.nan
    values[filled := _filled_rows(values)] = np.nan
    centre, spread = _centre_and_spread(values)
    reach = np.where(spread > 0, _STRAY * spread, np.inf)
    # Most runs are whole, and their ranges show that without a look at each cell.
    if (
        finite
        and not filled.any()
        and ((highest <= centre + reach) & (lowest >= centre - reach)).all()
    ):
        return values
    values[(values > centre + reach) | (values < centre - reach)] = np.nan
    lacking = np.isnan(values)
    unrecorded = int(lacking.all(axis=0).sum())
    values[2 * (lacking.sum(axis=1) - unrecorded) > values.shape[1] - unrecorded] = np.nan
    return values


def missing_rows(marked: Array) -> Array:
    """Say which rows of `with_gaps_marked` are missing."""
    missing = np.isnan(marked[:, 0])
    missing[missing] = np.isnan(marked[missing]).all(axis=1)
    return missing


def _filled_rows(values: Array) -> Array:
    varies = np.fmax.reduce(values, axis=0) > np.fmin.reduce(values, axis=0)
    if not varies.any():
        return np.zeros(len(values), bool)
    varying = values if varies.all() else values.compress(varies, axis=1)
    highest = np.fmax.reduce(varying, axis=1)
    alike = highest == np.fmin.reduce(varying, axis=1)
    if varies.sum() >= _FEWEST_ALIKE and not (alike | np.isnan(highest)).all():
        return alike
    # In a few targets, zeros are a filler only where they lie far from all other values.
    zeros = alike & (highest == 0)
    centre, spread = _centre_and_spread(varying[~zeros])
    return zeros & bool((np.abs(centre) > 3 * spread).any())


def _centre_and_spread(values: Array) -> tuple[Array, Array]:
    """Each target's median, and the distance from it within which nine in ten values lie."""
    sample = values[:: max(1, len(values) // _SAMPLE_ROWS)]
    last = np.maximum(np.isfinite(sample).sum(axis=0) - 1, 0)

    def quantile(columns: Array, share: float) -> Array:
        # NaN sorts last. NumPy's own nanquantile would loop over the targets.
        return np.take_along_axis(np.sort(columns, axis=0), (last * share).astype(int)[None], 0)[0]

    centre = quantile(sample, 0.5)
    return centre, quantile(np.abs(sample - centre), 0.9) * (last >= 9)
