"""MATLAB files, read without squeezing so that arrays of one element keep their nesting."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from brainalign.arrays import Array
from brainalign.errors import UserError

# A file's variables by name.
Variables = dict[str, Array]


@contextmanager
def documented_layout(path: str) -> Iterator[None]:
    """Releases change without notice. A surprise in one is a message, not a traceback."""
    try:
        yield
    except (KeyError, IndexError, ValueError, TypeError) as error:
        raise UserError(
            f"{path} does not have the layout that docs/data.md describes "
            f"({type(error).__name__}: {error})."
        ) from None


def read_variables(file: str | IO[bytes], path: str, names: Sequence[str]) -> Variables:
    """Read the named variables. `path` names the file in messages."""
    try:
        return loadmat(file, variable_names=names)
    except (MatReadError, ValueError, OSError, NotImplementedError, TypeError, zlib.error) as error:
        raise UserError(f"{path} is not a whole MATLAB v6 or v7 file: {error}") from None


def text(element: Any) -> str:
    """Return the text in a cell array's element, however deeply it is nested."""
    while isinstance(element, np.ndarray):
        element = element.flat[0] if element.size else ""
    return str(element)


def texts(elements: Array) -> list[str]:
    """Return the text in each element of a cell array."""
    return [text(element) for element in elements.ravel()]


def integers(values: Array) -> Array:
    """Flatten an array to whole numbers."""
    return np.asarray(values).ravel().astype(np.int64)
