"""Every estimator parameter, once: what it means, here, and which values it takes, in `PARAMETERS`.

Each estimator's docstring gets the entries for its own parameters.

absorb : column name, list of column names or None
    Columns whose levels are fitted as fixed effects, whatever their dtype, without becoming terms.
alpha : float, or one for each target
    The strength of the penalty. 0 is least squares.
l1_ratio : float from 0 to 1
    0 is ridge, and 1 is the lasso. Cross-validation also takes a list to choose from.
alphas : int or array-like
    The strengths to try. A count makes a grid from the data, which grows while smaller ones would help.
cv : int, float, fold labels, column name, splitter or (train, test) pairs
    How rows are held out: a count of shuffled folds, a fraction to hold out once, or given folds.
    `RidgeCV` also takes "loo", which is exact leave-one-out.
select : {"min", "1se"}
    Choose the least error, or the strongest penalty within one standard error of it.
random_state : int, NumPy generator or None
    Seeds the shuffled folds.
fit_intercept : bool
    Whether to fit an unpenalised intercept. Without one, nothing is centred.
standardize : bool or "all"
    True scales dummies by 1/2 in the penalty, and other terms by their standard deviations. "all" scales
    dummies by theirs too, as glmnet does. Coefficients are in the original units either way.
penalty_factor : array-like, dict or None
    Multiplies each term's penalty: 0 is unpenalised, and inf is left out. A dict is by column or term name.
bounds : (lower, upper), dict or None
    Limits on the coefficients, in the original units. Each side is a number, an array or None, and each
    range contains 0. A dict has pairs by column or term name.
relax : float from 0 to 1
    How much of the unpenalised refit on the selected terms to blend in. Cross-validation also takes a
    list to choose from.
tol : float
    The largest duality gap, as a share of the intercept-only model's objective.
max_iter : int
    The most rounds of descent in one solve, or steps of conjugate gradients.
warm_start : bool
    Whether to start from the last fit's coefficients.
encoder : Encoder or None
    How a table becomes terms. None is `Encoder()`.
n_jobs : int or None
    The most threads. None uses every available core when that gains, and -2 leaves one free.
progress : bool or "auto"
    Whether to show a progress bar. "auto" does so after two seconds, on a terminal or in a notebook.
"""

import inspect
import re
from collections.abc import Callable, Mapping
from math import inf
from numbers import Real
from typing import Any

import numpy as np

from fastreg._base import invalid, is_integer
from fastreg._data.encoder import Encoder


def _is_flag(value: Any) -> bool:
    return type(value) in (bool, np.bool_)


def _is_strength(value: Any) -> bool:
    # Asking an abstract class is slow, which shows in a small fit.
    is_number = type(value) in (float, int) or (isinstance(value, Real) and not _is_flag(value))
    return is_number and 0 <= float(value) < inf


def _is_share(value: Any) -> bool:
    return _is_strength(value) and value <= 1


def _all_within(values: Any, most: float) -> bool:
    """Whether this is a flat, non-empty list of finite numbers from 0 to `most`."""
    try:
        array = np.asarray(values)
    except ValueError:
        return False
    if array.ndim != 1 or len(array) == 0 or array.dtype.kind not in "iuf":
        return False
    return bool(array.min() >= 0 and (largest := array.max()) <= most and largest < inf)


def _is_grid(value: Any) -> bool:
    return value >= 1 if is_integer(value) else _all_within(value, inf)


def _is_seed(value: Any) -> bool:
    is_generator = isinstance(value, np.random.Generator | np.random.RandomState)
    return value is None or is_generator or (is_integer(value) and value >= 0)


type Accepted = tuple[Callable[[Any], bool], str]  # a test, and what it asks for


def _flag_or(word: str) -> Accepted:
    return lambda v: v == word if isinstance(v, str) else _is_flag(v), f'"{word}", True or False'


_STRENGTH = "a finite number of at least 0"
_FLAG: Accepted = _is_flag, "True or False"
_SHARE: Accepted = _is_share, "a number from 0 to 1"
_SHARES: Accepted = lambda v: _is_share(v) or _all_within(v, 1), f"{_SHARE[1]}, or a list to choose from"

# In the order of the signatures. None marks a value that can only be judged against the data.
PARAMETERS: dict[str, Accepted | None] = {
    "alpha": (lambda v: _is_strength(v) or _all_within(v, inf), f"{_STRENGTH}, or one for each target"),
    "l1_ratio": _SHARE,
    "alphas": (_is_grid, "a count of at least 1, or a list of finite numbers of at least 0"),
    "cv": None,
    "select": (lambda value: isinstance(value, str) and value in ("min", "1se"), '"min" or "1se"'),
    "random_state": (_is_seed, "a whole number of at least 0, a NumPy generator or None"),
    "absorb": None,
    "fit_intercept": _FLAG,
    "standardize": _flag_or("all"),
    **dict.fromkeys(["penalty_factor", "bounds"]),
    "relax": _SHARE,
    "tol": (_is_strength, _STRENGTH),
    "max_iter": (lambda value: is_integer(value) and value >= 1, "a whole number of at least 1"),
    "warm_start": _FLAG,
    "encoder": (lambda value: value is None or isinstance(value, Encoder), "an Encoder or None"),
    "n_jobs": (lambda n: n is None or (is_integer(n) and n != 0), "None or a whole number other than 0"),
    "progress": _flag_or("auto"),
}
CV_PARAMETERS = PARAMETERS | dict.fromkeys(["l1_ratio", "relax"], _SHARES)


def check(name: str, value: Any, parameters: dict[str, Accepted | None] = PARAMETERS) -> None:
    if (accepted := parameters[name]) and not accepted[0](value):
        raise invalid(name, value, accepted[1])


def document(kind: type, defaults: Mapping[str, Any]) -> None:
    """Put sections on the parameters and the attributes into a class's docstring, before its examples.

    An attribute's entry is its property's docstring, which has the form "type: meaning".
    """
    text = "Parameters\n----------\n"
    for name, default in defaults.items():
        for head, meaning in re.findall(rf"^({name} : .*)((?:\n .*)+)", __doc__ or "", re.M):
            text += f"{head}, default={default!r}{meaning}\n"
    text += "\nAttributes\n----------\n"
    for name, member in inspect.getmembers(kind, lambda member: isinstance(member, property)):
        if not name.startswith("_"):
            text += f"{name} : " + (member.__doc__ or "").replace(": ", "\n    ", 1) + "\n"
    kind.__doc__ = inspect.cleandoc(kind.__doc__ or "").replace("Examples\n", f"{text}\nExamples\n")
