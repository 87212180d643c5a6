"""The time and memory of cross-validating ridge models, from their sizes.

The constants were fitted to `make bench-steps`, with room to spare for memory.
"""

from dataclasses import dataclass

# Of one core: the operations a second in float32 products, and the seconds for each entry of an
# eigendecomposition's cube, for preparing one response value, and for starting one fit.
FLOPS, _PER_CUBED, _PER_VALUE, _PER_FIT = 8e10, 2.5e-10, 1.5e-8, 4e-3
# As in data/columns.py and encoding/bands.py.
_HELD_VALUES, _NARROW_COLUMNS = 1e8, 100


@dataclass
class FitSize:
    """One panel's data, and how it is validated."""

    rows: int
    targets: float
    subjects: int
    folds: int
    penalties: int
    inner_fold_rows: float
    per_target: bool

    @property
    def _training_rows(self) -> float:
        return self.rows * (1 - 1 / self.folds) if self.folds > 1 else self.rows

    def preparing_seconds(self) -> float:
        """To scale all responses in all folds."""
        return self.folds * self.subjects * self.rows * self.targets * _PER_VALUE

    def seconds(self, width: int, narrow: int = 0) -> float:
        """To fit one design in all folds, perhaps with so many columns of narrow bands."""
        rows, penalties = self._training_rows, min(self.penalties, 10)
        smaller = min(rows, width)
        setup = _PER_FIT + _PER_CUBED * smaller**3 + 8 * rows * width * smaller / FLOPS
        setup += 20 * penalties * rows * self.inner_fold_rows**2 / FLOPS
        validating = 2 * smaller + min(width**2 / 10, 4 * penalties * self.inner_fold_rows)
        validating += penalties * 60 * narrow
        validated = self.targets if self.per_target or rows > 2000 else min(rows, self.targets)
        products = rows * (self.targets * (2.5 * smaller + 200) + validated * validating)
        rereading = self.preparing_seconds() * (self.rows * self.targets > _HELD_VALUES)
        return self.folds * (setup + self.subjects * products / FLOPS) + rereading

    def banded_seconds(self, widths: list[int]) -> float:
        """To fit a banded ridge in all folds."""
        *others, widest = sorted(widths)
        narrow = [
            w for place, w in enumerate(others) if sum(others[: place + 1]) <= _NARROW_COLUMNS
        ]
        wide = [*others[len(narrow) :], widest]
        weightings = min(3 ** len(wide) - 2 ** len(wide), 20)
        return weightings * self.seconds(sum(wide), sum(narrow))

    def memory(self, width: int, banded: bool) -> float:
        """The bytes of the responses that are held, and of one solver."""
        values = self.rows * self.targets
        responses = (
            24 * max(values, min(values * self.subjects, 4e7)) if values <= _HELD_VALUES else 1e9
        )
        smaller, folds = min(self.rows, width), self.rows / self.inner_fold_rows
        solver: float = (56 if banded else 32) * self.rows * width + 48 * smaller**2
        solver += 8 * self.penalties * self.rows * self.inner_fold_rows
        solver += (400 + 40 * self.penalties) * self.inner_fold_rows**2
        # The narrow bands' updates, and the controls' scores without each block of rows.
        return responses + solver + banded * (8e6 * folds + 3 * values * self.subjects)
