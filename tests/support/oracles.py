"""Slow and obvious versions of the fast paths, in float64."""

import numpy as np
from scipy.signal import detrend
from scipy.stats import zscore
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.preprocessing import StandardScaler


def pearson(first, second):
    return np.array([np.corrcoef(a, b)[0, 1] for a, b in zip(first.T, second.T, strict=True)])


def r2(predicted, observed):
    centred = predicted - predicted.mean(axis=0) + observed.mean(axis=0)
    return r2_score(observed, centred, multioutput="raw_values")


def prepared(values, train, confounds=None, segment=None):
    """With `segment`, each one's training rows are detrended by themselves."""
    values = values.astype(float)
    if segment is not None:
        values -= values[train].mean(axis=0)
        for label in set(segment[train]):
            own = train[segment[train] == label]
            values[own] = detrend(values[own], axis=0)
        confounds = None if confounds is None else prepared(confounds, train, None, segment)
    if confounds is not None:
        values = values - LinearRegression().fit(confounds[train], values[train]).predict(confounds)
    return StandardScaler().fit(values[train]).transform(values)


def ridge_predict(x, y, x_new, alpha):
    return (
        Ridge(alpha, fit_intercept=False, solver="svd")
        .fit(x, y)
        .predict(x_new)
        .reshape(len(x_new), -1)
    )


def banded_design(x, widths, penalties):
    """With these columns, a penalty of 1 is banded ridge with a penalty for each band."""
    return x / np.sqrt(np.repeat(penalties, widths))


def without(nuisance, values):
    return values - nuisance @ np.linalg.lstsq(nuisance, values, rcond=1e-9)[0]


def nuisance_terms(train, confounds=None, segment=None):
    """What was removed from the training rows: a constant or each segment's line, and confounds."""
    terms = [np.ones((len(train), 1))]
    if segment is not None:
        own = (segment[train, None] == np.unique(segment[train])).astype(float)
        terms = [own, own * (train[:, None] - train @ own / own.sum(axis=0)) / len(train)]
    if confounds is not None:
        terms.append(prepared(confounds, train, None, segment)[train])
    return np.hstack(terms)


def inner_sums(x, y, nuisance, edges, alphas):
    """Σp² and Σpy, each penalties × targets.

    Each inner fit takes the nuisance terms out of the remaining rows anew. Its error is what the
    held-out rows add to the squared residuals, with those terms free to fit them too.
    """
    sums = np.zeros((2, len(alphas), y.shape[1]))
    for start, stop in zip(edges, edges[1:]):  # noqa: B905, RUF007
        rest = np.r_[0:start, stop : len(x)]
        own_x, own_y = (without(nuisance[rest], values[rest]) for values in (x, y))
        for index, alpha in enumerate(alphas):
            predicted = ridge_predict(own_x, own_y, x, alpha)
            for sign, rows in ((1, slice(None)), (-1, rest)):
                p, observed = (without(nuisance[rows], side[rows]) for side in (predicted, y))
                sums[:, index] += sign * np.stack([p * p, p * observed]).sum(axis=1)
    return sums


def fit_fold(x, y, split, alphas, per_target, confounds=None, segment=None):
    """Test predictions, test responses and the index of each target's penalty."""
    x, y = (
        prepared(x, split.train, confounds, segment),
        prepared(y, split.train, confounds, segment),
    )
    nuisance = nuisance_terms(split.train, confounds, segment)
    square, cross = inner_sums(x[split.train], y[split.train], nuisance, split.edges, alphas)
    # Less the Σy² that all penalties share, which would drown the large ones.
    errors = square - 2 * cross
    choice = (
        errors.argmin(axis=0) if per_target else np.full(y.shape[1], errors.sum(axis=1).argmin())
    )
    return (
        ridge_predict(x[split.train], y[split.train], x[split.test], np.array(alphas)[choice]),
        y[split.test],
        choice,
    )


def cross_validated_r(design, y, splits, alphas, per_target, confounds=None, segment=None):
    """`design` maps a split to its features. Returns r per target."""
    found = []
    for split in splits:
        taken = None if confounds is None else confounds[:, : split.confound_count]
        sides = fit_fold(design(split), y, split, alphas, per_target, taken, segment)[:2]
        if taken is not None:
            own = taken[split.test]
            sides = [side - LinearRegression().fit(own, side).predict(own) for side in sides]
        found.append(pearson(*sides))
    return np.mean(found, axis=0)


def searchlight(predicted, observed, draws, neighbours):
    """draws × targets. Extended precision keeps tiny predictions from vanishing."""
    predicted, observed = predicted.astype(np.longdouble), observed.astype(np.longdouble)
    outcomes = np.zeros((len(draws.right), len(neighbours)))
    for draw, (right, wrong) in enumerate(zip(draws.right, draws.wrong, strict=True)):
        for target, listed in enumerate(neighbours):
            own = sorted(set(listed) - {-1})
            near, far = (
                ((observed[right][:, own] - predicted[rows][:, own]) ** 2).sum()
                for rows in (right, wrong)
            )
            outcomes[draw, target] = 1 if near < far else 0.5 if near == far else 0
    return outcomes


def per_segment(values, segment):
    return np.vstack(
        [zscore(detrend(values[segment == label], axis=0)) for label in np.unique(segment)]
    )


def delayed_volumes(values, words, volumes, reduce):
    """Runs stacked: each volume's row joins the four volumes before it."""
    rows = []
    for run, length in enumerate(volumes, 1):
        own = [
            values[(words["run"] == run) & (words["onset"] // 2 == volume)]
            for volume in range(-4, length)
        ]
        series = [reduce(part, axis=0) if len(part) else np.zeros(values.shape[1]) for part in own]
        rows += [
            np.concatenate([series[volume + 4 - delay] for delay in (1, 2, 3, 4)])
            for volume in range(length)
        ]
    return np.array(rows)


def word_components(features, training, count=10):
    return PCA(count, svd_solver="full").fit(features[training]).transform(features)
