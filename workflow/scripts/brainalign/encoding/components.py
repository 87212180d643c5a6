"""The leading principal components of responses, found without holding them whole."""

import torch
from torch import Tensor

from brainalign.arrays import DUST
from brainalign.encoding.scaling import Targets
from brainalign.encoding.target_chunks import TargetChunks
from brainalign.products import product

# With more training rows and more targets than this, exact components would take cubic time.
MOST_EXACT = 1200
_SPARE_DIRECTIONS, _ITERATIONS = 50, 3


def leading_components(targets: TargetChunks, count: int) -> tuple[Targets, float]:
    """Return the scores on the training rows' leading components, and the variance that they keep.

    Where they are not exact, they come from subspace iteration. The test rows always go through
    the very projection that the training rows do.
    """
    rows = targets.scaler.count
    if targets.count <= min(rows, MOST_EXACT):
        whole = [chunk.targets for chunk in targets]
        train, test = (
            torch.cat(side, 1) for side in zip(*((t.train, t.test) for t in whole), strict=True)
        )
        total = float(torch.linalg.vector_norm(train.double())) ** 2
    else:
        basis = None if rows <= MOST_EXACT else _leading_subspace(targets, count)
        train, test, total = _times_scatter(targets, basis)
        small = train if basis is None else basis.T @ train
        values, vectors = _leading(small, count + (0 if basis is None else _SPARE_DIRECTIONS))
        train, test = (side @ (vectors / values.sqrt()).float() for side in (train, test))
    values, axes = _leading(train.T @ train, count)
    scores = (side @ axes.float() for side in (train, test))
    return Targets(*scores), float(values.sum()) / max(total, 1e-30)


def _leading(scatter: Tensor, count: int) -> tuple[Tensor, Tensor]:
    values, vectors = torch.linalg.eigh(scatter.double())
    kept = (values > DUST * values[-1]).nonzero()[:, 0].flip(0)[:count]
    return values[kept], vectors[:, kept]


def _leading_subspace(targets: TargetChunks, count: int) -> Tensor:
    shape = targets.scaler.count, min(count + _SPARE_DIRECTIONS, targets.scaler.count)
    basis = torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(targets.scaler.device)
    for _ in range(_ITERATIONS):
        basis = torch.linalg.qr(_times_scatter(targets, basis)[0].double())[0].float()
    return basis


def _times_scatter(targets: TargetChunks, basis: Tensor | None) -> tuple[Tensor, Tensor, float]:
    """The training and the test rows times Yᵀ times the basis, if any; and Y's sum of squares."""
    train = test = torch.zeros((), device=targets.scaler.device)
    total = 0.0
    for y in (chunk.targets for chunk in targets):
        axes = y.train.T if basis is None else product(basis.T, y.train).T
        train, test = train + product(y.train, axes), test + product(y.test, axes)
        total += float(torch.linalg.vector_norm(y.train, dim=1).double().square().sum())
    return train, test, total
