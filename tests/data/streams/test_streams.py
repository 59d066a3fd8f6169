import io
import tracemalloc
from collections import deque

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.model_selection import KFold

import fastreg as fr
from fastreg._data.streams import sources
from tests.chunked import assert_same_fit, cut, matrix, sales, tuples, with_gaps

ESTIMATORS = {
    "least squares": lambda **options: fr.LinearRegression(**options),
    "ridge": lambda **options: fr.Ridge(3.0, **options),
    "ridge at 0": lambda **options: fr.Ridge(0.0, **options),
    "elastic net": lambda **options: fr.ElasticNet(0.05, tol=1e-12, **options),
    "ridge cv": lambda **options: fr.RidgeCV(20, **options),
    "elastic net cv": lambda **options: fr.ElasticNetCV([0.3, 0.8], alphas=20, tol=1e-12, **options),
}
each_estimator = pytest.mark.parametrize("make", ESTIMATORS.values(), ids=ESTIMATORS)


@pytest.fixture(autouse=True)
def _small_pools(monkeypatch):
    """Chunks of 100 rows would otherwise be joined into one, and nothing would be merged."""
    monkeypatch.setattr(sources, "_ENOUGH_ROWS", 30)


def validated(**options):
    return fr.ElasticNetCV(alphas=15, tol=1e-12, **options)


class Counted:
    """A function that returns chunks, and counts its calls."""

    def __init__(self, *readings):
        self.readings, self.calls = readings, 0

    def __call__(self):
        self.calls += 1
        return iter(self.readings[min(self.calls, len(self.readings)) - 1])


@each_estimator
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_one_pass_equals_the_fit_in_memory(make, fit_intercept):
    table = sales().assign(weight=np.random.default_rng(0).random(600) * (np.arange(600) >= 100))
    chunks = [table[:0], *cut(table), pd.DataFrame()]
    streamed = make(fit_intercept=fit_intercept).fit(iter(chunks), "sales", "weight")
    assert_same_fit(streamed, make(fit_intercept=fit_intercept).fit(table, "sales", "weight"))


def test_a_stream_gives_numpys_least_squares():
    X, y = matrix()
    expected = np.linalg.lstsq(np.column_stack([np.ones(len(X)), X]), y, rcond=None)[0]
    assert_allclose(fr.LinearRegression().fit(iter(tuples(X, y))).coefficients, expected, rtol=1e-11)


@pytest.mark.parametrize("size", [7, 100])
@pytest.mark.parametrize("reader", ["csv", "parquet", "polars"])
def test_files_are_read_in_batches(reader, size, tmp_path):
    table = sales(300)
    table.to_csv(tmp_path / "sales.csv", index=False)
    table.to_parquet(tmp_path / "sales.parquet")
    expected = validated().fit(table, "sales")
    if reader == "csv":
        with pd.read_csv(tmp_path / "sales.csv", chunksize=size) as chunks:
            assert_same_fit(validated().fit(chunks, "sales"), expected)
    else:
        batches = pq.ParquetFile(tmp_path / "sales.parquet").iter_batches(size)
        chunks = batches if reader == "parquet" else map(pl.from_arrow, batches)
        assert_same_fit(validated().fit(chunks, "sales"), expected)


@pytest.mark.parametrize("size", [1, 100])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_matrix])
def test_tuples_carry_targets_and_weights(form, size):
    X, y = matrix(300)
    X[:200, 1] = X[::2, 4] = 0
    Y, weights = np.column_stack([y, X[:, 5] + y**2]), np.arange(300) % 4
    chunks = tuples(form(X), Y, weights, size=size)
    assert_same_fit(validated().fit(iter(chunks)), validated().fit(X, Y, weights))


def test_values_for_all_rows_are_cut_to_match_the_chunks():
    table = sales()
    X, y, weights, folds = table.drop(columns="sales"), table["sales"], [1, 2, 3] * 200, np.arange(600) % 7
    assert_same_fit(validated(cv=folds).fit(cut(X), y, weights), validated(cv=folds).fit(X, y, weights))


@pytest.mark.parametrize("rows", [np.ndarray.tolist, list, tuple, deque, lambda X: list(map(tuple, X))])
def test_a_list_of_rows_is_not_taken_for_chunks(rows):
    X, y = matrix(20, 3)
    assert_same_fit(fr.Ridge().fit(rows(X), y), fr.Ridge().fit(X, y))


@pytest.mark.parametrize("size", [5, 100])
def test_dtypes_may_differ_between_chunks(size):
    table = sales()
    chunks = cut(table, size)
    chunks[1] = chunks[1].astype({"units": "float32", "store": "category"})
    chunks[2] = chunks[2].astype({"units": "Int64", "size": object})[table.columns[::-1]]
    chunks[3] = pl.from_pandas(chunks[3])
    chunks[4] = pa.table(chunks[4].reset_index(drop=True))
    assert_same_fit(validated().fit(iter(chunks), "sales"), validated().fit(table, "sales"))


@each_estimator
def test_a_mean_of_1e9_costs_no_digits(make):
    X, y = matrix()
    X = (X + 1e9) - 1e9
    assert_allclose(make().fit(iter(tuples(X + 1e9, y))).coef_, make().fit(X, y).coef_, rtol=1e-9)


@each_estimator
def test_constant_columns_get_exactly_zero_under_weights(make):
    table = sales().assign(rate=0.1, country="NO", weight=np.random.default_rng(1).random(600))
    coefficients = make().fit(iter(cut(table)), "sales", "weight").coefficients
    assert not coefficients.filter(regex="rate|country").any()


def test_a_reader_may_reuse_its_buffer():
    X, y = matrix()

    def refilled():
        buffer = np.empty((5, 7))
        for buffer[:] in cut(np.column_stack([X, y]), 5):
            yield buffer[:, :6], buffer[:, 6]

    assert_same_fit(fr.Ridge().fit(refilled()), fr.Ridge().fit(X, y))


def test_small_chunks_are_paired_by_index_as_large_ones_are():
    table = sales(100)
    X, y = table.drop(columns="sales"), table["sales"]
    expected = fr.Ridge().fit(X, y)
    renumbered_X, renumbered_y = ([part.reset_index(drop=True) for part in cut(rows, 5)] for rows in (X, y))
    assert_same_fit(fr.Ridge().fit(renumbered_X, y), expected)
    assert_same_fit(fr.Ridge().fit(zip(cut(X, 5), renumbered_y, strict=True)), expected)
    with pytest.raises(ValueError, match="index of y is a reordering"):
        fr.Ridge().fit(zip(renumbered_X, (part[::-1] for part in renumbered_y), strict=True))


def test_groups_that_turn_from_numbers_to_text_are_not_split_silently():
    table = sales()
    with pytest.raises(ValueError, match="groups is text in one chunk"):
        fr.LassoCV().fit([table, table.astype({"units": str})], "sales", groups="units")


def test_a_path_equals_the_path_in_memory():
    X, y = matrix()
    streamed, held = fr.Lasso().path(iter(tuples(X, y))), fr.Lasso().path(X, y)
    assert_allclose(streamed.to_frame().reset_index(), held.to_frame().reset_index(), atol=1e-9)


@pytest.mark.parametrize(
    ("cv", "groups"), [(5, None), (0.3, None), ("units", None), (4, "units"), (0.25, "units"), (3, "store")]
)
def test_folds_are_those_of_the_table_even_when_rows_are_dropped(cv, groups):
    text = with_gaps(sales()).reindex(range(-2, 603)).to_csv(index=False)
    model = {"cv": cv, "random_state": 3, "encoder": fr.Encoder(missing="drop")}
    expected = validated(**model).fit(pd.read_csv(io.StringIO(text)), "sales", groups=groups)
    chunks = pd.read_csv(io.StringIO(text), chunksize=47)
    assert_same_fit(validated(**model).fit(chunks, "sales", groups=groups), expected)


@pytest.mark.parametrize(
    ("model", "groups", "message"),
    [
        (fr.LassoCV(cv=KFold(3)), None, "splitter .* in memory"),
        (fr.LassoCV(cv=[([0, 1], [2])]), None, "pairs .* in memory"),
        (fr.RidgeCV(cv="loo"), None, '"loo" .* in memory'),
        (fr.LassoCV(cv="units"), "store", "fold labels .* groups"),
        (fr.Ridge(encoder=fr.Encoder(degree=2)), None, "two passes"),
    ],
)
def test_what_one_pass_cannot_do_is_refused_before_anything_is_read(model, groups, message):
    chunks = iter(cut(sales()))
    with pytest.raises(ValueError, match=message):
        model.fit(chunks, "sales", **({"groups": groups} if groups else {}))
    assert len(list(chunks)) == 6


@pytest.mark.parametrize(
    ("cv", "groups", "message"),
    [(601, None, "n_samples=600"), (5, "store", "only 4 groups"), ([0] * 600, None, "in one fold")],
)
def test_too_few_rows_for_the_folds_is_an_error(cv, groups, message):
    with pytest.raises(ValueError, match=message):
        fr.LassoCV(cv=cv).fit(cut(sales()), "sales", groups=groups)


@each_estimator
def test_imputing_and_orthogonal_polynomials_read_a_source_again(make):
    table = with_gaps(sales())
    encoder = fr.Encoder(missing="impute", degree={"price": 4}, interactions=[("price", "store")])
    expected = make(encoder=encoder).fit(table, "sales")
    assert_same_fit(make(encoder=encoder).fit(Counted(cut(table)), "sales"), expected)


@pytest.mark.parametrize("make", [fr.LinearRegression, fr.Ridge, fr.LassoCV])
def test_an_ordinary_fit_reads_a_source_once(make):
    source = Counted(cut(sales()))
    make().fit(source, "sales")
    assert source.calls == 1


def test_a_shift_that_only_a_later_chunk_shows_is_warned_of():
    table = sales().assign(note=np.nan)
    chunks = [table[:40], table[40:].set_axis(table["price"][40:].to_numpy())]
    with pytest.warns(UserWarning, match="index looks like data"):
        fr.Ridge().fit(chunks, "sales")


def test_a_column_of_few_labels_is_judged_on_all_chunks_beside_one_of_many():
    rows = np.arange(2000)
    customers = [f"{chr(97 + row % 26)}{chr(97 + row // 26 % 10)}x" for row in rows]
    sizes = ["2.5", "3.5"] * 500 + ["small", "large"] * 500
    table = pd.DataFrame({"customer": customers, "size": sizes, "y": np.sin(rows)})
    streamed = fr.Ridge().fit([table[:1000], table[1000:]], "y")
    np.testing.assert_allclose(streamed.predict(table), fr.Ridge().fit(table, "y").predict(table), atol=1e-10)


@pytest.mark.parametrize("model", [fr.LinearRegression(), fr.Ridge(encoder=fr.Encoder(missing="impute"))])
@pytest.mark.parametrize(
    ("change", "found"),
    [
        (lambda table: table[:0], "no rows"),
        (lambda table: table[1:], "other rows"),
        (lambda table: table.assign(sales=table["sales"] + 1e-3), "other rows"),
        (lambda table: table.assign(sales=-table["sales"]), "other rows"),
        (lambda table: table.assign(twin=-table["twin"]), "other rows"),
        (lambda table: table.replace("A", "E"), "other rows"),
    ],
)
def test_a_source_that_changes_between_readings_is_noticed(model, change, found):
    table = sales().assign(twin=lambda table: table["price"])
    with pytest.raises(ValueError, match=f"read X again, and got {found}"):
        model.fit(Counted(cut(table), cut(change(table))), "sales")


def test_a_second_reading_may_come_in_another_order():
    table = sales().assign(twin=lambda table: table["price"])
    source = Counted(cut(table), cut(table[::-1], 70))
    assert_same_fit(fr.LinearRegression().fit(source, "sales"), fr.LinearRegression().fit(table, "sales"))


@pytest.mark.parametrize("source", [iter, list])
@pytest.mark.parametrize("n_others", [0, 40])
@pytest.mark.parametrize("make", [fr.LinearRegression, lambda: fr.Ridge(0.0)])
def test_nearly_dependent_terms_keep_the_digits_of_qr(make, n_others, source):
    rng = np.random.default_rng(0)
    X = rng.integers(-1000, 1000, (800, 3 + n_others)).astype(float)
    X[:, 2] = X[:, 0] + X[:, 1] + rng.integers(-8, 8, 800) / 2**17
    truth = np.arange(1.0, X.shape[1] + 1)
    assert_allclose(make().fit(source(tuples(X, X @ truth, size=200))).coef_, truth, rtol=1e-6)


@pytest.mark.parametrize("source", [iter, list])
def test_filip_keeps_its_ten_terms_in_chunks(shared, source):
    lines = (shared / "data" / "nist" / "Filip.dat").read_text().splitlines()
    certified = [float(line.split()[1]) for line in lines[30:41]]
    y, x = np.loadtxt(lines[60:]).T
    model = fr.LinearRegression().fit(source(tuples(x[:, None] ** np.arange(1, 11), y, size=20)))
    assert_allclose(model.coefficients, certified, rtol=1e-6)


@pytest.mark.parametrize("source", [iter, list])
@pytest.mark.parametrize("n_stores", [4, 50])
def test_exact_aliases_and_standard_errors_are_as_in_memory(source, n_stores):
    table = sales(1500).assign(store=[f"s{row % n_stores}" for row in range(1500)])
    table = table.assign(twin=table["price"] + 5, north=table["store"] < "s2")
    streamed = fr.LinearRegression().fit(source(cut(table, 500)), "sales").summary()
    held = fr.LinearRegression().fit(table, "sales").summary()
    assert list(streamed.aliased) == ["twin", "north"]
    assert streamed.aliased == held.aliased
    assert_allclose(streamed.table, held.table, rtol=1e-8)


@pytest.mark.parametrize("source", [iter, Counted], ids=["one pass", "two passes"])
def test_folds_with_dependent_terms_and_no_penalty_are_as_in_memory(source):
    table = sales().assign(twin=lambda table: table["price"])
    chunks, alphas = source(cut(table)), [1.0, 0.0]
    assert_same_fit(fr.RidgeCV(alphas).fit(chunks, "sales"), fr.RidgeCV(alphas).fit(table, "sales"))
    assert getattr(chunks, "calls", 2) == 2


@pytest.mark.parametrize("make", [fr.Ridge, fr.RidgeCV])
def test_unstandardised_ridge_fits_a_large_duplicate_column_in_one_pass(make):
    X, y = matrix()
    X[:, 0] = X[:, 1] = 1e6 * X[:, 0]
    model = make(standardize=False).fit(iter(tuples(X, y)))
    assert_allclose(model.predict(X), make(standardize=False).fit(X, y).predict(X), atol=1e-6)


def test_a_penalty_that_proves_too_weak_for_one_pass_is_refused():
    X, y = matrix()
    X[:, 0] = X[:, 1]
    with pytest.raises(ValueError, match=r"nearly dependent.*function that returns"):
        fr.Ridge().fit(iter(tuples(X, y, np.full(400, 1e14))))


def test_predictions_and_scores_are_those_of_the_table():
    table = with_gaps(sales()).assign(weight=np.arange(600) // 100 % 3).reindex(range(700))
    model = fr.Ridge(encoder=fr.Encoder(missing="drop", unseen="nan")).fit(table, "sales", "weight")
    predictions = model.predict(iter(cut(table)))
    assert_allclose(predictions, model.predict(table))
    errors = (table["sales"] - predictions).dropna()
    figures = model.evaluate(iter(cut(table)), "sales", "weight")
    assert figures["mae"] == pytest.approx(np.average(errors.abs(), weights=table["weight"][errors.index]))
    assert_allclose(figures, model.evaluate(table, "sales", "weight"))


def test_a_warning_comes_once_for_all_chunks_and_passes():
    table = sales().replace("A", "b")
    with pytest.warns(UserWarning, match="'B' / 'b'") as caught:
        fr.RidgeCV(encoder=fr.Encoder(missing="impute")).fit(cut(table), "sales")
    assert len(caught) == 1


X, Y = matrix(200)


@pytest.mark.parametrize(
    ("chunks", "y", "error", "message"),
    [
        (iter([]), None, ValueError, "no rows .* iterator"),
        (iter(X), Y, TypeError, "Each chunk must be"),
        (lambda: X, Y, TypeError, "must return chunks"),
        (cut(X), None, ValueError, "y is None"),
        (cut(X), Y[:150], ValueError, "y has 150 rows.* at least 200"),
        (cut(X[:100]), Y, ValueError, "y has 200 rows.* have 100"),
        (tuples(X, Y), Y, ValueError, "leave out the argument y"),
        ([(X[:3], Y[:4]), (X[:4], Y[:3])], None, ValueError, "y has 4 rows, but X has 3"),
        ([(X, Y), (X[:, :2], Y)], None, ValueError, "X has 2 features"),
        ([(X, Y), (X, X[:, :2])], None, ValueError, "y must be the same"),
        ([(X, Y), (X * [1, np.nan, 1, 1, 1, 1], Y)], None, ValueError, "(?s)'x1' has NaN.*rows 200 to 399"),
        ([(X, Y, 0 * Y)], None, ValueError, "zero in every row"),
        ([sales()[["sales"]]], "sales", ValueError, "0 feature"),
        ([sales()[:3], sales()[:3].assign(units="?")], "sales", ValueError, "'units' holds numbers in one"),
    ],
)
def test_bad_chunks_get_a_clear_error(chunks, y, error, message):
    with pytest.raises(error, match=message):
        fr.LassoCV().fit(chunks, y)


def test_too_many_terms_are_refused_at_the_first_chunk():
    chunks = iter([(sparse.eye_array(100, 10**6, format="csr"), np.arange(100.0))] * 3)
    with pytest.raises(MemoryError, match="1,000,000 terms in 10 folds"):
        fr.LassoCV().fit(chunks)
    assert len(list(chunks)) == 2


def test_an_interrupt_leaves_the_estimator_as_it_was():
    def interrupted():
        yield X, -Y
        raise KeyboardInterrupt

    model = fr.Ridge().fit(X, Y)
    with pytest.raises(KeyboardInterrupt):
        model.fit(interrupted())
    assert_same_fit(model, fr.Ridge().fit(X, Y))


def test_memory_does_not_grow_with_the_stream():
    table = sales(1000)

    def peak(n_chunks):
        tracemalloc.start()
        fr.RidgeCV([1.0]).fit((table.copy() for _ in range(n_chunks)), "sales")
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(2)
    assert peak(100) < 2 * peak(10)
