"""An encoding as plain JSON values, and back with every field checked."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from fastreg._data.effects import Dummies, Effect, SeenPairs, effect_of
from fastreg._data.names import Name
from fastreg._data.options import HIGHEST_DEGREE, MISSING_POLICIES, UNSEEN_POLICIES
from fastreg._data.polynomials import Recurrence
from fastreg._data.variables import Factor, Number, Variable

_MOST_FEATURES = 2**40


def write_fields(
    features: Sequence[Name], effects: tuple[Effect, ...] | None, missing: str, unseen: str
) -> dict[str, Any]:
    saved: dict[str, Any] = {
        "features": len(features) if isinstance(features, range) else list(map(write_name, features)),
        "missing": missing,
        "unseen": unseen,
        "variables": None,
        "interactions": [],
    }
    if effects is not None:
        mains = [effect.variables[0] for effect in effects if len(effect.variables) == 1]
        saved["variables"] = list(map(_write_variable, mains))
        saved["interactions"] = list(map(_write_interaction, effects[len(mains) :]))
    return saved


def write_name(name: Name) -> Any:
    if isinstance(name, tuple) and not any(isinstance(part, tuple) for part in name):
        return list(map(write_name, name))
    plain = name.item() if isinstance(name, np.generic) else name
    if not is_scalar(plain):
        raise ValueError(f"The column name {name!r} cannot be saved. Name the columns with text or numbers.")
    return plain


def _write_variable(variable: Variable) -> dict[str, Any]:
    name = write_name(variable.name)
    if isinstance(variable, Factor):
        shares = None if variable.shares is None else list(variable.shares)
        return {
            "name": name,
            "levels": list(variable.levels),
            "baseline": variable.baseline,
            "shares": shares,
        }
    basis = variable.recurrence
    recurrence = basis and {**vars(basis), "shifts": list(basis.shifts), "norms": list(basis.norms)}
    return {"name": name, "degree": variable.degree, "recurrence": recurrence, "fill": variable.fill}


def _write_interaction(effect: Effect) -> dict[str, Any]:
    combinations, seen = (effect.combinations, effect.seen) if isinstance(effect, Dummies) else (None, None)
    return {
        "columns": [write_name(variable.name) for variable in effect.variables],
        "combinations": None if combinations is None else list(combinations),
        "seen": seen and {"pairs": list(seen.pairs), "shares": seen.shares and list(seen.shares)},
    }


def read_fields(saved: Any) -> tuple[Sequence[Name], tuple[Effect, ...] | None, str, str]:
    features, missing, unseen, variables, interactions = fields_of(
        saved, "features", "missing", "unseen", "variables", "interactions"
    )
    require(missing in MISSING_POLICIES and unseen in UNSEEN_POLICIES, "a policy is unknown")
    if type(features) is int:
        require(0 < features < _MOST_FEATURES, "the number of features is out of range")
        features = range(features)
    else:
        features = distinct(list(map(read_name, list_of(features))), "features")
    if variables is None:
        require(interactions == [] and missing != "impute", "the variables are absent")
        return features, None, missing, unseen
    mains = [_read_variable(variable, missing, unseen) for variable in list_of(variables)]
    by_name = dict(zip(distinct([variable.name for variable in mains], "variables"), mains, strict=True))
    if isinstance(features, range):
        require(all(type(name) is int and name in features for name in by_name), "a variable is no feature")
    else:
        require(list(by_name) == [name for name in features if name in by_name], "a variable is no feature")
    pairs = [_read_interaction(interaction, by_name, unseen) for interaction in list_of(interactions)]
    return features, (*(effect_of((variable,)) for variable in mains), *pairs), missing, unseen


def read_name(saved: Any) -> Name:
    if isinstance(saved, list):
        require(all(map(is_scalar, saved)), "a column name is not text or a number")
        return tuple(saved)
    require(is_scalar(saved), "a column name is not text or a number")
    return saved


def _read_variable(saved: Any, missing: str, unseen: str) -> Variable:
    if isinstance(saved, dict) and "levels" in saved:
        return _read_factor(saved, unseen)
    name, degree, recurrence, fill = fields_of(saved, "name", "degree", "recurrence", "fill")
    require(type(degree) is int and 1 <= degree <= HIGHEST_DEGREE, "a degree is out of range")
    require(is_number(fill) if missing == "impute" else fill is None, "an imputed value is invalid")
    basis = None if recurrence is None else _read_recurrence(recurrence, degree)
    return Number(read_name(name), degree, basis, fill)


def _read_recurrence(saved: Any, degree: int) -> Recurrence:
    centre, scale, shifts, norms = fields_of(saved, "centre", "scale", "shifts", "norms")
    centre, scale = _numbers([centre, scale], 2)
    shifts, norms = _numbers(shifts, degree), _numbers(norms, degree + 1)
    require(degree > 1 and min(scale, *norms) > 0, "a polynomial is invalid")
    return Recurrence(centre, scale, shifts, norms)


def _read_factor(saved: Any, unseen: str) -> Factor:
    name, levels, baseline, shares = fields_of(saved, "name", "levels", "baseline", "shares")
    require(all(map(is_scalar, list_of(levels))), "a label is not text or a number")
    in_range = baseline is None or (type(baseline) is int and 0 <= baseline < len(levels))
    require(in_range, "a baseline is not one of the levels")
    shares = _read_shares(shares, len(levels), unseen)
    return Factor(read_name(name), distinct(levels, "levels"), baseline, shares)


def _read_shares(saved: Any, count: int, unseen: str) -> tuple[float, ...] | None:
    require((saved is not None) == (unseen == "average"), "the shares do not match the policy")
    if saved is None:
        return None
    shares = _numbers(saved, count)
    require(math.isclose(sum(shares), 1) and min(shares) >= 0, "the shares do not add up to 1")
    return shares


def _read_interaction(saved: Any, by_name: dict[Name, Variable], unseen: str) -> Effect:
    columns, combinations, seen = fields_of(saved, "columns", "combinations", "seen")
    names = distinct(list(map(read_name, list_of(columns))), "interacting columns")
    require(
        len(names) == 2 and all(name in by_name for name in names), "an interaction is not of two variables"
    )
    first, second = (by_name[name] for name in names)
    if not (isinstance(first, Factor) and isinstance(second, Factor)):
        require(combinations is None and seen is None, "an interaction with a number has combinations")
        return effect_of((first, second))
    n_pairs = len(first.levels) * len(second.levels)
    combinations = _read_pairs(combinations, n_pairs)
    if seen is not None:
        pairs, shares = fields_of(seen, "pairs", "shares")
        pairs = _read_pairs(pairs, n_pairs)
        require(set(combinations) <= set(pairs), "a combination was never seen")
        seen = SeenPairs(pairs, _read_shares(shares, len(pairs), unseen))
    return Dummies((first, second), combinations, seen)


def _read_pairs(saved: Any, n_pairs: int) -> tuple[int, ...]:
    require(all(type(code) is int for code in list_of(saved)), "a combination is not a whole number")
    bounded = [-1, *saved, n_pairs]
    require(all(low < high for low, high in pairwise(bounded)), "the combinations are out of order or range")
    return tuple(saved)


def require(condition: bool, fault: str) -> None:
    if not condition:
        raise ValueError(f"The saved model is damaged: {fault}.")


def fields_of(saved: Any, *names: str) -> list[Any]:
    require(isinstance(saved, dict) and set(saved) == set(names), f"expected the fields {', '.join(names)}")
    return [saved[name] for name in names]


def list_of(saved: Any) -> list[Any]:
    require(isinstance(saved, list), f"expected a list, not {type(saved).__name__}")
    return saved


def distinct(values: list[Any], what: str) -> tuple[Any, ...]:
    require(0 < len(values) == len(set(values)), f"the {what} are absent or repeated")
    return tuple(values)


def _numbers(saved: Any, count: int) -> tuple[float, ...]:
    require(len(list_of(saved)) == count and all(map(is_number, saved)), f"expected {count} finite numbers")
    return tuple(map(float, saved))


def is_number(value: Any) -> bool:
    return (type(value) is float and math.isfinite(value)) or (type(value) is int and abs(value) < 2**63)


def is_scalar(value: Any) -> bool:
    return value is None or type(value) in (str, bool, int) or is_number(value)
