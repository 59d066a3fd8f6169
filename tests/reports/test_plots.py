import io
import sys
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastreg as fr

AWKWARD_NAMES = ["price $", "$a$", r"$\oops{$", "_x", "<b>", "цена", "a[b]"]


@pytest.fixture(autouse=True)
def _headless():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.fixture
def table():
    """Per standard deviation, grams matters most, though its coefficient is the smallest."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"grams": rng.normal(0, 1000, 120), "price": rng.uniform(1, 9, 120)})
    table["store"] = rng.choice(["A", "B", "C"], 120, p=[0.5, 0.1, 0.4])
    effects = 0.01 * table["grams"] - 2 * table["price"] + 3 * (table["store"] == "C")
    return table.assign(sales=effects + rng.normal(size=120))


@pytest.fixture
def wide():
    rng = np.random.default_rng(1)
    names = [f"How satisfied were you with item {item} of those that we sold you?" for item in range(300)]
    X = pd.DataFrame(rng.normal(size=(60, 300)), columns=names)
    return X, X.iloc[:, :5].sum(axis=1) + rng.normal(size=60)


def row_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def bars(ax):
    return dict(zip(row_names(ax), [bar.get_width() for bar in ax.patches], strict=True))


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def line(ax, label):
    (found,) = [line for line in ax.lines if line.get_label().startswith(label)]
    return found


def assert_legible(ax, texts):
    ax.figure.draw_without_rendering()
    boxes = [matplotlib.text.Text.get_window_extent(text) for text in texts]
    assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert len({text.get_text() for text in texts}) == len(texts)


@pytest.mark.parametrize("estimator", [fr.Ridge(), fr.LinearRegression()])
def test_bars_are_coefficients_times_weighted_deviations_largest_first(table, estimator):
    weights = np.arange(120) % 3
    model = estimator.fit(table, "sales", weights)
    terms = table.assign(**{f"store[{store}]": table["store"] == store for store in "ABC"})
    deviations = terms.loc[terms.index.repeat(weights), model.terms_].std(ddof=0)
    expected = (model.coef_ * deviations).sort_values(key=abs, ascending=False)
    ax = model.plot()
    assert row_names(ax) == list(expected.index)
    assert row_names(ax)[0] == "grams"
    assert ax.yaxis_inverted()
    assert_allclose(list(bars(ax).values()), expected)
    written = [float(text) for text in row_names(ax.child_axes[0])]
    assert_allclose(written, model.coefficients[expected.index], rtol=1e-3)


def test_an_unstandardised_model_is_drawn_in_its_own_units(table):
    model = fr.Ridge(standardize=False).fit(table, "sales")
    assert bars(model.plot()) == model.coefficients.drop("Intercept").to_dict()


def test_zero_coefficients_get_no_bar(table):
    ax = fr.Lasso(3).fit(table, "sales").plot()
    assert row_names(ax) == ["grams", "price"]
    assert ax.get_title("left") == "2 non-zero terms (5 in all)"


@pytest.mark.parametrize("kind", ["coefficients", "path"])
def test_an_intercept_only_model_says_so(table, kind):
    ax = fr.LassoCV(cv=3).fit(table.assign(sales=1.0), "sales").plot(kind)
    ax.figure.draw_without_rendering()
    assert ax.get_title("left") == "Every coefficient is zero"


@pytest.mark.parametrize(("top", "count"), [(None, 20), (60, 60)])
def test_bars_stay_legible_with_300_long_names(wide, top, count):
    ax = fr.Ridge().fit(*wide).plot(top=top)
    assert ax.get_title("left") == f"Largest {count} of 300 terms"
    assert len(ax.patches) == count
    assert_legible(ax, ax.get_yticklabels())


@pytest.mark.parametrize(("top", "count"), [(None, 10), (40, 40)])
def test_path_names_stay_legible_with_300_long_names(wide, top, count):
    ax = fr.Ridge().path(*wide, alphas=10).plot(top=top)
    assert len(ax.texts) == count
    assert_legible(ax, ax.texts)


def test_each_name_on_a_path_points_to_its_own_line(table):
    path = fr.ElasticNet().path(table[["store", "price", "grams"]], table["sales"], alphas=12)
    ax = path.plot()
    named = {text.get_text(): (text, line) for text, line in zip(ax.texts, ax.lines, strict=False)}
    assert ax.get_xscale() == "log"
    for term, values in {"grams": table["grams"], "store[C]": table["store"] == "C"}.items():
        text, drawn = named[term]
        assert_array_equal(drawn.get_xdata(), path.alphas)
        assert_allclose(drawn.get_ydata(), path.to_frame()[term] * values.std(ddof=0))
        assert text.xy == tuple(drawn.get_xydata()[-1])
        assert text.get_color() == drawn.get_color()


@pytest.mark.parametrize("alphas", [[1.0, 0.1, 0.0], [0.0], [0.5]])
def test_every_alpha_is_on_the_axis(table, alphas):
    ax = fr.Lasso().path(table, "sales", alphas=alphas).plot()
    ax.figure.draw_without_rendering()
    left, right = ax.get_xlim()
    assert left >= max(alphas) >= min(alphas) >= right


def test_a_huge_sparse_path_is_drawn_without_dense_coefficients(monkeypatch):
    rng = np.random.default_rng(0)
    X = sparse.csc_array(([1.0] * 400, (np.arange(400) % 200, rng.choice(50_000, 400))), (200, 50_000))
    X = sparse.hstack([X, rng.normal(size=(200, 1))], format="csc")
    path = fr.Lasso().path(X, X[:, [-1]].toarray().ravel() + rng.normal(0, 0.1, 200))
    monkeypatch.setenv("FASTREG_MEMORY_GB", "0.02")
    with pytest.raises(MemoryError):
        _ = path.coefs
    assert path.plot().texts[0].get_text() == "x50000"


def test_a_path_draws_at_most_500_lines():
    rng = np.random.default_rng(0)
    ax = fr.Ridge().path(rng.normal(size=(10, 2000)), rng.normal(size=10), alphas=3).plot()
    assert sum(len(line.get_xdata()) == 3 for line in ax.lines) == 500
    assert ax.get_title("left") == "Largest 500 of 2,000 terms"


def test_the_cv_plot_has_the_errors_their_bars_and_the_term_counts(table):
    model = fr.LassoCV(cv=4, alphas=30).fit(table, "sales")
    ax, results = model.plot(), model.cv_results_
    assert_array_equal(ax.lines[0].get_xydata(), results[["alpha", "mse"]])
    ends = np.array(ax.collections[0].get_segments())[:, :, 1]
    assert_allclose(ends.T, [results["mse"] - results["se"], results["mse"] + results["se"]])
    top = ax.child_axes[0]
    counts = [int(label.get_text()) for label in top.get_xticklabels()]
    assert len(counts) > 3
    assert counts == results.set_index("alpha")["nonzero"][top.get_xticks()].tolist()


@pytest.mark.parametrize("kind", ["cv", "path"])
def test_both_alphas_are_marked_and_the_chosen_one_is_named(table, kind):
    least, cautious = (fr.LassoCV(cv=4, select=rule).fit(table, "sales") for rule in ["min", "1se"])
    assert cautious.alpha_ > least.alpha_
    ax = cautious.plot(kind)
    assert line(ax, "least error").get_xdata()[0] == least.alpha_
    assert line(ax, "within 1 s.e.").get_xdata()[0] == cautious.alpha_
    assert ["chosen" in text for text in legend(ax)] == [False, True]


def test_one_split_has_no_standard_error_to_mark(table):
    ax = fr.RidgeCV(cv=0.3).fit(table, "sales").plot()
    ax.figure.draw_without_rendering()
    assert [text.split(" at ")[0] for text in legend(ax)] == ["least error"]


def test_each_mix_and_relax_has_its_own_curve(table):
    model = fr.ElasticNetCV([0.3, 1], relax=[0, 0.5], cv=3, alphas=8).fit(table, "sales")
    ax = model.plot()
    for (l1_ratio, relax), points in model.cv_results_.groupby(["l1_ratio", "relax"]):
        (drawn,) = [
            line for line in ax.lines if line.get_label() == f"l1_ratio {l1_ratio:g}, relax {relax:g}"
        ]
        assert_array_equal(drawn.get_xydata(), points[["alpha", "mse"]])
    assert legend(ax)[0] == f"l1_ratio {model.l1_ratio_:g}, relax {model.relax_:g}"


def test_many_curves_share_one_legend_entry(table):
    model = fr.ElasticNetCV([0.1, 0.4, 0.7, 1], relax=[0, 0.5, 1], cv=3, alphas=4).fit(table, "sales")
    assert legend(model.plot())[1:-2] == ["11 other settings"]


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_residuals_are_drawn_against_predictions(table, convert):
    model = fr.Ridge().fit(table, "sales")
    predictions = model.predict(table)
    ax = model.plot("residuals", X=convert(table))
    assert_allclose(ax.lines[0].get_xydata().T, [predictions, table["sales"] - predictions])


def test_local_means_show_a_bend_that_the_model_misses():
    x = np.linspace(0, 1, 600)
    ax = fr.LinearRegression().fit(x[:, None], x**2).plot("residuals", X=x[:, None], y=x**2)
    predicted, means = line(ax, "local mean").get_data()
    # The best straight line through x^2 on [0, 1] is x - 1/6.
    assert_allclose(means, (predicted + 1 / 6) ** 2 - predicted, atol=2e-3)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize("interactions", [[], [("price", "store"), ("grams", "price")]])
def test_the_curve_is_the_mean_prediction_with_the_column_set(table, convert, interactions):
    model = fr.Ridge(encoder=fr.Encoder(degree={"price": 3}, interactions=interactions)).fit(table, "sales")
    ax = model.plot("fit", X=convert(table), y="sales", column="price")
    assert_array_equal(ax.lines[0].get_xydata(), table[["price", "sales"]])
    curve = line(ax, "model").get_xydata()
    assert (curve[0, 0], curve[-1, 0]) == (table["price"].min(), table["price"].max())
    for price, mean in curve[::60]:
        assert mean == pytest.approx(model.predict(table.assign(price=price)).mean())
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("price", "sales")


@pytest.mark.parametrize("estimator", [fr.Ridge, fr.LinearRegression])
def test_a_label_column_gets_a_value_for_each_of_its_commonest_labels(table, estimator):
    model = estimator(encoder=fr.Encoder(interactions=[("price", "store")])).fit(table, "sales")
    ax = model.plot("fit", X=table, column="store", top=2)
    assert row_names(ax) == ["A", "C"]
    assert ax.get_title("left") == "Commonest 2 of 3 labels"
    expected = [model.predict(table.assign(store=store)).mean() for store in "AC"]
    assert_allclose(line(ax, "model").get_xdata(), expected)
    sales, heights = ax.lines[0].get_data()
    assert_array_equal(sales[heights.round() == 1], table["sales"][table["store"] == "C"])


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, sparse.coo_matrix, pd.DataFrame])
@pytest.mark.parametrize("column", [1, "x1"])
def test_a_matrix_column_gets_its_straight_line(table, convert, column):
    X, y = table[["grams", "price"]].to_numpy(), table["sales"].to_numpy()
    model = fr.Ridge().fit(X, y)
    ax = model.plot("fit", X=convert(X), y=y, column=column)
    grid, means = line(ax, "model").get_data()
    assert_array_equal(ax.lines[0].get_xdata(), X[:, 1])
    assert_allclose(means, model.intercept_ + model.coef_[0] * X[:, 0].mean() + model.coef_[1] * grid)


def test_a_curve_that_swings_wildly_does_not_squeeze_the_rows():
    rng = np.random.default_rng(0)
    X, y = rng.random((25, 1)), rng.random(25)
    ax = fr.LinearRegression(encoder=fr.Encoder(degree=22)).fit(X, y).plot("fit", X=X, y=y)
    assert np.ptp(line(ax, "model").get_ydata()) > 100
    assert -0.5 < ax.get_ylim()[0] < y.min() < y.max() < ax.get_ylim()[1] < 1.5


def test_a_lone_predictor_need_not_be_named(table):
    model = fr.Ridge().fit(table[["price", "sales"]], "sales")
    assert model.plot("fit", X=table).get_xlabel() == "price"


@pytest.mark.parametrize(("missing", "n_residuals"), [("drop", 110), ("impute", 120)])
def test_gaps_are_not_drawn_as_values(table, missing, n_residuals):
    table.loc[:9, "price"] = np.nan
    model = fr.Ridge(encoder=fr.Encoder(missing=missing)).fit(table, "sales")
    points = model.plot("fit", X=table, column="price").lines[0].get_xydata()
    assert_array_equal(points, table[["price", "sales"]][10:])
    assert len(model.plot("residuals", X=table).lines[0].get_xdata()) == n_residuals


def test_one_of_several_targets_is_drawn_as_if_fitted_alone(table):
    X, Y = table[["grams", "store"]], table[["price", "sales"]]
    both, alone = fr.Ridge().fit(X, Y), fr.Ridge().fit(X, Y["sales"])
    assert bars(both.plot(target="sales")) == pytest.approx(bars(alone.plot()))
    expected = alone.plot("residuals", X=table).lines[0].get_xydata()
    for y in [Y, Y["sales"], None]:
        assert_allclose(both.plot("residuals", X=table, y=y, target=1).lines[0].get_xydata(), expected)
    with pytest.raises(ValueError, match="target must be one of 'price', 'sales'"):
        both.plot()


@pytest.mark.parametrize("kind", ["coefficients", "cv", "path"])
def test_a_loaded_model_draws_the_same(table, tmp_path, kind):
    model = fr.LassoCV(cv=3, alphas=10).fit(table, "sales")
    model.save(tmp_path / "model.json")
    ours, loaded = model.plot(kind), fr.load(tmp_path / "model.json").plot(kind)
    assert [bar.get_width() for bar in loaded.patches] == [bar.get_width() for bar in ours.patches]
    for one, other in zip(ours.lines, loaded.lines, strict=True):
        assert_array_equal(one.get_xydata(), other.get_xydata())


def written(ax):
    """The pieces of text in the figure as an SVG file. Mathematics would be split into its letters."""
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(file := io.BytesIO(), format="svg")
    return {text.text for text in ElementTree.fromstring(file.getvalue()).findall(".//{*}text")}


def test_names_stay_plain_text():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(40, len(AWKWARD_NAMES))), columns=AWKWARD_NAMES)
    y = X.sum(axis=1).rename("$y$")
    model = fr.RidgeCV(cv=2, alphas=5).fit(X, y)
    assert written(model.plot("coefficients")) >= set(AWKWARD_NAMES)
    assert written(model.plot("path")) >= set(AWKWARD_NAMES)
    assert written(model.plot("fit", X=X, y=y, column="$a$")) >= {"$a$", "$y$"}
    assert "Predicted $y$" in written(model.plot("residuals", X=X, y=y))
    labels = pd.DataFrame({"$c$": pd.Categorical(np.resize(AWKWARD_NAMES, 40))})
    assert written(fr.Ridge().fit(labels, y).plot("fit", X=labels, y=y)) >= {"$c$", *AWKWARD_NAMES}


def test_letters_outside_the_default_font_and_control_characters_draw_without_warnings():
    # Of matplotlib's own fonts, STIX has the circled letter and DejaVu Sans does not.
    X = pd.DataFrame({"\N{CIRCLED LATIN CAPITAL LETTER A}": [1.0, 2, 4], "a\tb\nc": [0.0, 1, 0]})
    ax = fr.Ridge().fit(X, [1, 2, 3]).plot()
    ax.figure.savefig(io.BytesIO())
    assert row_names(ax) == [X.columns[0], "a b c"]


@pytest.mark.parametrize("kind", ["coefficients", "cv", "path", "residuals", "fit"])
def test_given_axes_are_drawn_on_and_returned(table, kind):
    ax = matplotlib.figure.Figure().subplots()
    rows = {"X": table} if kind in ("residuals", "fit") else {}
    assert fr.RidgeCV(alphas=5).fit(table[["price", "sales"]], "sales").plot(kind, ax, **rows) is ax
    assert ax.has_data()
    assert not pyplot.get_fignums()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kind": "bars"}, "kind must be one of 'coefficients', 'cv'"),
        ({"kind": "cv"}, "needs a RidgeCV, LassoCV or ElasticNetCV"),
        ({"kind": "path"}, r"path\(X, y\).plot\(\)"),
        ({"kind": "residuals"}, r"X=\.\.\., y=\.\.\."),
        ({"kind": "residuals", "X": ["grams", "price", "store"]}, r"X=\.\.\., y=\.\.\."),
        ({"kind": "residuals", "X": slice(None), "y": np.ones((120, 2))}, "y has 2 columns"),
        ({"kind": "fit", "X": slice(None)}, "needs column, which is one of 'grams', 'price', 'store'"),
        ({"kind": "fit", "X": slice(None), "column": "prize"}, "Did you mean 'price'"),
        ({"X": slice(None)}, "does not use X. The kinds that do are 'residuals', 'fit'"),
        ({"top": 0}, "top must be a whole number from 1 to 500, not 0"),
        ({"top": 10**6}, "top must be"),
    ],
)
def test_a_bad_request_is_explained_and_opens_no_figure(table, arguments, message):
    if "X" in arguments:
        arguments = arguments | {"X": table[arguments["X"]]}
    with pytest.raises(ValueError, match=message):
        fr.Ridge().fit(table, "sales").plot(**arguments)
    assert not pyplot.get_fignums()


@pytest.mark.parametrize("kind", ["coefficients", "cv", "path", "residuals"])
def test_without_matplotlib_the_error_says_how_to_get_it(table, monkeypatch, kind):
    model = fr.RidgeCV(alphas=5).fit(table, "sales")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        model.plot(kind, X=table if kind == "residuals" else None)
