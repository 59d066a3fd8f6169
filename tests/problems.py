"""Awkward regression problems, each made from a seed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse


def _wide_indices(X):
    matrix = scipy.sparse.csr_array(X)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


def _read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


STORAGES = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(np.repeat(X, 2, axis=0), 3, axis=1)[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": _read_only,
    "float32": lambda X: X.astype(np.float32),
    "frame": lambda X: pd.DataFrame(X).add_prefix("x"),
    "CSR": scipy.sparse.csr_array,
    "CSC": scipy.sparse.csc_matrix,
    "COO": scipy.sparse.coo_array,
    "CSR, 64-bit": _wide_indices,
}

# Ranges of rows and columns, the density of a design that must be sparse, and how often to draw each.
# The larger shapes straddle the sizes at which the package changes method.
SHAPES = {
    "tiny": ((1, 8), (1, 8), None, 150),
    "tall": ((20, 200), (1, 20), None, 400),
    "square": ((15, 40), (15, 40), None, 200),
    "wide": ((5, 30), (30, 150), None, 200),
    "several tiles": ((500, 3000), (2, 40), None, 15),
    "moments or working sets": ((60, 250), (140, 200), None, 20),
    "very wide": ((10, 50), (600, 2000), None, 15),
    "large factors": ((150, 300), (150, 500), None, 4),
    "factored or iterative": ((600, 1000), (700, 1300), 0.01, 0.5),
    "sparse Gram": ((13000, 14000), (1150, 1300), 0.002, 0.1),
    "dual or conjugate gradients": ((2900, 3100), (3100, 3300), 0.001, 0.05),
}


def correlated(n_rows, n_columns, correlation=0.0, seed=0, noise=1.0):
    """Equicorrelated columns, and a target that depends on the first five."""
    rng = np.random.default_rng(seed)
    X = np.sqrt(1 - correlation) * rng.normal(size=(n_rows, n_columns))
    X += np.sqrt(correlation) * rng.normal(size=(n_rows, 1))
    slopes = np.array([3.0, -2.0, 1.5, 1.0, -0.5])[:n_columns]
    return X, 4 + X[:, :5] @ slopes + noise * rng.normal(size=n_rows)


@dataclass
class Problem:
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    storage: str
    settings: dict  # the estimator's parameters, apart from alpha
    traits: list


class _Drawing:
    """Random choices that keep a record of themselves."""

    def __init__(self, seed):
        self.rng, self.traits = np.random.default_rng(seed), []

    def pick(self, **odds):
        self.traits.append(pick(self.rng, odds))
        return self.traits[-1]

    def maybe(self, trait, chance):
        happens = self.rng.random() < chance
        self.traits += [trait] * happens
        return happens


def pick(rng, odds):
    return list(odds)[rng.choice(len(odds), p=np.array(list(odds.values())) / sum(odds.values()))]


def problem_from(seed):
    draw = _Drawing(seed)
    rows, columns, density, _ = SHAPES[draw.pick(**{name: shape[-1] for name, shape in SHAPES.items()})]
    shape = (draw.rng.integers(*rows), draw.rng.integers(*columns))
    if density is None:
        X, storage = _columns(draw, shape), draw.pick(**dict.fromkeys(STORAGES, 1))
    else:
        X, storage = draw.rng.normal(size=shape) * (draw.rng.random(shape) < density), "CSR"
    _add_dependence(draw, X)
    y = _target(draw, X)
    # From a generator of their own, so that a seed which draws none of these keeps its problem.
    hazards = _Drawing([seed, 3])
    y = _add_cancellation(hazards, X, y) if storage != "float32" else y
    X, y = _order_rows(hazards, X, y)
    draw.traits += hazards.traits
    if draw.maybe("scaled columns", 0.3):
        X *= 10.0 ** draw.rng.integers(-4, 5, shape[1])
    if draw.maybe("shifted column", 0.15):
        X[:, -1] += 10.0 ** draw.rng.integers(1, 7) * (X[:, -1].std() or 1)
    X = X.astype(np.float32).astype(float) if storage == "float32" else X
    return Problem(X, y, _weights(draw, len(y)), storage, _settings(draw, X, y), draw.traits)


def _columns(draw, shape):
    rng, kind = draw.rng, draw.pick(normal=4, correlated=3, ties=2, sparse=3, dummies=2, skewed=1, powers=0.5)
    if kind == "correlated":
        return correlated(*shape, rng.choice([0.5, 0.9, 0.99, 0.9999]), rng)[0]
    if kind == "ties":
        return rng.integers(-1, 2, shape).astype(float)
    if kind == "sparse":
        return rng.normal(1, 1, shape) * (rng.random(shape) < rng.choice([0.03, 0.1, 0.4]))
    if kind == "dummies":
        sizes = [len(part) for part in np.array_split(range(shape[1]), min(3, shape[1]))]
        return np.hstack([np.eye(size)[rng.integers(size, size=shape[0])] for size in sizes])
    X = rng.lognormal(0, 2, shape) if kind == "skewed" else rng.normal(size=shape)
    if kind == "powers":
        degree = min(shape[1], rng.integers(2, 5))
        X[:, :degree] = rng.uniform(1, 2, (shape[0], 1)) ** np.arange(1, degree + 1)
    return X


def _add_dependence(draw, X):
    first, second, third = draw.rng.integers(X.shape[1], size=3)
    if draw.maybe("duplicate", 0.25):
        X[:, first] = X[:, second] * draw.rng.choice([1, 1, -1, 3]) + draw.rng.choice([0, 0, 5])
    if draw.maybe("sum", 0.1):
        X[:, third] = X[:, first] + X[:, second]
    if draw.maybe("constant column", 0.15):
        X[:, draw.rng.integers(X.shape[1])] = draw.rng.choice([0, 0.1, 1])
    if draw.maybe("repeated rows", 0.05):
        X[:] = X[draw.rng.integers(len(X) // 2 + 1, size=len(X))]


def _add_cancellation(draw, X, y):
    """Changes X in place, and returns the new target."""
    rng, spread = draw.rng, y.std() or 1
    first, second, third = np.resize(rng.permutation(X.shape[1]), 3)
    if first != second and draw.maybe("nearly equal pair", 0.12):
        difference = rng.normal(size=len(X))
        X[:, second] = X[:, first] + difference * X[:, first].std() * 10 ** rng.uniform(-4.5, -2)
        y = y + difference * spread * rng.choice([0, 1, 10])
    if draw.maybe("dominant term", 0.12):
        y = y + X[:, third] * spread / (X[:, third].std() + 1e-3) * 10 ** rng.uniform(3, 9)
    return y


def _order_rows(draw, X, y):
    rng, rows = draw.rng, np.arange(len(y))
    period = rng.choice([2, 3, 4, 12])
    order = {
        "shuffled": rows,
        "sorted by y": y.argsort(),
        "sorted by a column": X[:, 0].argsort(),
        "periodic": X[:, 0].argsort()[(rows % period).argsort(kind="stable").argsort()],
        "duplicated": rows // period,
    }[
        draw.pick(
            **{"shuffled": 16, "sorted by y": 1, "sorted by a column": 1, "periodic": 1, "duplicated": 1}
        )
    ]
    return X[order], y[order]


def _target(draw, X):
    rng, kind = draw.rng, draw.pick(noisy=10, exact=2, noise=2, rounded=2, constant=0.3, spike=0.5)
    signal = X @ (rng.normal(size=X.shape[1]) * (rng.random(X.shape[1]) < rng.choice([0.1, 0.5, 1])))
    noise = rng.normal(size=len(X))
    y = {
        "noisy": signal + noise * rng.choice([0.01, 1]),
        "exact": signal,
        "noise": noise,
        "rounded": np.round(signal + noise),
        "constant": np.full(len(X), 0.1),
        "spike": (noise == noise.max()) * 1.0,
    }[kind]
    return (y + rng.choice([0, 1e4])) * 10.0 ** rng.integers(-6, 7) if draw.maybe("scaled y", 0.3) else y


def _weights(draw, n_rows):
    rng, kind = draw.rng, draw.pick(unweighted=6, uniform=1, counts=2, extreme=1)
    if kind == "unweighted":
        return None
    weights = {
        "uniform": rng.random(n_rows) * 10.0 ** rng.integers(-8, 9),
        "counts": rng.integers(0, 4, n_rows).astype(float),
        "extreme": 10.0 ** rng.uniform(-6, 6, n_rows),
    }[kind]
    weights[:2] += weights[:2] == 0
    return weights


def _settings(draw, X, y):
    rng, n_terms = draw.rng, X.shape[1]
    settings = {
        "l1_ratio": pick(rng, {None: 4, 1.0: 8, 0.999: 1, 0.5: 3, 0.01: 1, 0.0: 1}),
        "fit_intercept": not draw.maybe("no intercept", 0.2),
        "standardize": not draw.maybe("unstandardized", 0.3),
    }
    if draw.maybe("factors", 0.3):
        special = min(0.15, 5 / n_terms)
        odds = np.array([special, special, 0.1, 0.1, 0.5])
        settings["penalty_factor"] = rng.choice([0, np.inf, 0.01, 7, 1], n_terms, p=odds / odds.sum())
    if settings["l1_ratio"] is not None and draw.maybe("bounds", 0.3):
        typical = (y.std() or 1) / np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)
        lower, upper = rng.choice([0, 0.05, 0.5, 1e6, np.inf], (2, n_terms)) * typical
        settings["bounds"] = (0, np.inf) if draw.maybe("positive", 0.3) else (-lower, upper)
    return settings
