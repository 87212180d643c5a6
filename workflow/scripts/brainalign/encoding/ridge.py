"""Ridge regression for a batch of designs that share their rows.

For each cell c and target v it minimises ‖y_v − X_c w‖² + α‖w‖², with α fixed or chosen by the
squared error on inner folds. Shapes use c cells, n training rows, m test rows, p features,
a penalties, k inner folds and v targets. Whatever does not depend on the responses is solved once,
in float64; the products with the responses run in float32.

Every solver takes the training rows c × n × p and the test rows c × m × p in float64, with the
nuisance terms of its inner folds already removed from the former.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor

from brainalign.encoding.inner_folds import InnerFolds
from brainalign.encoding.scaling import Targets
from brainalign.encoding.spectra import NULL, spectrum
from brainalign.products import product

# Eigenvalues closer than this, relatively, count as equal in `FewFeatures._inner_operators`.
_CLOSE = 1e-3


class Ridge(ABC):
    """Inner sums are Σp² and Σpy over the inner folds' predictions p, weighted as `inner_folds`
    describes. Up to a constant, the validation error is Σp² − 2Σpy; unlike the error itself, these
    survive heavy shrinkage."""

    # c × a: as `effective_parameters` counts them.
    parameters: Tensor

    @abstractmethod
    def __init__(self, train: Tensor, test: Any, alphas: Tensor, inner: InnerFolds) -> None: ...

    @staticmethod
    @abstractmethod
    def footprint(n: int, p: int, a: int, k: int) -> tuple[int, float]:
        """Per cell: the values that `fit_each` holds for one target, and the solver's bytes."""

    @abstractmethod
    def fit_each(self, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A penalty per target. y: n × v. Returns predictions c × m × v, the chosen penalties
        c × v, and their inner sums 2 × c × v."""

    @abstractmethod
    def pooled_sums(self, targets: Targets) -> Tensor:
        """2 × c × a, added over all targets."""

    @abstractmethod
    def predictor(self, choice: Tensor) -> Callable[[Tensor], Tensor]:
        """For one penalty per cell: the function that turns y into predictions."""


class WeightedRidge(Ridge):
    """A solver that finds weights on r axes of its own. Its `test` may be None."""

    # c × m × r: what turns those weights into predictions, or without `test` into the features'.
    readout: Tensor

    @abstractmethod
    def project(self, y: Tensor) -> Tensor:
        """Return what `weights` needs to know of y."""

    @abstractmethod
    def validate(self, y: Tensor) -> tuple[Tensor, Tensor]:
        """Return what `project` does, and the inner sums, 2 × c × a × v."""

    @abstractmethod
    def weights(self, y: Tensor, projected: Tensor, choice: Tensor) -> Tensor:
        """Return c × r × v, for the penalties c × (v or 1). It overwrites `projected`."""

    def fit_each(self, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Choose a penalty for each target, and predict with it."""
        projected, sums = self.validate(y)
        choice, chosen = best_penalty(sums)
        return _each_cell(self.readout, self.weights(y, projected, choice)), choice, chosen

    def predictor(self, choice: Tensor) -> Callable[[Tensor], Tensor]:
        """Return the function that turns y into predictions, for one penalty per cell."""
        return lambda y: _each_cell(self.readout, self.weights(y, self.project(y), choice[:, None]))


def _each_cell(left: Tensor, right: Tensor) -> Tensor:
    return product(left, right[0]) if len(right) == 1 else left @ right


def on_test_rows(test: Tensor | None, axes: Tensor) -> Tensor:
    """Return the test rows on c × p × r axes, or without test rows the axes, in float32."""
    return axes.float() if test is None else (test @ axes.to(test.dtype)).float()


def inner_error(sums: Tensor) -> Tensor:
    """Turn inner sums, 2 × …, into the squared error less that of predicting nothing."""
    return torch.add(sums[0], sums[1], alpha=-2)


def best_penalty(sums: Tensor) -> tuple[Tensor, Tensor]:
    """From 2 × c × a × …: the penalty of least error, the smallest on ties, and its sums."""
    choice = inner_error(sums).min(dim=1).indices
    return choice, sums.gather(2, choice[None, :, None].expand(2, *[-1] * (sums.dim() - 1)))[
        :, :, 0
    ]


def effective_parameters(eigenvalues: Tensor, alphas: Tensor) -> Tensor:
    """c × any eigenvalues to c × a: tr(H²)² / tr(H³), for the training rows' hat matrix H.

    That is tr(H) where all directions shrink alike. Directions that shrink far more than the
    leading ones count for less, since they pass little noise on to the predictions.
    """
    kept = eigenvalues[:, :, None] / (eigenvalues[:, :, None] + alphas)
    return _trace_ratio(kept.square().sum(dim=1), kept.pow(3).sum(dim=1))


def _trace_ratio(square: Tensor, cube: Tensor) -> Tensor:
    return torch.where(cube > 0, square.square() / cube, 0).float()


class FixedPenalty:
    """One penalty that needs no inner folds. `hat` is c × m × n."""

    def __init__(self, train: Tensor, test: Tensor, alpha: float) -> None:
        wide = train.shape[2] > train.shape[1]
        system = train @ train.mT if wide else train.mT @ train
        diagonal = system.diagonal(dim1=1, dim2=2)
        added = (NULL * diagonal.sum(dim=1, keepdim=True)).clamp_min(alpha)
        diagonal += added
        identity = torch.eye(system.shape[1], dtype=system.dtype, device=system.device)
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(system))
        solved = (test @ train.mT if wide else test) @ inverse
        self.hat = (solved if wide else solved @ train.mT).float().contiguous()
        kept = identity - added[:, :, None] * inverse
        square, cube = (power.mul(kept).sum(dim=(1, 2))[:, None] for power in (kept, kept @ kept))
        self.parameters = _trace_ratio(square, cube)

    def predict(self, y: Tensor) -> Tensor:
        """Turn the training responses, n × v, into predictions, c × m × v."""
        return product(self.hat, y)


class FewFeatures(WeightedRidge):
    """Works from XᵀY per inner fold, and forms no validation prediction."""

    def __init__(
        self, train: Tensor, test: Tensor | None, alphas: Tensor, inner: InnerFolds
    ) -> None:
        values, vectors = spectrum(train.mT @ train)
        # In the eigenbasis, float32 rounds each direction relative to its own size.
        rotated = train @ vectors
        self.inner, self.design = inner.folds, rotated.mT.float().contiguous()
        self.readout = on_test_rows(test, vectors)
        self.shrink = (1 / (values[:, :, None] + alphas)).float()
        self.parameters = effective_parameters(values, alphas)
        # Holding a fold out takes XᵀM X from XᵀX and XᵀM y from Xᵀy, over that fold's rows.
        parts = [fold.weighted(1, rotated[:, fold.rows]).mT for fold in self.inner]
        self.parts = [part.float().contiguous() for part in parts]
        held = [part @ rotated[:, fold.rows] for part, fold in zip(parts, self.inner, strict=True)]
        self._inner_operators(torch.stack(held, dim=1), values, alphas)

    @staticmethod
    def footprint(n: int, p: int, a: int, k: int) -> tuple[int, float]:
        """Return the values held for one target, and the solver's bytes, per cell."""
        return k * p, 40 * k * p * p + 32 * n * p

    def _inner_operators(self, held: Tensor, total: Tensor, alphas: Tensor) -> None:
        """In an inner fold's eigenbasis, with b = XᵀY of its training rows, d = 1 / (λ + α) and
        S = XᵀX of its held rows, Σp² = Σᵢⱼ Sᵢⱼ bᵢ bⱼ dᵢ dⱼ. Since dᵢdⱼ = (dᵢ − dⱼ) / (λⱼ − λᵢ), one
        product with b serves every penalty. Where λᵢ ≈ λⱼ, dᵢdⱼ = (dᵢ² + dⱼ²) / 2 to rounding."""
        values, vectors = spectrum(torch.diag_embed(total)[:, None] - held, total[:, None, -1:])
        scatter = vectors.mT @ held @ vectors
        gaps = values[..., None, :] - values[..., :, None]
        close = gaps.abs() <= _CLOSE * values[..., None, :].maximum(values[..., :, None])
        self.rotation = vectors.mT.float().contiguous()
        self.apart = torch.where(close, 0, 2 * scatter / gaps).float()
        self.close = torch.where(close, scatter, 0).float()
        # c × a × k × p. `apart` is antisymmetric, so any constant may be taken from its d; taking
        # the smallest spares a cancellation at large penalties.
        d = 1 / (values[:, None] + alphas[:, None, None])
        weights = torch.stack([d - d[..., -1:], d.square(), d]).flatten(-2)
        # As steps from one penalty to the next, so that float32 still tells 1e-9 from 1e-8.
        steps = torch.diff(weights, dim=2, append=torch.zeros_like(weights[:, :, :1]))
        self.steps = -steps.float()
        self.add_up = torch.ones(
            len(alphas), len(alphas), dtype=torch.float64, device=d.device
        ).triu()

    def validate(self, y: Tensor) -> tuple[Tensor, Tensor]:
        """Return XᵀY, c × p × v, and the inner sums, 2 × c × a × v."""
        y = y.contiguous()
        held = torch.stack(
            [
                product(part, y[fold.rows])
                for part, fold in zip(self.parts, self.inner, strict=True)
            ],
            dim=1,
        )
        total = self.project(y)
        held = self.rotation @ held
        b = (self.rotation.flatten(1, 2) @ total).view_as(held).sub_(held)
        apart, close, cross = (
            term.mul_(b).flatten(1, 2) for term in (self.apart @ b, self.close @ b, held)
        )
        square = torch.baddbmm(self.steps[0] @ apart, self.steps[1], close)
        return total, self.add_up @ torch.stack([square, self.steps[2] @ cross]).double()

    def project(self, y: Tensor) -> Tensor:
        """Return XᵀY, in the eigenbasis."""
        return product(self.design, y)

    def weights(self, y: Tensor, projected: Tensor, choice: Tensor) -> Tensor:
        """Return the weights in the eigenbasis."""
        return projected.mul_(self.shrink.gather(2, choice[:, None].expand_as(projected)))

    def pooled_sums(self, targets: Targets) -> Tensor:
        """Return the inner sums of each penalty, added over all targets."""
        return self.validate(targets.factor)[1].sum(dim=-1)

    def predictor(self, choice: Tensor) -> Callable[[Tensor], Tensor]:
        """Return the function that turns y into predictions, for one penalty per cell."""
        test = self.readout * self.shrink[torch.arange(len(choice)), :, choice][:, None]
        (m, p), n = test.shape[1:], self.design.shape[2]
        if p * (n + m) < m * n:
            return lambda y: _each_cell(test, self.project(y))
        return partial(product, test @ self.design)


class FewRows(Ridge):
    """Works from XXᵀ. With A = (XXᵀ + α)⁻¹ in the space that the nuisance terms leave, holding the
    rows B out gives the residuals A[B, B]⁻¹ A[B, :] y. One eigendecomposition thus serves all
    penalties and inner folds, and its hat matrices serve all subjects."""

    def __init__(self, train: Tensor, test: Tensor, alphas: Tensor, inner: InnerFolds) -> None:
        values, vectors = inner.kernel_spectrum(train)
        floor = NULL * values[:, None, -1:].clamp_min(1)
        d = (1 / (values[:, None] + floor.maximum(alphas[:, None])))[:, :, None]
        back, real = vectors.mT.float(), values[:, None] > floor
        across = test @ train.mT @ vectors * real
        self.hat = _rotated((across[:, None] * d).float(), back)
        self.parameters = effective_parameters(values * real[:, 0], alphas)
        rows = train.shape[1]
        # Both sides of the inner sums, weighted: the predictions and the responses.
        self.held_out = back.new_empty((len(back), len(alphas), rows, rows))
        self.weighting = torch.block_diag(
            *(fold.weighted(0.5, fold.identity()) for fold in inner.folds)
        ).float()
        for fold in inner.folds:
            held_vectors = vectors[:, None, fold.rows]
            block = _rotated(held_vectors * d, held_vectors[:, 0].mT)
            residuals = fold.solve(block, fold.weighted(-0.5, fold.identity())).mT @ (
                held_vectors * d
            )
            predictions = fold.weighted(0.5, held_vectors) - residuals
            self.held_out[:, :, fold.rows] = _rotated(predictions.float(), back)

    @staticmethod
    def footprint(n: int, p: int, a: int, k: int) -> tuple[int, float]:
        """Return the values held for one target, and the solver's bytes, per cell."""
        return a * n, (12 * a + 32) * n * n

    def fit_each(self, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Choose a penalty for each target, and predict with it."""
        inner = product(self.held_out, y)
        sums = torch.stack(
            [torch.linalg.vecdot(inner, other, dim=-2) for other in (inner, self.weighting @ y)]
        )
        choice, chosen = best_penalty(sums.double())
        predictions = y.new_empty((len(choice), self.hat.shape[2], y.shape[1]))
        for cell, penalties in enumerate(choice):
            for index in penalties.unique():
                predictions[cell][:, penalties == index] = (
                    self.hat[cell, index] @ y[:, penalties == index]
                )
        return predictions, choice, chosen

    def pooled_sums(self, targets: Targets) -> Tensor:
        """Return the inner sums of each penalty, added over all targets."""
        gram = targets.gram.float()
        square = self._held_out_squared.flatten(-2) @ gram.flatten()
        cross = self.held_out.flatten(-2) @ (self.weighting @ gram).flatten()
        return torch.stack([square, cross]).double()

    @cached_property
    def _held_out_squared(self) -> Tensor:
        return self.held_out.mT @ self.held_out

    def predictor(self, choice: Tensor) -> Callable[[Tensor], Tensor]:
        """Return the function that turns y into predictions, for one penalty per cell."""
        return partial(product, self.hat[torch.arange(len(choice)), choice])


def _rotated(stacked: Tensor, matrix: Tensor) -> Tensor:
    """c × a × rows × n times c × n × any, with no copy of the latter per penalty."""
    return _each_cell(stacked.flatten(1, 2), matrix).unflatten(1, stacked.shape[1:3])
