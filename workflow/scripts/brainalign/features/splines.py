"""Smooth functions of a confound, in an order that can be cut off anywhere."""

import numpy as np

from brainalign.arrays import Array

# Quantiles. Past the outer two, every function is a straight line.
_OUTER_KNOTS = (0.03, 0.97)
_INNER_KNOTS = np.array([8, 4, 12, 2, 14, 6, 10, 1, 3, 5, 7, 9, 11, 13, 15]) / 16
# Keeps a delay far from the response's peak in the basis.
_FLOOR = 0.02


def natural_spline(values: Array, knots_from: Array | None = None, knots: int = 7) -> Array:
    """The values, then one column per inner knot. The first k columns span a natural cubic spline
    with k − 1 inner knots, at quantiles of `knots_from` or else of the values."""
    low, high, *inner = np.quantile(
        values if knots_from is None else knots_from, [*_OUTER_KNOTS, *_INNER_KNOTS[:knots]]
    )

    def cubic(knot: float) -> Array:
        past = np.maximum(values - knot, 0) ** 3 - np.maximum(values - high, 0) ** 3
        return past / (high - knot)

    curves = [cubic(low) - cubic(knot) if low < knot < high else 0 * values for knot in inner]
    return np.column_stack([values, *curves])


def response_shapes(seconds: Array) -> Array:
    """delays × delays, orthonormal: a haemodynamic response, then ever finer changes to it."""
    response = (seconds / 5) ** 5 * np.exp(5 - seconds) + _FLOOR
    place = np.linspace(-1, 1, len(seconds))
    polynomials = np.polynomial.legendre.legvander(place, len(seconds) - 1)
    return np.linalg.qr(response[:, None] * polynomials)[0]
