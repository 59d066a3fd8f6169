"""An encoding as JSON values."""

import math
from itertools import pairwise
from typing import Any

from fastreg._data.encoding.effects import Dummies, Effect, Factor, Number, SeenPairs, Variable, effect_of
from fastreg._data.encoding.options import HIGHEST_DEGREE, MISSING_POLICIES, UNSEEN_POLICIES
from fastreg._data.encoding.polynomials import Recurrence
from fastreg._data.encoding.terms import Encoding
from fastreg._results.codecs import Codec, plain, record, require
from fastreg._results.saved_values import COUNT, FINITE, LABELS, NAME

_MOST_FEATURES = 2**40


def _encoding(
    features: Any, missing: str, unseen: str, variables: Any, absorbed: Any, interactions: Any
) -> Encoding:
    if variables is None:
        require(not interactions and not absorbed and missing != "impute", "the variables are absent")
        return Encoding(features, None, missing, unseen)
    by_name = {variable.name: variable for variable in (*variables, *absorbed)}
    require(0 < len(by_name) == len(variables) + len(absorbed), "the variables are absent or repeated")
    if isinstance(features, range):
        require(all(type(name) is int and name in features for name in by_name), "a variable is no feature")
    else:
        names = [variable.name for variable in variables]
        require(names == list(filter(set(names).__contains__, features)), "a variable is no feature")
        require(all(factor.name in features for factor in absorbed), "a variable is no feature")
    for variable in by_name.values():
        _check_variable(variable, missing, unseen)
    pairs = (_interaction(by_name, unseen, **interaction) for interaction in interactions)
    effects = (*(effect_of((variable,)) for variable in variables), *pairs)
    return Encoding(features, effects, missing, unseen, absorbed)


def _check_variable(variable: Variable, missing: str, unseen: str) -> None:
    if isinstance(variable, Factor):
        require((variable.baseline or 0) < len(variable.levels), "a baseline is not one of the levels")
        _check_shares(variable.shares, len(variable.levels), unseen)
        return
    require((variable.fill is not None) == (missing == "impute"), "an imputed value is invalid")
    if (basis := variable.recurrence) is not None:
        require(1 < variable.degree == len(basis.shifts) == len(basis.norms) - 1, "a polynomial is invalid")


def _check_shares(shares: tuple[float, ...] | None, size: int, unseen: str) -> None:
    require((shares is not None) == (unseen == "average"), "the shares do not match the policy")
    if shares is not None:
        require(len(shares) == size and math.isclose(sum(shares), 1), "the shares do not add up to 1")


def _interaction(by_name: Any, unseen: str, columns: Any, combinations: Any, seen: Any) -> Effect:
    require(len(columns) == 2 and by_name.keys() >= set(columns), "an interaction is not of two variables")
    first, second = (by_name[name] for name in columns)
    if not (isinstance(first, Factor) and isinstance(second, Factor)):
        require(combinations is None and seen is None, "an interaction with a number has combinations")
        return effect_of((first, second))
    require(combinations is not None, "the combinations are absent")
    if seen is not None:
        require(set(combinations) <= set(seen.pairs), "a combination was never seen")
        _check_shares(seen.shares, len(seen.pairs), unseen)
    for pairs in combinations, seen.pairs if seen else ():
        bounded = [*pairs, len(first.levels) * len(second.levels)]
        require(all(low < high for low, high in pairwise(bounded)), "the pairs are out of order or range")
    return Dummies((first, second), combinations, seen)


def _encoding_fields(encoding: Encoding) -> dict[str, Any]:
    if encoding.learned is None:
        return {"variables": None, "interactions": ()}
    return {"interactions": encoding.learned[len(encoding.variables) :]}


def _interaction_fields(effect: Effect) -> dict[str, Any]:
    columns = {"columns": effect.names}
    return columns if isinstance(effect, Dummies) else columns | dict.fromkeys(["combinations", "seen"])


_POSITIVE = FINITE.within(math.ulp(0))
_NAMES, _N_FEATURES = NAME.listed().distinct("columns"), COUNT.within(1, _MOST_FEATURES - 1)
_SHARES, _PAIRS = FINITE.within(0).listed().or_null(), COUNT.listed()
_RECURRENCE = record(
    Recurrence, centre=FINITE, scale=_POSITIVE, shifts=FINITE.listed(), norms=_POSITIVE.listed()
)
_DEGREE, _LEVELS = COUNT.within(1, HIGHEST_DEGREE), LABELS.distinct("levels")
_NUMBER = record(Number, name=NAME, degree=_DEGREE, recurrence=_RECURRENCE.or_null(), fill=FINITE.or_null())
_FACTOR = record(Factor, name=NAME, levels=_LEVELS, baseline=COUNT.or_null(), shares=_SHARES)
_VARIABLE = Codec(
    lambda variable: (_FACTOR if isinstance(variable, Factor) else _NUMBER).write(variable),
    lambda saved: (_FACTOR if isinstance(saved, dict) and "levels" in saved else _NUMBER).read(saved),
)
_SEEN = record(SeenPairs, pairs=_PAIRS, shares=_SHARES).or_null()
_INTERACTION = record(dict, _interaction_fields, columns=_NAMES, combinations=_PAIRS.or_null(), seen=_SEEN)
SAVED_ENCODING = record(
    _encoding,
    _encoding_fields,
    features=Codec(
        lambda features: len(features) if isinstance(features, range) else _NAMES.write(features),
        lambda saved: range(_N_FEATURES.read(saved)) if type(saved) is int else _NAMES.read(saved),
    ),
    missing=plain(str, MISSING_POLICIES.__contains__, "a policy is unknown"),
    unseen=plain(str, UNSEEN_POLICIES.__contains__, "a policy is unknown"),
    variables=_VARIABLE.listed().or_null(),
    absorbed=_FACTOR.listed(),
    interactions=_INTERACTION.listed(),
)
