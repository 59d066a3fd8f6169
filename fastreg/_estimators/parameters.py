"""Every estimator parameter, once: what it means and which values it takes."""

import inspect
from collections.abc import Callable, Mapping
from math import inf
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fastreg._base.errors import quoted
from fastreg._base.types import is_integer
from fastreg._data.encoder import Encoder
from fastreg._selection.splitting import CV_FORMS


class Parameter(NamedTuple):
    kind: str
    meaning: str
    # None where the value can only be judged against the data.
    accepts: Callable[[Any], bool] | None = None


def _is_flag(value: Any) -> bool:
    return type(value) in (bool, np.bool_)


def _is_strength(value: Any) -> bool:
    # Asking an abstract class is slow, which shows in a small fit.
    is_number = type(value) is float or (isinstance(value, Real) and not _is_flag(value))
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


def _is_seed(value: Any) -> bool:
    is_generator = isinstance(value, np.random.Generator | np.random.RandomState)
    return value is None or is_generator or (is_integer(value) and value >= 0)


PARAMETERS = {
    "alpha": Parameter(
        "a finite number of at least 0, or one for each target",
        "The strength of the penalty. 0 is least squares.",
        lambda value: _is_strength(value) or _all_within(value, inf),
    ),
    "alphas": Parameter(
        "a count of at least 1, or a list of finite numbers of at least 0",
        "The strengths to try. A count makes a grid from the data.",
        lambda value: value >= 1 if is_integer(value) else _all_within(value, inf),
    ),
    "l1_ratio": Parameter("a number from 0 to 1", "0 is ridge, and 1 is the lasso.", _is_share),
    "relax": Parameter(
        "a number from 0 to 1",
        "The share of the unpenalised refit on the selected terms that is blended in.",
        _is_share,
    ),
    "cv": Parameter(
        CV_FORMS,
        'How rows are held out. RidgeCV also takes "loo", exact leave-one-out.',
    ),
    "select": Parameter(
        '"min" or "1se"',
        "Choose the least error, or the strongest penalty within one standard error of it.",
        lambda value: isinstance(value, str) and value in ("min", "1se"),
    ),
    "random_state": Parameter(
        "a whole number of at least 0, a NumPy generator or None", "Seeds the shuffled folds.", _is_seed
    ),
    "fit_intercept": Parameter("True or False", "Whether to fit an unpenalised intercept.", _is_flag),
    "standardize": Parameter(
        "True or False",
        "Whether the penalty acts on standardised terms. Coefficients are in the original units either way.",
        _is_flag,
    ),
    "penalty_factor": Parameter(
        "a list with a number for each term, or a dict by column or term name",
        "Multiplies each term's penalty: 0 is unpenalised and inf is left out.",
    ),
    "bounds": Parameter(
        "a pair (lower, upper) of numbers or lists, or a dict of pairs by column or term name",
        "Limits on the coefficients, in the original units. Each range contains 0.",
    ),
    "tol": Parameter(
        "a finite number of at least 0",
        "The largest duality gap, as a share of the intercept-only model's objective.",
        _is_strength,
    ),
    "max_iter": Parameter(
        "a whole number of at least 1",
        "The most rounds of descent in one solve, or steps of conjugate gradients.",
        lambda value: is_integer(value) and value >= 1,
    ),
    "warm_start": Parameter("True or False", "Whether to start from the last fit's coefficients.", _is_flag),
    "encoder": Parameter(
        "an Encoder or None",
        "How a table becomes terms.",
        lambda value: value is None or isinstance(value, Encoder),
    ),
    "n_jobs": Parameter(
        "None or a whole number other than 0",
        "The most threads. None uses every available core when that gains; -2 leaves one free.",
        lambda value: value is None or (is_integer(value) and value != 0),
    ),
    "progress": Parameter(
        '"auto", True or False',
        'Whether to show a progress bar. "auto" does so after two seconds, on a terminal or in a notebook.',
        lambda value: _is_flag(value) or (isinstance(value, str) and value == "auto"),
    ),
}

CV_PARAMETERS = PARAMETERS | {
    name: Parameter(
        f"{PARAMETERS[name].kind}, or a list to choose from",
        PARAMETERS[name].meaning,
        lambda value: _is_share(value) or _all_within(value, 1),
    )
    for name in ("l1_ratio", "relax")
}


def check(name: str, value: Any, parameters: dict[str, Parameter] = PARAMETERS) -> None:
    accepts = parameters[name].accepts
    if accepts is not None and not accepts(value):
        raise invalid(name, value, parameters)


def invalid(name: str, value: Any, parameters: dict[str, Parameter] = PARAMETERS) -> ValueError:
    return ValueError(f"{name} must be {parameters[name].kind}, not {quoted([value])}.")


def document(kind: type, defaults: Mapping[str, Any], parameters: dict[str, Parameter]) -> None:
    """Put sections on the parameters and the attributes into a class's docstring, before its examples.

    An attribute's entry is its property's docstring, which has the form "type: meaning".
    """
    lines = ["Parameters", "----------"]
    for name, default in defaults.items():
        lines += [f"{name} : {parameters[name].kind}, default={default!r}", f"    {parameters[name].meaning}"]
    lines += ["", "Attributes", "----------"]
    for name, member in inspect.getmembers(kind, lambda member: isinstance(member, property)):
        if not name.startswith("_"):
            lines.append(f"{name} : " + (member.__doc__ or "").replace(": ", "\n    ", 1))
    kind.__doc__ = inspect.cleandoc(kind.__doc__ or "").replace(
        "Examples\n", "\n".join([*lines, "", "Examples\n"])
    )
