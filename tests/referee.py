"""Judges a penalised fit in plain NumPy, sharing no code with the package.

On centred, weighted columns of length one, every objective is

    P(b) = |y - Z b|^2 / 2 + sum(h(b)),   h(b) = l1 |b| + l2 b^2 / 2 within the bounds.

By weak duality, any vector t has  min P >= y't - |t|^2 / 2 - sum(h*(Z't)),  where h* is the conjugate of h.
The referee tries a few such vectors and keeps the best, so its figure is never below the true distance
of P(b) from the minimum.
"""

import numpy as np
import scipy.sparse

EPSILON = np.finfo(float).eps
NEGLIGIBLE = 1e-12  # a singular value of unit columns, or a cosine, that only rounding keeps from zero


def as_dense(X):
    return np.asarray(X.toarray() if scipy.sparse.issparse(X) else X, dtype=float)


def centred(values, weights):
    """The weighted means, and what is left. Constant columns leave exact zeros."""
    origin = values[weights.argmax()]
    shifted = values - origin
    offset = np.average(shifted, axis=0, weights=weights)
    return origin + offset, shifted - offset


class Referee:
    """Takes the estimators' own parameters. `l1_ratio=None` is `Ridge`. `dummies` are columns of X."""

    def __init__(
        self,
        X,
        y,
        sample_weight=None,
        *,
        l1_ratio=1.0,
        fit_intercept=True,
        standardize=True,
        penalty_factor=None,
        bounds=None,
        dummies=(),
    ):
        data = np.column_stack([as_dense(X), np.asarray(y, dtype=float)])
        weights = np.ones(len(data)) if sample_weight is None else np.asarray(sample_weight, dtype=float)
        data, weights = data[weights > 0], weights[weights > 0]
        self.means, data = centred(data, weights) if fit_intercept else (np.zeros(data.shape[1]), data)
        data = data * np.sqrt(weights)[:, None]
        self.intercept_columns = [np.sqrt(weights)] * fit_intercept
        self.weight, norms = weights.sum(), np.linalg.norm(data, axis=0)
        self.y, self.norms = data[:, -1], np.where(norms[:-1] > 0, norms[:-1], 1)
        self.Z, self.rounding = data[:, :-1] / self.norms, NEGLIGIBLE

        ones = np.ones(len(self.norms))
        factors = ones if penalty_factor is None else ones * penalty_factor
        absent = (norms[:-1] == 0) | np.isinf(factors) | (norms[-1] == 0)
        lower, upper = (-np.inf, np.inf) if bounds is None else bounds
        self.lower, self.upper = np.where(absent, 0, lower), np.where(absent, 0, upper)
        factors = np.where(absent, 0, factors)
        scales = norms / np.sqrt(self.weight) if standardize else np.ones(len(norms))
        if standardize is True:
            scales[list(dummies)] = 0.5
        units = scales[:-1] / self.norms
        if l1_ratio is None:
            self.l1, self.l2 = 0 * ones, factors * units**2
        else:
            self.l1 = self.weight * l1_ratio * factors * units
            self.l2 = self.weight * (1 - l1_ratio) * factors * units**2 / (scales[-1] or 1)

    @classmethod
    def of(cls, model, X, y, sample_weight=None, dummies=()):
        """For an estimator whose factors and bounds, if any, are given by position."""
        names = ("fit_intercept", "standardize", "penalty_factor", "bounds")
        settings = {name: getattr(model, name, None) for name in names} | {"dummies": dummies}
        if type(model).__name__.startswith("Ridge"):
            return cls(X, y, sample_weight, l1_ratio=None, **settings)
        l1_ratio = getattr(model, "l1_ratio_", getattr(model, "l1_ratio", 1.0))
        return cls(X, y, sample_weight, l1_ratio=l1_ratio, **settings)

    def trust_columns_to(self, precision):
        """Least squares does not fit what the rounding of a narrow dtype leaves of a dependence."""
        self.rounding = NEGLIGIBLE + precision * np.hypot(1, self.means[:-1] * self.weight**0.5 / self.norms)

    def gap(self, alpha, coefs, intercept, enough=1e-8):
        """The duality gap as a share of the intercept-only objective. Below `enough`, it looks no further."""
        if not np.all((self.lower <= coefs) & (coefs <= self.upper) & np.isfinite(coefs)):
            return np.inf
        penalty = _Penalty(alpha * self.l1, alpha * self.l2, self.lower * self.norms, self.upper * self.norms)
        b, total = coefs * self.norms, self.y @ self.y / 2 or np.finfo(float).tiny
        residuals = self.y - self.Z @ b
        gap = residuals @ residuals / 2 + penalty.value(b)
        for dual in self._duals(penalty, b, residuals):
            exact, rounding = self.Z.T @ dual, self.rounding * np.linalg.norm(dual)
            eased = exact - np.sign(exact) * np.clip(abs(exact) - penalty.l1, 0, rounding)
            for share, gradients in [(1, exact), (1, eased), (penalty.feasible_share(eased), eased)]:
                slack = penalty.value(b) + penalty.conjugate(share * gradients) - share * gradients @ b
                gap = min(gap, np.square(residuals - share * dual).sum() / 2 + slack)
            if gap <= enough * total:
                break
        return (gap + self._intercept_cost(coefs, intercept)) / total

    def path_gaps(self, path):
        return np.array(
            [self.gap(*fit) for fit in zip(path.alphas, path.coefs, path.intercepts, strict=True)]
        )

    def leave_one_out(self, alpha):
        """Ridge's mean squared leave-one-out error, from the part of a full QR that the fit leaves out."""
        used = self.lower < self.upper
        columns = np.column_stack([self.Z[:, used], *self.intercept_columns])
        stacked = np.vstack(
            [columns, np.eye(used.sum(), columns.shape[1]) * np.sqrt(alpha * self.l2[used, None])]
        )
        rest = np.linalg.qr(stacked, mode="complete")[0][: len(columns), columns.shape[1] :]
        return np.square(rest @ (self.y @ rest) / np.square(rest).sum(axis=1)).sum() / self.weight

    def leeway(self, alpha, coefs, X, gap):
        """How far the prediction for each of these other rows may move among equally good solutions.

        Those have gradients that differ by rounding, or are within this relative gap; and a prediction is
        itself rounded. Where minimisers tie, as the lasso's can, the leeway is infinite.
        """
        b = coefs * self.norms
        rounding = 64 * EPSILON * (np.linalg.norm(self.y) + abs(b).sum())
        gradients = self.Z.T @ (self.y - self.Z @ b)
        may_move = (b != 0) | (abs(gradients) >= (1 - 1e-3) * alpha * self.l1 - 10 * rounding)
        free = may_move & (self.lower < self.upper)
        rows = ((X - self.means[:-1]) / self.norms)[:, free]
        stacked = np.vstack([self.Z[:, free], np.diag(np.sqrt(alpha * self.l2[free]))])
        scales = np.linalg.norm(stacked, axis=0)
        _, values, right = np.linalg.svd(stacked / scales, full_matrices=False)
        along, is_flat = rows / scales @ right.T, values <= NEGLIGIBLE
        if abs(along[:, is_flat]).max(initial=0) > 1e-9 * abs(along).max(initial=0):
            return np.full(len(X), np.inf)
        along = along[:, ~is_flat] / values[~is_flat]
        by_slopes = abs(along / values[~is_flat] @ right[~is_flat] / scales).sum(axis=1) * rounding
        by_gap = np.linalg.norm(along, axis=1) * np.sqrt(gap) * np.linalg.norm(self.y)
        return by_slopes + by_gap + 16 * EPSILON * abs(X) @ abs(coefs)

    def _duals(self, penalty, b, residuals):
        """The residuals; then those of the exact solution on the free terms, as more terms are freed."""
        yield residuals
        movable = penalty.lower < penalty.upper
        inside = (penalty.lower < b) & (b < penalty.upper)
        free, signs = inside & ((b != 0) | (penalty.l1 == 0)), np.sign(b)
        for _ in range(4):
            dual = _dual_on_face(
                self.Z[:, free], residuals, (penalty.l1 * signs)[free], penalty.l2[free], b[free]
            )
            yield dual
            gradients = self.Z.T @ dual
            entering = movable & ~free & (b == 0) & (penalty.best(gradients) != 0)
            if not entering.any():
                return
            free, signs = free | entering, np.where(entering, np.sign(gradients), signs)

    def _intercept_cost(self, coefs, intercept):
        parts = np.append(self.means[:-1] * -coefs, self.means[-1])
        error = abs(intercept - parts.sum()) - 16 * EPSILON * np.abs(parts).sum()
        return self.weight * max(error, 0) ** 2 / 2 if np.isfinite(intercept) else np.inf


class _Penalty:
    def __init__(self, l1, l2, lower, upper):
        self.l1, self.l2, self.lower, self.upper = l1, l2, lower, upper

    def value(self, b):
        return self.l1 @ np.abs(b) + self.l2 @ b**2 / 2

    def best(self, gradients):
        """The b at which gradients * b - h(b) is greatest."""
        excess = np.abs(gradients) - self.l1
        with np.errstate(divide="ignore", over="ignore"):
            size = np.divide(excess, self.l2, out=np.zeros(len(gradients)), where=excess > 0)
        return np.clip(np.copysign(size, gradients), self.lower, self.upper)

    def conjugate(self, gradients):
        b = self.best(gradients)
        return gradients @ b - self.value(b) if np.abs(b).max() < 1e100 else np.inf

    def feasible_share(self, gradients):
        """How far the gradients must shrink for no unbounded term to overcome its l1 penalty."""
        excessive = (np.abs(gradients) > self.l1) & np.isinf(np.where(gradients > 0, self.upper, self.lower))
        return (self.l1[excessive] / np.abs(gradients[excessive])).min(initial=1) * (1 - 4 * EPSILON)


def _dual_on_face(Z, residuals, l1_slopes, l2, b):
    """The residuals after a Newton step on these columns, by an SVD with the l2 part as extra rows."""
    if Z.shape[1] == 0:
        return residuals
    roots, scales = np.sqrt(l2), np.sqrt(1 + l2)
    left, values, right = np.linalg.svd(np.vstack([Z, np.diag(roots)[l2 > 0]]) / scales, full_matrices=False)
    kept = values > NEGLIGIBLE
    dual = np.append(residuals, -(roots * b)[l2 > 0])
    wanted = right[kept] @ (l1_slopes / scales) / values[kept]
    for _ in range(2):
        dual = dual + left[:, kept] @ (wanted - left[:, kept].T @ dual)
    return dual[: len(Z)]


def dummies_of(model):
    """The terms whose every part names a level, as "store[a]" and "store[a]:day[b]" do."""
    return [place for place, term in enumerate(model.terms_) if all("[" in part for part in term.split(":"))]


def gap_of(model, X, y, sample_weight=None, dummies=()):
    """The referee's gap for a fitted estimator."""
    alpha = model.alpha_ if hasattr(model, "alphas") else model.alpha
    return Referee.of(model, X, y, sample_weight, dummies).gap(alpha, model.coef_, model.intercept_)
