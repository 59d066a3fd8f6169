"""Cross-validation written out as a loop of plain fits."""

import numpy as np


def pairs_of(folds):
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]


def errors_by_loop(model, X, y, pairs, alphas, weights=None):
    """For each alpha, the weight-averaged fold error and glmnet's standard error of it."""
    weights = np.ones(len(y)) if weights is None else weights

    def error(alpha, train, test):
        model.set_params(alpha=alpha).fit(X[train], y[train], weights[train])
        return np.average((y[test] - model.predict(X[test])) ** 2, weights=weights[test])

    errors = np.array([[error(alpha, *pair) for alpha in alphas] for pair in pairs])
    fold_weights = [weights[test].sum() for _, test in pairs]
    mse = np.average(errors, axis=0, weights=fold_weights)
    return mse, np.sqrt(np.average((errors - mse) ** 2, axis=0, weights=fold_weights) / (len(pairs) - 1))
