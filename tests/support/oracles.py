"""Slow and obvious versions of the fast paths, in float64."""

import numpy as np
from scipy.signal import detrend
from scipy.stats import zscore
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.preprocessing import StandardScaler


def pearson(first, second):
    return np.array([np.corrcoef(a, b)[0, 1] for a, b in zip(first.T, second.T, strict=True)])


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


def validation_errors(x, y, edges, alphas):
    """penalties × targets, less the Σy² that all penalties share, which drowns large ones."""
    errors = np.zeros((len(alphas), y.shape[1]))
    for start, stop in zip(edges, edges[1:]):  # noqa: B905, RUF007
        rest = np.r_[0:start, stop : len(x)]
        for index, alpha in enumerate(alphas):
            predicted = ridge_predict(x[rest], y[rest], x[start:stop], alpha)
            errors[index] += (predicted * (predicted - 2 * y[start:stop])).sum(axis=0)
    return errors


def fit_fold(x, y, split, alphas, per_target, confounds=None, segment=None):
    """Test predictions, test responses and the index of each target's penalty."""
    x, y = (
        prepared(x, split.train, confounds, segment),
        prepared(y, split.train, confounds, segment),
    )
    errors = validation_errors(x[split.train], y[split.train], split.edges, alphas)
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
        sides = fit_fold(design(split), y, split, alphas, per_target, confounds, segment)[:2]
        if confounds is not None:
            own = confounds[split.test]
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
