"""Tables of nuisance regressors, such as fMRIPrep's confounds, and cleaning a run with one."""

from fnmatch import fnmatchcase

import numpy as np
from pydantic import Field

from brainalign.arrays import Array, finite_mean
from brainalign.data.missing_rows import missing_rows, with_gaps_marked
from brainalign.data.readers.matrices import read_matrix
from brainalign.data.recording_checks import usable_targets
from brainalign.errors import UserError, listing
from brainalign.labels import column_key
from brainalign.study.section import DistinctList, Positive, Section, Text

MOTION = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
# Turns a rotation into the distance that it moves the cortex, in mm.
_HEAD_RADIUS = 50


class NuisanceOptions(Section):
    """The keys that say what to do with a table of nuisance regressors."""

    nuisance: DistinctList[Text] | None = Field(
        default=None,
        description="The table's columns that are regressed out, or `[]`. A name may hold `*`. By "
        "default they are `trans_x` to `rot_z`, or every column of a table that lacks those.",
    )
    motion_threshold: Positive | None = Field(
        default=None,
        description="Leave out each volume whose framewise displacement is above so many mm.",
    )


class NuisanceTable:
    """The columns of one table by their names. Without a header they are numbered from 1."""

    def __init__(self, path: str, volumes: int, part: slice = slice(None)) -> None:
        """The table must have a row for each of the `volumes`, and `part` are those of one run."""
        matrix, self.path = read_matrix(path, rows=volumes), path
        if matrix.values.ndim != 2 or len(matrix.values) != volumes:
            raise UserError(
                f"{path} has {len(matrix.values)} rows, but its run has {volumes} volumes."
            )
        names = matrix.names or [str(column + 1) for column in range(matrix.values.shape[1])]
        values = np.array(matrix.values[part], float).T
        self.columns = dict(zip(map(column_key, names), values, strict=True))
        self.rows = values.shape[1]

    def select(self, patterns: list[str]) -> Array:
        """Return rows × the matching columns. Only a pattern with `*` may match none."""
        for name in (name for name in patterns if "*" not in name):
            if column_key(name) not in self.columns:
                raise UserError(
                    f"{self.path} has no column '{name}'. It has {listing(self.columns)}."
                )
        found = [
            values
            for name, values in self.columns.items()
            if any(fnmatchcase(name, column_key(pattern)) for pattern in patterns)
        ]
        return np.reshape(found, (len(found), self.rows)).T

    def regressors(self, options: NuisanceOptions) -> Array:
        """Return the columns that are to be regressed out."""
        usual = MOTION if set(MOTION) <= set(self.columns) else ["*"]
        return self.select(usual if options.nuisance is None else options.nuisance)

    def censored(self, options: NuisanceOptions) -> Array:
        """Say which volumes came before steady state, or moved too far."""
        left_out = (self.select(["non_steady_state_outlier*"]) == 1).any(axis=1)
        if options.motion_threshold is None:
            return left_out
        return left_out | (self._displacement() > options.motion_threshold)

    def _displacement(self) -> Array:
        if "framewise_displacement" in self.columns:
            return self.columns["framewise_displacement"]
        if not set(MOTION) <= set(self.columns):
            raise UserError(
                f"`motion_threshold`: {self.path} needs a column framewise_displacement, or the "
                f"columns {listing(MOTION)} in mm and radians."
            )
        motion = np.column_stack([self.columns[name] for name in MOTION])
        steps = np.abs(np.diff(motion, axis=0, prepend=motion[:1]))
        return steps @ np.repeat([1, _HEAD_RADIUS], 3)


def cleaned_run(values: Array, table: NuisanceTable | None, options: NuisanceOptions) -> Array:
    """Return one run centred and in float32, with NaN in its missing rows and its nuisance gone."""
    if table:
        values = np.where(table.censored(options)[:, None], np.nan, values)
    values = with_gaps_marked(values)
    present = ~missing_rows(values)
    if present.any():
        values -= (values if present.all() else values[present]).mean(axis=0, dtype=float)
        if table and (regressors := table.regressors(options)[present]).size:
            values[present] = _without(values[present], regressors, table.path)
    return values.astype(np.float32, copy=False)


def _without(values: Array, regressors: Array, path: str) -> Array:
    from nilearn.signal import clean

    if 2 * regressors.shape[1] > len(regressors):
        raise UserError(
            f"{path}: {regressors.shape[1]} regressors would leave little of the run's "
            f"{len(regressors)} volumes. Name fewer as `nuisance`."
        )
    # Derivatives have no value at the first volume.
    regressors = np.nan_to_num(regressors - finite_mean(regressors, axis=0))
    # Regression would turn a constant voxel into rounding dust, which would no longer be dropped.
    usable = usable_targets(values)
    signals = np.where(usable, values, 0).astype(float)
    cleaned = clean(signals, confounds=regressors, detrend=False, standardize=None, filter=False)
    return np.where(usable, cleaned, np.nan)
