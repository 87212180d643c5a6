"""Matrices of numbers, from tables and from the files of NumPy, HDF5 and MATLAB."""

import math
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import h5py
import numpy as np

from brainalign.arrays import Array
from brainalign.data.readers.number_tables import Matrix, read_number_table
from brainalign.data.readers.tables import ID_COLUMNS
from brainalign.errors import UserError, listing
from brainalign.labels import label_key
from brainalign.limits import check_limit
from brainalign.study.dataset_keys import MatrixOptions
from brainalign.study.readers import ARCHIVES

# Of several arrays in one file, the first of these is read. The Moth stories have the first two.
_USUAL_VARIABLES = ("individual_repeats", "data", "responses")
_DEFAULTS = MatrixOptions()

_Shapes = dict[str, tuple[int, ...]]
# The shape of each array in a file, and a function that reads one by its name.
_Archive = tuple[_Shapes, Callable[[str], Any]]


def is_array_file(path: str) -> bool:
    """Whether the file holds arrays, and not a table."""
    return path.lower().endswith((".npy", *ARCHIVES))


def read_matrix(
    path: str, options: MatrixOptions = _DEFAULTS, rows: int | None = None, timed: bool = False
) -> Matrix:
    """Read an array or a table of numbers. `read_number_table` explains `rows` and `timed`."""
    if not is_array_file(path):
        return read_number_table(path, options, rows, timed)
    matrix = (
        Matrix(load_array(path)) if path.lower().endswith(".npy") else _from_archive(path, options)
    )
    return replace(matrix, values=matrix.values[:, None]) if matrix.values.ndim == 1 else matrix


def load_array(path: str, numeric: bool = True) -> Array:
    """Open an .npy file without reading it whole, and without running any pickled code."""
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError, OSError) as error:
        _check_stated_size(path)
        raise UserError(f"{path} is not a whole .npy array of plain values: {error}") from None
    return _checked(array, path, numeric)


def _check_stated_size(path: str) -> None:
    """A file too large to be mapped is past the limit, and not damaged."""
    try:
        with open(path, "rb") as file:
            shape = _npy_shape(file)
    except (ValueError, EOFError, OSError):
        return
    check_limit("response values", math.prod(shape), path)


def _checked(array: object, path: str, numeric: bool = True) -> Array:
    if not isinstance(array, np.ndarray) or (numeric and array.dtype.kind not in "biuf"):
        raise UserError(f"{path} must hold one array of real numbers.")
    check_limit("response values", array.size, path)
    if array.size == 0 or array.ndim == 0:
        raise UserError(f"{path} holds no rows: its shape is {array.shape}.")
    return array


def _from_archive(path: str, options: MatrixOptions) -> Matrix:
    """One array, with the ids of its rows if the file has them."""
    from scipy.io.matlab import MatReadError

    from brainalign.data.readers.matlab import text

    opened = _hdf5
    if path.lower().endswith(".npz"):
        opened = _npz
    elif path.lower().endswith(".mat") and not h5py.is_hdf5(path):
        opened = _matlab
    try:
        with opened(path) as (shapes, read):
            matrix = Matrix(_checked(read(_chosen(shapes, path, options)), path))
            rows = matrix.values.shape[-2:][0]
            for name in (n for n in ID_COLUMNS if n in shapes and math.prod(shapes[n]) == rows):
                labels = (text(label) for label in read(name).ravel())
                matrix.ids = [label_key(label.strip()) for label in labels]
    except (OSError, ValueError, EOFError, zlib.error, zipfile.BadZipFile, MatReadError) as error:
        raise UserError(f"{path} is damaged, or not what its ending says: {error}") from None
    return matrix


def _chosen(shapes: _Shapes, path: str, options: MatrixOptions) -> str:
    """Name the array to read, and refuse it while it is still on disk if it is too large."""
    matrices = [name for name, shape in shapes.items() if sum(size > 1 for size in shape) > 1]
    only = matrices or [name for name, shape in shapes.items() if math.prod(shape) > 1]
    for name in options.variable or [*_USUAL_VARIABLES, *only[: len(only) == 1]]:
        if name in shapes:
            check_limit("response values", math.prod(shapes[name]), path)
            return name
    raise UserError(f"{path} holds the arrays {listing(shapes)}. Name one as `variable`.")


def _npy_shape(file: Any) -> tuple[int, ...]:
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)[0]
    return np.lib.format.read_array_header_2_0(file)[0]


@contextmanager
def _npz(path: str) -> Iterator[_Archive]:
    with zipfile.ZipFile(path) as archive, np.load(path, allow_pickle=False) as arrays:
        yield {name[:-4]: _npy_shape(archive.open(name)) for name in archive.namelist()}, arrays.get


@contextmanager
def _hdf5(path: str) -> Iterator[_Archive]:
    shapes: _Shapes = {}

    def note(name: str, item: object) -> None:
        # MATLAB keeps the content of its cell arrays under #refs#.
        if isinstance(item, h5py.Dataset) and not name.startswith("#"):
            shapes[name] = item.shape or ()

    def read(name: str) -> Array:
        if (array := file[name]).is_virtual or array.external:
            raise UserError(f"{path} keeps its values in other files. Save them in one.")
        values = array.asstr()[()] if h5py.check_string_dtype(array.dtype) else array[()]
        # MATLAB stores its axes in reverse.
        return (
            values.T if "MATLAB_class" in array.attrs or path.lower().endswith(".mat") else values
        )

    with h5py.File(path, "r", locking=False) as file:
        file.visititems(note)
        yield shapes, read


@contextmanager
def _matlab(path: str) -> Iterator[_Archive]:
    from scipy.io import loadmat, whosmat

    # A struct or a cell array may hold the responses, so no matrix beside it is the only one.
    shapes = {
        name: (2, 2) if kind in ("struct", "cell") and name not in ID_COLUMNS else shape
        for name, shape, kind in whosmat(path)
    }
    yield shapes, lambda name: loadmat(path, variable_names=[name])[name]
