"""Folds, splits, ridge regression and the metrics."""
