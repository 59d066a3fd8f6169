import copy
import json
import pickle

import numpy as np
import pytest

from fastreg._results.saved_encoding import SAVED_ENCODING
from tests.data.helpers import encode, predict, shop

TABLE = shop().rename(columns={"units": 7}).assign(grade=[1, 2.5, None] * 20, flag=[True, False] * 30)
ENCODING = encode(
    TABLE,
    drop_first=True,
    categorical=["grade", "flag"],
    degree={"price": 3},
    interactions=[("store", "size"), (7, "store"), (7, "price")],
    missing="impute",
    unseen="average",
).encoding


def through_json(encoding):
    return SAVED_ENCODING.read(json.loads(json.dumps(SAVED_ENCODING.write(encoding), allow_nan=False)))


@pytest.mark.parametrize("copier", [through_json, lambda encoding: pickle.loads(pickle.dumps(encoding))])
def test_a_copy_has_the_same_types_and_predictions(copier):
    loaded = copier(ENCODING)
    assert repr(loaded) == repr(ENCODING)
    np.testing.assert_array_equal(predict(loaded, TABLE), predict(ENCODING, TABLE))


def test_an_arrays_encoding_does_not_grow_with_its_columns():
    encoding = encode(np.zeros((1, 10**6)), [1]).encoding
    assert len(json.dumps(SAVED_ENCODING.write(encoding))) < 200
    assert through_json(encoding) == encoding


def paths(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield (*path, key)
        yield from paths(child, (*path, key))


def damaged(saved, path, replacement):
    parent = saved = copy.deepcopy(saved)
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = replacement
    return saved


@pytest.mark.parametrize("replacement", [{"a": 1}, [[[]]], float("nan"), float("inf")])
def test_a_value_of_the_wrong_kind_anywhere_is_refused(replacement):
    saved = SAVED_ENCODING.write(ENCODING)
    for path in paths(saved):
        with pytest.raises(ValueError, match="damaged"):
            SAVED_ENCODING.read(damaged(saved, path, replacement))


@pytest.mark.parametrize("replacement", [None, -1, 0, 10**30, "text", [], True])
def test_any_other_edit_is_refused_or_leaves_a_usable_encoding(replacement):
    saved = SAVED_ENCODING.write(ENCODING)
    for path in paths(saved):
        try:
            encoding = SAVED_ENCODING.read(damaged(saved, path, replacement))
        except ValueError:
            continue
        assert np.isfinite(predict(encoding, TABLE)).all()
        assert len(encoding.terms) == encoding.n_terms
