"""Small operations on arrays that every stage of the pipeline needs."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# A column whose spread is below this share of its size holds nothing but float32 rounding.
DUST = 1e-5


def codes(labels: list[str]) -> Array:
    """Number the labels from 0, in the order of their first appearance."""
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    return np.array([numbers[label] for label in labels])


def combined(*labels: Array) -> Array:
    """Number each distinct combination of the labels from 0, in sorted order."""
    return np.unique(np.column_stack(labels), axis=0, return_inverse=True)[1].ravel()


def place_in_group(group: Iterable[Hashable]) -> list[int]:
    """Return each row's place among the rows of its group, from 0."""
    counters: dict[Hashable, Iterator[int]] = defaultdict(itertools.count)
    return [next(counters[label]) for label in group]


def column_correlation(first: Array, second: Array) -> Array:
    """Return Pearson's r of each pair of columns, or 0 where either is constant or not finite."""
    with np.errstate(all="ignore"):
        first, second = first - first.mean(axis=0), second - second.mean(axis=0)
        first_squares = np.einsum("ij,ij->j", first, first).astype(float)
        second_squares = np.einsum("ij,ij->j", second, second)
        r = np.einsum("ij,ij->j", first, second) / np.sqrt(first_squares * second_squares)
    return np.nan_to_num(r, posinf=0, neginf=0)


def finite_mean(values: Array, axis: int) -> Array:
    """Average the finite values. Where there are none, the result is NaN, with no warning."""
    counts = np.isfinite(values).sum(axis=axis)
    return np.nansum(values, axis=axis) / np.where(counts, counts, np.nan)


def renumbered(groups: Iterable[Array], kept: Array, count: int) -> list[Array]:
    """Of `count` things, only `kept` stay. Return each group's remaining members, renumbered."""
    numbers = np.full(count, -1)
    numbers[kept] = np.arange(len(kept))
    return [members[members >= 0] for members in (numbers[group] for group in groups)]
