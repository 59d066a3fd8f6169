"""Ordinary and weighted least squares."""

from fastreg._data.encoder import Encoder
from fastreg._fitting.least_squares import least_squares
from fastreg._models.estimators.incremental import Incremental
from fastreg._models.fitted import Fitted, Inference, TargetFit
from fastreg._models.training.base import Training


class LinearRegression(Incremental):
    """Least squares, with standard errors and tests in `summary()`.

    Minimises ``sum(w r^2)``. A term that is a combination of earlier ones is aliased, and gets 0.
    """

    _drops_first_level = True

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        encoder: Encoder | None = None,
        n_jobs: int | None = None,
        progress: bool | str = "auto",
    ) -> None:
        self._store(locals())

    def _solve(self, training: Training) -> Fitted:
        problem = training.problem(whole_gram=True)
        result, fits = least_squares(problem, training.positions), []
        for target, coefs in enumerate(result.coefs):
            quantiles = None if result.residual_quantiles is None else result.residual_quantiles[target]
            inference = Inference(result.unit_errors, result.aliased, quantiles)
            intercept, squares = result.intercepts.item(target), result.residual_squares.item(target)
            fits.append(TargetFit(coefs, intercept, 0.0, 1, squares, inference=inference))
        return Fitted(training.facts(problem), fits)
