import os
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from scipy import sparse

import fastreg as fr
from tests.chunked import assert_same_fit, cut, matrix, sales, with_gaps


def validated(**options):
    return fr.ElasticNetCV(alphas=15, tol=1e-12, **options)


def frame_of(table):
    """Partitions of unequal length, one of them empty."""
    parts = [table[:130], table[:0], table[130:137], *cut(table[137:], 90)]
    return dd.from_map(lambda part: parts[part], range(len(parts)), meta=table[:0])


@pytest.mark.parametrize("make", [fr.LinearRegression, fr.Ridge, validated])
def test_a_frame_equals_the_table(make):
    table = sales().assign(weight=np.arange(600) % 3, twin=lambda table: table["price"])
    assert_same_fit(make().fit(frame_of(table), "sales", "weight"), make().fit(table, "sales", "weight"))


@pytest.mark.parametrize("missing", ["drop", "impute"])
@pytest.mark.parametrize(("cv", "groups"), [(5, None), (0.3, None), ("units", None), (4, "units")])
def test_folds_are_those_of_the_table(cv, groups, missing):
    table, options = with_gaps(sales()), {"cv": cv, "encoder": fr.Encoder(missing=missing)}
    expected = validated(**options).fit(table, "sales", groups=groups)
    assert_same_fit(validated(**options).fit(frame_of(table), "sales", groups=groups), expected)


@pytest.mark.parametrize(
    "target",
    [
        lambda frame, table: frame["sales"],
        lambda frame, table: frame["sales"].to_dask_array(),
        lambda frame, table: table["sales"],
        lambda frame, table: da.from_array(table["sales"].to_numpy(), 77),
    ],
)
def test_y_may_be_given_beside_a_frame(target, tmp_path):
    table = sales()
    dd.from_pandas(table, npartitions=7).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    model = validated().fit(frame[["price", "store"]], target(frame, table))
    assert_same_fit(model, validated().fit(table[["price", "store"]], table["sales"]))


@pytest.mark.parametrize("block", [np.asarray, sparse.csr_array])
def test_arrays_may_be_cut_in_any_way(block):
    X, y = matrix()
    Y, weights, groups = np.column_stack([y, y**2]), np.arange(400) % 3, np.arange(400) % 23
    lazy = da.from_array(X, (70, 4 if block is np.asarray else 6)).map_blocks(block)
    assert_same_fit(validated().fit(lazy, y), validated().fit(X, y))
    model = validated().fit(lazy, da.from_array(Y, (150, 1)), weights, da.from_array(groups, 33))
    assert_same_fit(model, validated().fit(X, Y, weights, groups))


def test_arrays_of_unknown_length_work():
    X, y = matrix()
    lazy_X, lazy_y = da.from_array(X, (70, 6)), da.from_array(y, 70)
    model = validated().fit(lazy_X[lazy_y > 0], lazy_y[lazy_y > 0])
    assert_same_fit(model, validated().fit(X[y > 0], y[y > 0]))


@pytest.mark.parametrize(("make", "n_readings"), [(fr.Ridge, 1), (fr.LassoCV, 2)])
def test_each_partition_is_made_once_for_x_and_y_in_each_pass(make, n_readings):
    parts, made = cut(sales()), []
    frame = dd.from_map(lambda part: made.append(part) or parts[part], range(6), meta=parts[0][:0])
    make().fit(frame.drop(columns="sales"), frame["sales"])
    assert sorted(made) == sorted([*range(6)] * n_readings)


@pytest.mark.parametrize("y", ["sales", ["sales", "units"]])
def test_predictions_for_a_frame_are_lazy_and_keep_its_index(y):
    table = sales().set_axis(np.arange(600) * 3)
    model = fr.Ridge().fit(table, y)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("predict computed something")):
        lazy = model.predict(frame_of(table))
    predictions = lazy.compute()
    assert predictions.index.equals(table.index)
    assert_allclose(predictions, model.predict(table))
    assert_allclose(model.evaluate(frame_of(table), y), model.evaluate(table, y))


@pytest.mark.parametrize("n_targets", [None, 1, 2])
def test_predictions_for_an_array_are_a_dask_array(n_targets):
    X, y = matrix()
    y = y if n_targets is None else np.column_stack([y, y**2])[:, :n_targets]
    model, lazy = fr.Ridge().fit(X, y), da.from_array(X, ((150, 0, 250), 4))
    predictions = model.predict(lazy)
    assert (type(predictions), predictions.shape) == (da.Array, y.shape)
    assert_allclose(predictions.compute(), model.predict(X))
    assert model.score(lazy, y) == pytest.approx(model.score(X, y))


def test_progress_counts_the_partitions(capsys):
    fr.Ridge(progress=True).fit(dd.from_pandas(sales(), npartitions=7), "sales")
    assert "/7 " in capsys.readouterr().err


def test_bad_input_gets_a_clear_error():
    table = sales()
    frame = dd.from_pandas(table, npartitions=3)
    X = frame.drop(columns="sales")
    for arguments, message in [
        ((X, frame["sales"].repartition(npartitions=2)), "y has 2 partitions, but X has 3"),
        ((X, table["sales"][:500]), "y has 500 rows"),
        ((X, table["sales"][::-1]), "index of y"),
        ((frame, "sale"), "Did you mean 'sales'"),
        ((frame[frame["price"] < 0], "sales"), "no rows"),
        ((dd.from_pandas(with_gaps(table), npartitions=3), "sales"), "missing numbers"),
        ((frame["price"], frame["sales"]), "must have rows and columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            fr.Ridge().fit(*arguments)


def test_a_frame_that_changes_between_passes_is_noticed():
    rng = np.random.default_rng(0)
    frame = dd.from_map(lambda _: sales(50, rng.integers(10**9)), range(3), meta=sales()[:0])
    with pytest.raises(ValueError, match="got other rows"):
        fr.LassoCV().fit(frame, "sales")


def test_a_cluster_gives_the_same_fit_though_a_worker_dies_part_way(tmp_path):
    table, marker = sales(1200), tmp_path / "stopped"
    parts = cut(table)

    def read(part):
        # The second reading of a partition is in the pass that sums moments, some of which are then lost.
        seen = tmp_path / f"read-{part}"
        if seen.exists() and len(list(tmp_path.glob("again-*"))) >= 6 and not marker.exists():
            marker.touch()
            os._exit(1)
        (tmp_path / f"again-{part}" if seen.exists() else seen).touch()
        time.sleep(0.01)
        return parts[part]

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path / "dask")}
    # Without a dashboard the scheduler still serves HTTP, by default on a fixed port that may be taken.
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
        frame = dd.from_map(read, range(len(parts)), meta=table[:0])
        model = validated().fit(frame, "sales")
        assert marker.exists()
        predictions, figures = model.predict(frame).compute(), model.evaluate(frame, "sales")
    expected = validated().fit(table, "sales")
    assert_same_fit(model, expected)
    assert_allclose(predictions, expected.predict(table))
    pd.testing.assert_series_equal(figures, expected.evaluate(table, "sales"))


@pytest.mark.parametrize("alphas", [[0.1], [1, 0.1, 0.1]])
def test_a_path_predicts_chunks_and_dask_as_it_does_rows_in_memory(alphas):
    table = sales()
    path = fr.Lasso().path(table, "sales", alphas)
    assert_allclose(path.predict(cut(table, 70)), path.predict(table))
    lazy = path.predict(frame_of(table))
    assert_allclose(lazy.compute(), path.predict(table))
    assert list(lazy.columns) == list(range(len(alphas)))

    X = np.random.default_rng(0).normal(size=(50, 3))
    path = fr.Lasso().path(X, X[:, 0], alphas)
    lazy = path.predict(da.from_array(X, chunks=(20, 2)))
    assert lazy.shape == (50, len(alphas))
    assert_allclose(lazy.compute(), path.predict(X))


def reordered(how):
    """A frame in which y = 3 x + noise, after a step that shuffles."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"key": rng.permutation(3000), "x": rng.normal(size=3000)})
    table = table.assign(y=3 * table["x"] + rng.normal(0, 0.1, 3000), tied=table["key"] % 7)
    frame = dd.from_pandas(table, npartitions=8)
    if how == "merge":
        return frame[["key", "x"]].merge(dd.from_pandas(table[["key", "y"]][::-1], npartitions=7, sort=False))
    return getattr(frame, how)("tied")


SHUFFLING = ["merge", "shuffle", "set_index", "sort_values"]


@pytest.mark.parametrize("how", SHUFFLING)
@pytest.mark.parametrize(
    "arguments",
    [
        lambda frame: (frame[["x"]], frame["y"].values),
        lambda frame: (frame[["x"]].values, frame["y"].values),
        lambda frame: (frame[["x"]].to_dask_array(lengths=True), frame["y"].to_dask_array(lengths=True)),
        lambda frame: (frame[["x"]], frame["y"].compute().to_numpy()),
        lambda frame: (frame[["x"]].compute(), frame["y"]),
        lambda frame: ([frame[["x"]].compute()], frame["y"].to_dask_array(lengths=True)),
        lambda frame: (frame[["x", "y"]], "y", np.ones(3000)),
    ],
)
def test_rows_are_never_paired_across_shuffles(how, arguments):
    given, model = arguments(reordered(how)), fr.Ridge().fit(pd.DataFrame({"x": [0, 1]}), [0, 3])
    for method in model.fit, model.score:
        with pytest.raises(ValueError, match="pass the column's name"):
            method(*given)


@pytest.mark.parametrize("how", SHUFFLING)
def test_one_shuffle_pairs_its_own_columns_and_gives_the_same_folds_each_time(how):
    frame = reordered(how)
    array, kept = frame[["x", "y"]].values, frame.persist()
    for given in (frame[["x", "y"]], "y"), (frame[["x"]], frame["y"]), (array[:, :1], array[:, 1]):
        first, *others = (fr.LassoCV(10).fit(*given) for _ in range(3))
        assert first.coef_ == pytest.approx([3], abs=0.01)
        for other in others:
            assert_same_fit(other, first)
    assert fr.Ridge().fit(kept[["x"]], kept["y"].values).coef_ == pytest.approx([3], abs=0.01)


def test_a_frame_sorted_without_ties_has_the_folds_of_its_table():
    table = sales()
    frame = dd.from_pandas(table, npartitions=4).sort_values("price")
    assert_same_fit(validated().fit(frame, "sales"), validated().fit(table.sort_values("price"), "sales"))


@pytest.fixture
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "processes": False, "n_workers": 1}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(protocol="tcp://", threads_per_worker=2, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize("how", ["merge", "set_index"])
def test_a_clusters_own_shuffles_are_recognised(client, how):
    frame = reordered(how)
    with pytest.raises(ValueError, match="pass the column's name"):
        fr.Ridge().fit(frame[["x"]], frame["y"].compute().to_numpy())
    assert fr.Ridge().fit(frame[["x"]], frame["y"]).coef_ == pytest.approx([3], abs=0.01)


def test_fits_on_one_client_share_no_tasks_when_delayed_calls_are_pure(client):
    table = sales()
    frame = dd.from_pandas(table, npartitions=4)
    targets = ["sales", "price", "units"] * 3
    with dask.config.set(delayed_pure=True), ThreadPoolExecutor(3) as callers:
        models = list(callers.map(lambda y: fr.Ridge().fit(frame, y), targets))
    for model, y in zip(models, targets, strict=True):
        assert_same_fit(model, fr.Ridge().fit(table, y))


def test_dask_tells_apart_two_fits_with_equal_parameters():
    X, y = matrix()
    first, second = (dask.delayed(fr.Ridge().fit(X, target), pure=True) for target in (y, -y))
    assert_allclose(*dask.compute(first.predict(X), -second.predict(X)))
