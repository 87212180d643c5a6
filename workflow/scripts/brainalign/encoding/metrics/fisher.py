"""Fisher's combination of voxel p-values, in log space so that nothing underflows."""

import numpy as np
from scipy.special import betainc, betaln, gammaln, hyp2f1, logsumexp

from brainalign.arrays import Array
from brainalign.encoding.subject_fold import Batch, Scorer


class FisherP(Scorer):
    """The metric `fisher_log10_p`: the p that all targets give together, as a median of folds."""

    @staticmethod
    def average_folds(by_fold: Array) -> Array:
        """Take the median."""
        return np.median(by_fold, axis=1)

    def measure(self, batch: Batch) -> dict[str, Array]:
        """Combine the p-values of the targets' r."""
        r = batch.pearson.by_target.cpu().numpy()
        return {"fisher_log10_p": fisher_log10_p(r, len(self.fold.split.test))}


def log_p_of_r(r: Array, rows: int) -> Array:
    """The natural log of the one-sided p that r exceeds zero, for independent rows."""
    r = np.clip(r.astype(float), -1 + 1e-15, 1 - 1e-15)
    a, x = (rows - 2) / 2, (1 - r) * (1 + r)
    tail = betainc(a, 0.5, x) / 2
    log_p = np.log(np.where(r > 0, np.maximum(tail, 1e-300), 1 - tail))
    x = x[tiny := (r > 0) & (tail < 1e-280)]
    series = hyp2f1(0.5, 1, a + 1, x / (x - 1))
    log_p[tiny] = a * np.log(x) - np.log1p(-x) / 2 - np.log(2 * a) - betaln(a, 0.5) + np.log(series)
    return log_p


def fisher_log10_p(r: Array, rows: int) -> Array:
    """cells × targets to cells. For even degrees of freedom the tail is a Poisson sum."""
    half = np.maximum(-log_p_of_r(r, rows).sum(axis=1), 1e-300)
    terms = np.arange(r.shape[1])
    log_tail = logsumexp(terms * np.log(half)[:, None] - gammaln(terms + 1), axis=1) - half
    return np.minimum(log_tail, 0) / np.log(10)
