"""Matrices of numbers, from tables and from the files of NumPy, HDF5 and MATLAB."""

import math
import zipfile
import zlib

import h5py
import numpy as np

from brainalign.arrays import Array
from brainalign.data.readers.number_tables import Matrix, read_number_table
from brainalign.errors import UserError, listing
from brainalign.limits import check_limit
from brainalign.study.dataset_keys import MatrixOptions

# Of several arrays in one file, the first of these is read. The Moth stories have the first two.
_USUAL_VARIABLES = ("individual_repeats", "data", "responses")
_ARCHIVES = (".npz", ".mat", ".h5", ".hdf5", ".hf5", ".hdf")
_MATLAB_NUMBERS = ("double", "single", "int", "uint")
_DEFAULTS = MatrixOptions()

_Shapes = dict[str, tuple[int, ...]]


def is_array_file(path: str) -> bool:
    """Whether the file holds arrays, and not a table."""
    return path.lower().endswith((".npy", *_ARCHIVES))


def read_matrix(
    path: str, options: MatrixOptions = _DEFAULTS, rows: int | None = None, timed: bool = False
) -> Matrix:
    """Read an array or a table of numbers. `read_number_table` explains `rows` and `timed`."""
    if not is_array_file(path):
        return read_number_table(path, options, rows, timed)
    array = load_array(path) if path.lower().endswith(".npy") else _from_archive(path, options)
    return Matrix(array[:, None] if array.ndim == 1 else array)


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


def _from_archive(path: str, options: MatrixOptions) -> Array:
    from scipy.io.matlab import MatReadError

    read = _from_hdf5
    if path.lower().endswith(".npz"):
        read = _from_npz
    elif path.lower().endswith(".mat") and not h5py.is_hdf5(path):
        read = _from_matlab
    try:
        return _checked(read(path, options), path)
    except (OSError, ValueError, EOFError, zlib.error, zipfile.BadZipFile, MatReadError) as error:
        raise UserError(f"{path} is damaged, or not what its ending says: {error}") from None


def _chosen(shapes: _Shapes, path: str, options: MatrixOptions) -> str:
    """Name the array to read, and refuse it while it is still on disk if it is too large."""
    matrices = [name for name, shape in shapes.items() if sum(size > 1 for size in shape) > 1]
    only = matrices or [name for name, shape in shapes.items() if math.prod(shape) > 1]
    for name in options.variable or [*_USUAL_VARIABLES, *only[: len(only) == 1]]:
        if name in shapes:
            check_limit("response values", math.prod(shapes[name]), path)
            return name
    raise UserError(f"{path} holds the arrays {listing(shapes)}. Name one as `variable`.")


def _npy_shape(file: object) -> tuple[int, ...]:
    if np.lib.format.read_magic(file) == (1, 0):  # type: ignore[arg-type]
        return np.lib.format.read_array_header_1_0(file)[0]  # type: ignore[arg-type]
    return np.lib.format.read_array_header_2_0(file)[0]  # type: ignore[arg-type]


def _from_npz(path: str, options: MatrixOptions) -> Array:
    with zipfile.ZipFile(path) as archive:
        shapes = {name[:-4]: _npy_shape(archive.open(name)) for name in archive.namelist()}
    with np.load(path, allow_pickle=False) as arrays:
        return arrays[_chosen(shapes, path, options)]


def _from_hdf5(path: str, options: MatrixOptions) -> Array:
    with h5py.File(path, "r", locking=False) as file:
        shapes: _Shapes = {}

        def note(name: str, item: object) -> None:
            if isinstance(item, h5py.Dataset) and item.dtype.kind in "iuf" and name[0] != "#":
                shapes[name] = item.shape or ()

        file.visititems(note)
        array = file[_chosen(shapes, path, options)]
        if array.is_virtual or array.external:
            raise UserError(f"{path} keeps its values in other files. Save them in one.")
        # MATLAB stores its axes in reverse.
        is_matlab = "MATLAB_class" in array.attrs or path.lower().endswith(".mat")
        return array[()].T if is_matlab else array[()]


def _from_matlab(path: str, options: MatrixOptions) -> Array:
    from scipy.io import loadmat, whosmat

    shapes = {
        name: shape for name, shape, kind in whosmat(path) if kind.startswith(_MATLAB_NUMBERS)
    }
    name = _chosen(shapes, path, options)
    return loadmat(path, variable_names=[name])[name]
