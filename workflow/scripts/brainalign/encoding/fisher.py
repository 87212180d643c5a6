"""Fisher's combination of voxel p-values, in log space so that nothing underflows."""

import numpy as np
from scipy.special import betainc, betaln, gammaln, hyp2f1, logsumexp

from brainalign.arrays import Array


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
