"""The workflow's ridge solvers as scikit-learn estimators."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from brainalign.arrays import Array
from brainalign.encoding.banded_weights import fit_weights
from brainalign.encoding.grouping import balanced, contiguous, inner_fold_count

_ALPHAS = tuple(10.0**power for power in range(-3, 10))
_FEWEST_INNER_FOLDS = 10
_FLOATS = [np.float64, np.float32]


class RidgeCV(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Ridge regression with a penalty for each target, chosen on held-out blocks of rows.

    For each target it minimises ‖y − Xw − b‖² + α‖w‖². Columns are not scaled, so z-score them
    first if their units differ. The products with `y` run in float32.

    Parameters
    ----------
    alphas : the penalties to choose from, all positive.
    cv : the number of inner folds. By default it is at least 10, of about 100 rows each. They hold
        consecutive rows, or whole groups. A few long folds are slower than many short ones.
    alpha_per_target : if false, all targets share the penalty of least summed error.
    fit_intercept : whether to fit b. It has no penalty, and each inner fold fits it anew.
    device : "cpu", "cuda", or "auto" for a GPU where there is one.

    Attributes
    ----------
    alpha_ : (targets,) the chosen penalties.
    coef_ : (targets, features) the weights. They are formed when asked for.
    intercept_ : (targets,)
    cv_r2_ : (targets,) the R² on the inner folds at the chosen penalties, which flatters them.

    The axis of targets is left out where `y` is a vector.

    Examples
    --------
    >>> model = brainalign.RidgeCV(alphas=np.logspace(0, 6, 13)).fit(X, Y, groups=story)
    >>> predictions = model.predict(X_new)
    """

    def __init__(
        self,
        alphas: ArrayLike = _ALPHAS,
        *,
        cv: int | None = None,
        alpha_per_target: bool = True,
        fit_intercept: bool = True,
        device: str = "auto",
    ) -> None:
        self.alphas, self.cv, self.alpha_per_target = alphas, cv, alpha_per_target
        self.fit_intercept, self.device = fit_intercept, device

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit X, rows × features, to y, rows × targets. Rows of a group are held out together."""
        features, responses = validate_data(
            self, X, y, dtype=_FLOATS, multi_output=True, y_numeric=True, ensure_min_samples=2
        )
        if not isinstance(responses, np.ndarray):
            raise ValueError("y must be a dense array.")
        self._is_vector = responses.ndim == 1
        self._fit = fit_weights(
            features,
            responses.reshape(len(responses), -1),
            self._widths(features.shape[1]),
            _checked_alphas(self.alphas),
            _inner_folds(len(features), groups, self.cv),
            per_target=self.alpha_per_target,
            intercept=self.fit_intercept,
            device=self._device(),
        )
        self.alpha_ = self._shaped(self._by_band(self._fit.penalties))
        self.cv_r2_ = self._shaped(self._fit.inner_r2)
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Return rows × targets, in X's precision."""
        check_is_fitted(self)
        features = validate_data(self, X, dtype=_FLOATS, reset=False)
        predictions = self._fit.predict(features, self._device())
        return predictions[:, 0] if self._is_vector else predictions

    @property
    def coef_(self) -> Array:
        """The weights, as targets × features."""
        check_is_fitted(self)
        return self._shaped(self._fit.coefficients().T)

    @property
    def intercept_(self) -> Array:
        """The prediction for a row of zeros."""
        check_is_fitted(self)
        zeros = np.zeros((1, self.n_features_in_))
        return self._shaped(self._fit.predict(zeros, torch.device("cpu"))[0])

    def _shaped(self, by_target: Array) -> Any:
        return by_target[0] if self._is_vector else by_target

    def _widths(self, features: int) -> list[int]:
        return [features]

    def _by_band(self, penalties: Array) -> Array:
        return penalties[:, 0]

    def _device(self) -> torch.device:
        if self.device == "auto":
            return torch.device("cuda" if torch.cuda.is_available() else "cpu")
        if (device := torch.device(self.device)).type not in ("cpu", "cuda"):
            raise ValueError(f"device must be 'auto', 'cpu' or 'cuda', not {self.device!r}.")
        if device.type == "cuda" and not torch.cuda.is_available():
            raise ValueError(f"device is {self.device!r}, but torch finds no GPU.")
        return device


class BandedRidgeCV(RidgeCV):
    """Ridge regression with a penalty for each band of columns and each target.

    For each target it minimises ‖y − Σ X_k w_k − b‖² + Σ α_k ‖w_k‖² over the bands k. The widest
    band tries all `alphas`. Narrow bands, of up to 100 columns together, try up to six of them
    each. Any further wide band is weighted against the widest in steps of ten, so its penalties
    need not be among `alphas`. A single penalty is that of every band.

    Parameters
    ----------
    bands : the widths of X's consecutive blocks of columns. By default there is one.
    alphas, cv, alpha_per_target, fit_intercept, device : as for `RidgeCV`.

    Attributes
    ----------
    alpha_ : (targets, bands) the chosen penalties. That of a band which is left out is infinite.
    coef_, intercept_, cv_r2_ : as for `RidgeCV`.

    Examples
    --------
    >>> model = brainalign.BandedRidgeCV(bands=[40, 3072]).fit(X, Y, groups=story)
    >>> predictions = model.predict(X_new)
    """

    def __init__(
        self,
        bands: Sequence[int] | None = None,
        alphas: ArrayLike = _ALPHAS,
        *,
        cv: int | None = None,
        alpha_per_target: bool = True,
        fit_intercept: bool = True,
        device: str = "auto",
    ) -> None:
        self.bands = bands
        super().__init__(
            alphas,
            cv=cv,
            alpha_per_target=alpha_per_target,
            fit_intercept=fit_intercept,
            device=device,
        )

    def _widths(self, features: int) -> list[int]:
        widths = np.atleast_1d(features if self.bands is None else self.bands)
        if widths.dtype.kind not in "iu" or widths.min() < 1 or widths.sum() != features:
            raise ValueError(
                f"bands must be positive whole numbers that add up to X's {features} columns, "
                f"but they are {self.bands}."
            )
        return widths.tolist()

    def _by_band(self, penalties: Array) -> Array:
        return penalties


def _checked_alphas(alphas: ArrayLike) -> list[float]:
    values = np.atleast_1d(np.asarray(alphas, float))
    if values.ndim > 1 or not values.size or not (np.isfinite(values) & (values > 0)).all():
        raise ValueError(f"alphas must be a list of positive, finite numbers, not {alphas!r}.")
    return np.unique(values).tolist()


def _inner_folds(rows: int, groups: ArrayLike | None, count: int | None) -> Array:
    """The inner fold of each row."""
    if count is not None and not (isinstance(count, int | np.integer) and count >= 2):
        raise ValueError(
            f"cv must be a number of folds from 2 up, not {count!r}. To choose the folds "
            "yourself, give each row's fold as `groups`."
        )
    count = min(count or inner_fold_count(rows, _FEWEST_INNER_FOLDS), rows)
    if groups is None:
        return contiguous(rows, count)
    if np.shape(groups) != (rows,):
        raise ValueError(
            f"groups must name each of the {rows} rows, but has the shape {np.shape(groups)}."
        )
    _, member, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise ValueError("groups must hold at least two groups. For a single story, leave it out.")
    return balanced(sizes, min(count, len(sizes)))[member]
