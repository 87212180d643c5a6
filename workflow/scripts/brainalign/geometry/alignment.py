"""How far two rows × rows matrices agree beyond their null, and how well that is known."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from brainalign.arrays import Array
from brainalign.geometry.nulls import Null, p_value

# The factor cannot be below one half, but its estimate scatters about that.
_LEAST_FACTOR = 0.3


@dataclass
class Alignment:
    """Of each layer with one brain, in units of the matrices' inner product."""

    product: Array
    # layers × reorderings
    null: Array
    p: Array
    # The part of the product that the null does not explain.
    excess: Array
    # layers × blocks: the excess, plus each block's influence on it.
    blocks: Array
    # The excess's variance, over the one that resampling `blocks` gives.
    variance_factor: Array


def align(
    brain: Array,
    layers: Array,
    null: Null,
    block: Array,
    scale_influence: Callable[[Array], Array],
) -> Alignment:
    """`layers` is layers × rows × rows, and `block` numbers each row's block from 0.

    All matrices have been scaled to a standard size. `scale_influence` gives the share by which
    each row raised the size that its matrix was divided by.
    """
    product = layers.reshape(len(layers), -1) @ brain.ravel()
    brain_part, others = (
        null.informative(brain),
        np.stack([null.informative(one) for one in layers]),
    )
    products = null.products(brain_part, others)
    excess, rows = products[:, 0], len(block)
    member = csr_array((np.ones(rows), (block, np.arange(rows))))
    weights, blocks, factors = member.sum(axis=1) / rows, [], []
    for layer, other, total in zip(layers, others, excess, strict=True):
        pairs = member @ (member @ (brain_part * other)).T
        # A pair of different blocks counts for both, and a pair within a block only once.
        influence = 2 * pairs.sum(axis=1) - pairs.diagonal()
        influence -= total * (member @ (scale_influence(brain) + scale_influence(layer)))
        influence -= weights * influence.sum()
        # Centring and scaling both sides have used up some of the blocks' degrees of freedom.
        blocks.append(total + influence / weights * len(weights) / max(len(weights) - 3, 1))
        factors.append(_variance_factor(pairs, influence))
    return Alignment(
        product,
        (product - excess)[:, None] + products[:, 1:],
        p_value(excess, products[:, 1:]),
        excess,
        np.array(blocks),
        np.array(factors),
    )


def _variance_factor(pairs: Array, influence: Array) -> float:
    """What belongs to a pair of blocks and to neither alone is seen twice by resampling."""
    apart = ~np.eye(len(pairs), dtype=bool)
    means = (pairs * apart).sum(axis=1) / max(len(pairs) - 1, 1)
    interaction = (pairs - means - means[:, None] + means.mean()) * apart
    seen = np.square(influence).sum()
    return max(float(1 - 2 * np.square(interaction).sum() / seen), _LEAST_FACTOR) if seen else 1.0
