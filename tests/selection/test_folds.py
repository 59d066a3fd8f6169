"""Folds behave as a shuffle, whatever the order of the rows, and are the same for every form of input."""

import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold, LeaveOneGroupOut, RepeatedKFold, ShuffleSplit, TimeSeriesSplit

import fastreg as fr
from tests.chunked import assert_same_fit, cut, sales
from tests.problems import correlated


def figure(name, X, y, groups=None, **settings):
    return fr.RidgeCV([1e-3], **settings).fit(X, y, groups=groups).cv_results_[name].item()


def held_out_rows(n_rows, groups=None, **settings):
    """With a target for each row that is 1 there alone, an intercept errs most where its row is held out."""
    model = fr.LassoCV([9.0], **settings).fit(np.zeros((n_rows, 1)), np.eye(n_rows), groups=groups)
    errors = model.cv_results_["mse"].to_numpy()
    return np.flatnonzero(errors > errors.min() * (1 + 1e-9))


@pytest.mark.parametrize("cv", [0.75, 0.5, 0.6, 0.9, 4, 2])
@pytest.mark.parametrize("n_rows", [400, 4000])
def test_periodic_rows_are_held_out_as_by_a_shuffle(cv, n_rows):
    quarter = np.arange(n_rows) % 4
    y = 5.0 * quarter + np.random.default_rng(0).normal(size=n_rows)
    for seed in range(5):
        assert figure("mse", np.eye(4)[quarter], y, cv=cv, random_state=seed) == pytest.approx(1.05, abs=0.3)


@pytest.mark.parametrize(("n_rows", "group_size"), [(100, None), (1000, None), (6000, None), (2000, 4)])
def test_sorted_rows_have_the_standard_error_of_shuffled_ones(n_rows, group_size):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n_rows, 1)), np.sort(rng.normal(size=n_rows))
    groups = group_size and np.arange(n_rows) // group_size
    found = np.mean([figure("se", X, y, groups, random_state=seed) for seed in range(30)])
    by_unit = np.square(y - y.mean()).reshape(-1, group_size or 1).mean(axis=1)
    assert found == pytest.approx(by_unit.std() / np.sqrt(len(by_unit)), rel=0.2)


@pytest.mark.parametrize(("cv", "n_held"), [(0.25, 10), (0.75, 30), (0.001, 1), (0.999, 39)])
def test_a_fraction_of_few_rows_is_exact_and_leaves_rows_on_both_sides(cv, n_held):
    first, second = (held_out_rows(40, cv=cv, random_state=seed) for seed in (0, 1))
    if cv < 0.9:
        assert len(first) == len(second) == n_held
        assert set(first) != set(second)
    else:
        assert np.isfinite(figure("mse", *correlated(40, 2), cv=cv))


@pytest.mark.parametrize("cv", [0.3, 0.05])
def test_a_fraction_of_three_groups_holds_out_any_one(cv):
    groups = np.arange(30) // 10
    held = [set(groups[held_out_rows(30, groups, cv=cv, random_state=seed)]) for seed in range(20)]
    assert {tuple(chosen) for chosen in held} == {(0,), (1,), (2,)}


STREAMS = {
    "iterator": lambda table: iter(cut(table, 170)),
    "unlike chunks": lambda table: (
        pl.from_pandas(part) if place % 2 else part for place, part in enumerate(cut(table, 170))
    ),
    "Dask": lambda table: dd.from_pandas(table, npartitions=4),
}


@pytest.mark.parametrize("form", STREAMS)
@pytest.mark.parametrize("n_rows", [300, 1250, 1251, 2000])
@pytest.mark.parametrize(("cv", "n_groups"), [(5, 0), (0.3, 0), (0.3, 3), (4, 9), (4, 50), (30, 33)])
def test_a_stream_has_the_folds_of_its_table(form, n_rows, cv, n_groups):
    table = sales(n_rows).assign(weight=np.arange(n_rows) % 5)
    if n_groups:
        table["week"] = np.arange(n_rows) * n_groups // n_rows
    found, expected = (
        fr.RidgeCV([100, 1], cv=cv).fit(X, "sales", "weight", "week" if n_groups else None)
        for X in (STREAMS[form](table), table)
    )
    assert_same_fit(found, expected)


@pytest.mark.parametrize("cv", [RepeatedKFold(n_splits=10, n_repeats=10), ShuffleSplit(100, test_size=0.1)])
def test_repeating_the_splits_does_not_shrink_the_standard_error(cv):
    X, y = correlated(500, 5)
    cv.random_state = 0
    once = np.mean([figure("se", X, y, cv=KFold(10, shuffle=True, random_state=seed)) for seed in range(20)])
    assert figure("se", X, y, cv=cv) == pytest.approx(once, rel=0.2)


@pytest.mark.parametrize("kind", [fr.LassoCV, fr.ElasticNetCV])
def test_leave_one_out_is_said_to_be_for_ridge(kind):
    with pytest.raises(ValueError, match="for RidgeCV alone"):
        kind(cv="loo").fit(sales(), "sales")


def test_a_splitter_that_trains_on_all_other_rows_takes_no_more_memory_than_labels():
    (X, y), groups = correlated(20_000, 3), np.arange(20_000) % 500
    tracemalloc.start()
    model = fr.LassoCV(3, cv=LeaveOneGroupOut()).fit(X, y, groups=groups)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6
    assert_allclose(model.cv_results_, fr.LassoCV(3, cv=groups).fit(X, y).cv_results_)


def test_splits_past_the_budget_are_refused(monkeypatch):
    monkeypatch.setenv("FASTREG_MEMORY_GB", "0.02")
    with pytest.raises(MemoryError, match="splits"):
        fr.LassoCV(3, cv=TimeSeriesSplit(1000)).fit(*correlated(20_000, 3))


@pytest.mark.parametrize("argument", ["groups", "cv"])
def test_a_number_and_its_text_are_one_group_or_fold(argument):
    (X, y), labels = correlated(60, 3), np.arange(60) % 3
    mixed = pd.Series([str(label) if row < 30 else label for row, label in enumerate(labels.tolist())])
    settings = [{"cv": 3, argument: values} for values in (mixed, labels)]
    assert figure("mse", X, y, **settings[0]) == figure("mse", X, y, **settings[1])
