"""The weights of a banded ridge that is fitted to plain arrays, as the estimators need them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from brainalign.arrays import Array
from brainalign.device import backing_off
from brainalign.encoding.bands import Weighting, weightings
from brainalign.encoding.inner_folds import InnerFolds
from brainalign.encoding.ridge import WeightedRidge, best_penalty, inner_error
from brainalign.products import product

# The targets that are fitted at once.
_WIDTH = {"cpu": 1024, "cuda": 16_384}
# Below this many operations, predictions can afford float64.
_SMALL_PRODUCT = 1e8


@dataclass
class _Part:
    """The weights of the targets that chose one weighting are `axes @ weights`, on `columns`."""

    targets: Array
    columns: Array
    axes: Array
    weights: Array


@dataclass
class BandedWeights:
    """A fitted model. `penalties` is targets × bands."""

    feature_means: Array
    target_means: Array
    parts: list[_Part]
    penalties: Array
    inner_r2: Array

    def predict(self, features: Array, device: torch.device) -> Array:
        """Return rows × targets."""
        predictions = np.empty((len(features), len(self.target_means)), features.dtype)
        centred = torch.as_tensor(features - self.feature_means, device=device)
        small = features.size * max(predictions.shape[1], features.shape[1]) < _SMALL_PRODUCT
        centred = centred if small else centred.float()
        for part in self.parts:
            axes, weights = (
                torch.tensor(a) if not a.flags.writeable else torch.as_tensor(a)
                for a in (part.axes, part.weights)
            )
            found = product(
                product(centred[:, part.columns], axes.to(centred)), weights.to(centred)
            )
            predictions[:, part.targets if self.parts[1:] else slice(None)] = found.cpu().numpy()
        predictions += self.target_means.astype(features.dtype)
        return predictions

    def coefficients(self) -> Array:
        """Return features × targets."""
        found = np.zeros((len(self.feature_means), len(self.target_means)), np.float32)
        for part in self.parts:
            found[part.columns[:, None], part.targets] = part.axes @ part.weights
        return found


class _Responses:
    """The responses in the inner folds' order, read in blocks that are centred and scaled."""

    def __init__(self, values: Array, order: Array, intercept: bool, device: torch.device) -> None:
        self.values, self.order, self.intercept, self.device = values, order, intercept, device
        # For each target: its mean, its divisor, and its sum of squares after both.
        self.means, self.sizes, self.squares = np.zeros((3, values.shape[1]))

    def block(self, columns: slice) -> Tensor:
        """Scaled to lie within ± 1, so that no unit can overflow float32."""
        values = self.values[self.order, columns]
        y = torch.as_tensor(values if values.dtype == np.float32 else values.astype(float))
        y, self.means[columns] = y.to(self.device), 0
        if self.intercept:
            # Taking the first row off is exact for a constant, and spares the mean any offset.
            y -= (first := y[0].clone())
            y -= (mean := y.mean(dim=0))
            self.means[columns] = (first.double() + mean).cpu().numpy()
        size = torch.maximum(y.amax(dim=0), -y.amin(dim=0))
        y = y.div_(torch.where(size > 0, size, 1)).float()
        self.sizes[columns] = size.cpu().numpy()
        self.squares[columns] = torch.linalg.vecdot(y, y, dim=0).cpu().numpy()
        return y


def fit_weights(
    features: Array,
    responses: Array,
    widths: list[int],
    alphas: list[float],
    fold: Array,
    *,
    per_target: bool,
    intercept: bool,
    device: torch.device,
) -> BandedWeights:
    """Fit rows × features to rows × targets. `fold` is the inner fold of each row."""
    order, (rows, count) = np.argsort(fold, kind="stable"), responses.shape
    train = torch.as_tensor(features[order], device=device).double()
    means = train.mean(dim=0) * intercept
    # Scaled like z-scores, for which the solvers' tolerances are set.
    unit = float(torch.linalg.vector_norm(train.sub_(means))) / train.numel() ** 0.5 or 1.0
    constant = train.new_full((rows, int(intercept)), rows**-0.5)
    inner = InnerFolds.cut(constant, [0, *np.bincount(fold).cumsum().tolist()])
    y, scaled = _Responses(responses, order, intercept, device), [a / unit**2 for a in alphas]
    fitted = BandedWeights(
        means.cpu().numpy(), y.means, [], np.zeros((count, len(widths))), np.zeros(count)
    )
    least, width = np.full(count, np.inf), _WIDTH[device.type]
    for weighting in weightings(train.div_(unit), None, widths, scaled, inner):

        def work(width: int, weighting: Weighting = weighting) -> tuple[Array, Array, Array]:
            return _fit_weighting(weighting, y, width, per_target)

        (weights, choice, error), width = backing_off(work, width)
        better = error < least
        if not per_target:
            better[:] = np.isinf(least[0]) or (error - least) @ y.sizes**2 < 0
        least[better] = error[better]
        fitted.penalties[better] = weighting.penalties.cpu().numpy()[choice[better]] * unit**2
        assert isinstance(weighting.ridge, WeightedRidge)
        axes = (weighting.ridge.readout[0] * weighting.scale[:, None] / unit).float().cpu().numpy()
        part = _Part(np.arange(count), weighting.columns.cpu().numpy(), axes, weights)
        kept = [_only(earlier, ~better) for earlier in fitted.parts] + [_only(part, better)]
        fitted.parts = [part for part in kept if len(part.targets)]
        del weighting, work  # Before the next one is decomposed.
    # Undoing the scaling must give back the very numbers that were asked for.
    for alpha in alphas:
        fitted.penalties[np.isclose(fitted.penalties, alpha, rtol=1e-12, atol=0)] = alpha
    fitted.inner_r2 = -least / np.where(y.squares > 0, y.squares, 1)
    return fitted


def _fit_weighting(
    weighting: Weighting, y: _Responses, width: int, per_target: bool
) -> tuple[Array, Array, Array]:
    """Each target's weights, its choice among the weighting's penalties, and its inner error."""
    ridge, count = weighting.ridge, y.values.shape[1]
    assert isinstance(ridge, WeightedRidge)
    blocks = [slice(start, start + width) for start in range(0, count, width)]
    # NumPy asks for huge pages, which are much quicker to fill.
    weights = torch.from_numpy(np.empty((ridge.readout.shape[2], count), np.float32))
    choices, errors = np.zeros(count, int), np.zeros(count)
    if not per_target:
        every = torch.cat([ridge.validate(y.block(block))[1] for block in blocks], dim=-1)
        shared = best_penalty(every @ every.new_tensor(y.sizes**2))[0]
    for block in blocks:
        values = y.block(block)
        if per_target:
            projected, sums = ridge.validate(values)
            choice, sums = best_penalty(sums)
        else:
            projected, sums = ridge.project(values), every[:, :, shared[0], block]
            choice = shared[:, None].expand(1, values.shape[1])
        found = ridge.weights(values, projected, choice)[0]
        weights[:, block] = found.mul_(found.new_tensor(y.sizes[block]))
        choices[block], errors[block] = choice[0].cpu(), inner_error(sums)[0].cpu()
    return weights.numpy(), choices, errors


def _only(part: _Part, wanted: Array) -> _Part:
    if (kept := wanted[part.targets]).all():
        return part
    return _Part(part.targets[kept], part.columns, part.axes, part.weights.compress(kept, axis=1))
