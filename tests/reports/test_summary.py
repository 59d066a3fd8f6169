import re
import unicodedata
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from numpy.testing import assert_allclose

import fastreg as fr
from tests.problems import correlated

ESTIMATORS = [fr.LinearRegression, fr.Ridge, fr.Lasso, fr.ElasticNet, fr.RidgeCV, fr.LassoCV, fr.ElasticNetCV]
ODD_NAMES = ["1stFlrSF", "a[b]", "price $", "<b>", "<script>a&b</script>", 7, "価格", "{0} %s"]

# R's example from Dobson's An Introduction to Generalized Linear Models: ten plants in each of two groups.
CONTROL = [4.17, 5.58, 5.18, 6.11, 4.50, 4.61, 5.17, 4.53, 5.33, 5.14]
TREATED = [4.81, 4.17, 4.41, 3.59, 5.87, 3.83, 6.03, 4.89, 4.32, 4.69]


@pytest.fixture
def plants():
    groups = ["Ctl"] * 10 + ["Trt"] * 11
    return pd.DataFrame({"group": groups, "weight": [*CONTROL, *TREATED, np.nan]})


def cells(summary):
    return [cell.text for cell in ElementTree.fromstring(summary._repr_html_()).iter("td")]


def test_a_least_squares_summary_prints_what_r_prints(plants):
    summary = fr.LinearRegression(encoder=fr.Encoder(missing="drop")).fit(plants, "weight").summary()
    assert_allclose(summary.residual_quantiles, [-1.071, -0.49375, 0.0685, 0.24625, 1.369])
    # Two quartiles lie halfway between printed values.
    assert str(summary).replace("-0.4937", "-0.4938").replace("0.2463", "0.2462").splitlines() == [
        "LinearRegression of weight",
        "",
        "              Min       1Q   Median      3Q    Max",
        "Residuals  -1.071  -0.4938  0.06850  0.2462  1.369",
        "",
        "            Estimate  Std. error    2.5%   97.5%      t        p",
        "Intercept      5.032      0.2202   4.569   5.495  22.85  9.5e-15  ***",
        "group[Trt]   -0.3710      0.3114  -1.025  0.2833  -1.19   0.2490",
        "",
        "Significance: *** p < 0.001, ** p < 0.01, * p < 0.05, . p < 0.1",
        "",
        "Rows                     20 (1 row with missing values dropped)",
        "Residual standard error  0.6964 on 18 degrees of freedom",
        "R-squared                0.0731, adjusted 0.0216",
        "F statistic              1.419 on 1 and 18 degrees of freedom, p-value 0.2490",
    ]


def test_two_groups_give_students_t_test(plants):
    summary = fr.LinearRegression().fit(plants.dropna(), "weight").summary(confidence=0.8)
    test, row = scipy.stats.ttest_ind(TREATED, CONTROL), summary.table.loc["group[Trt]"]
    expected = [test.statistic, test.pvalue, *test.confidence_interval(0.8)]
    assert_allclose(row[["t", "p_value", "ci_low", "ci_high"]], expected, rtol=1e-10)
    assert_allclose([summary.f, summary.f_p_value], [test.statistic**2, test.pvalue], rtol=1e-10)
    assert re.search("10% +90%", str(summary))


def test_without_an_intercept_fit_is_measured_about_zero():
    X, y = correlated(40, 3)
    summary = fr.LinearRegression(fit_intercept=False).fit(X, y).summary()
    left, total = np.linalg.lstsq(X, y, rcond=None)[1].item(), y @ y
    expected = [1 - left / total, 1 - (left / 37) / (total / 40), (total - left) / 3 / (left / 37)]
    assert_allclose([summary.r2, summary.adj_r2, summary.f], expected)
    assert list(summary.table.index) == ["x0", "x1", "x2"]
    assert "R-squared about zero" in str(summary)


def test_aliased_terms_are_printed_with_their_parents_and_no_test():
    X, y = correlated(40, 2)
    text = str(fr.LinearRegression().fit(np.column_stack([X, X[:, 0] + 5, 0 * y]), y).summary())
    assert re.findall(r"^x[23] +(.*)", text, re.MULTILINE) == ["Intercept, x0", "(always zero)"]


def test_a_perfect_fit_says_so():
    X, y = correlated(40, 2)
    assert "essentially perfect" in str(fr.LinearRegression().fit(X, X @ [1, 2]).summary())
    assert "essentially perfect" not in str(fr.LinearRegression().fit(X, X @ [1, 2] + 1e-9 * y**2).summary())


@pytest.mark.parametrize("l1_ratio", [None, 0, 0.4, 1])
@pytest.mark.parametrize("standardize", [True, False])
def test_the_reported_objective_is_the_documented_one(l1_ratio, standardize):
    X, y = correlated(50, 4)
    weights, factors = np.resize([1, 2, 0, 0.5], 50), np.array([0, 2, 1, 1])
    model = fr.Ridge(0.3) if l1_ratio is None else fr.ElasticNet(0.3, l1_ratio)
    model.set_params(standardize=standardize, penalty_factor=factors).fit(X, y, weights)
    spreads = np.sqrt(np.cov(X.T, y, aweights=weights, ddof=0).diagonal())
    scales = spreads if standardize else np.ones(5)
    b, squares = model.coef_ * scales[:4], weights @ (y - model.predict(X)) ** 2
    expected = squares + 0.3 * factors @ b**2
    if l1_ratio is not None:
        prices = l1_ratio * np.abs(b) + (1 - l1_ratio) * b**2 / (2 * scales[4])
        expected = squares / (2 * weights.sum()) + 0.3 * factors @ prices
    summary = model.summary()
    assert_allclose([summary.objective, summary.r2], [expected, model.score(X, y, weights)])
    assert_allclose(summary.table["standardized"][1:], model.coef_ * spreads[:4])


def test_a_penalised_summary_lists_selected_terms_and_no_p_values():
    X, y = correlated(200, 12)
    model = fr.Lasso(alpha=1.3).fit(X * np.append(100, np.ones(11)), y)
    summary = model.summary()
    assert summary.selected == re.findall(r"^x\d+", str(summary), re.MULTILINE) == ["x0", "x1", "x2"]
    assert list(summary.table) == ["estimate", "standardized"]
    assert summary.table["estimate"].equals(model.coefficients)
    assert summary.gap == model.dual_gap_
    assert "3 of 12 terms" in str(summary)


@pytest.mark.parametrize(("select", "line"), [("min", "Least error"), ("1se", "Within one standard error")])
def test_a_cross_validated_summary_marks_its_choice(select, line):
    model = fr.LassoCV(select=select).fit(*correlated(100, 12))
    summary = model.summary()
    assert re.findall(r"^(\D+?)  +(\S+) .*chosen$", str(summary), re.MULTILINE) == [
        (line, f"{model.alpha_:.6g}")
    ]
    assert summary.cv.points.loc["min", "mse"] == model.cv_results_["mse"].min()


@pytest.mark.parametrize(("cv", "name"), [(5, "5-fold"), (0.3, "Hold-out"), ("loo", "Leave-one-out")])
def test_the_kind_of_validation_is_named(cv, name):
    assert f"{name} validation" in str(fr.RidgeCV(cv=cv).fit(*correlated(40, 3)).summary())


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_odd_names_stay_text(estimator):
    X, _ = correlated(80, len(ODD_NAMES))
    y = pd.Series(10 * X.sum(axis=1), name="<i>y")
    summary = estimator().fit(pd.DataFrame(X, columns=ODD_NAMES), y).summary()
    names = set(map(str, ODD_NAMES))
    assert names <= set(cells(summary))
    assert names <= {line.split("  ")[0] for line in str(summary).splitlines()}
    page = ElementTree.fromstring(summary._repr_html_())
    assert not {element.tag for element in page.iter()} & {"b", "i", "script"}
    assert "mathjax_ignore" in page.get("class")


def test_control_characters_are_shown_and_not_obeyed():
    X, y = correlated(40, 3)
    table = pd.DataFrame(X, columns=["\x1b[2Jwipe", "two\nlines", "\u202eevil"]).assign(copy=X[:, 0])
    text = str(fr.LinearRegression().fit(table, y).summary())
    assert text.replace("\n", "").isprintable()
    assert all(name in text for name in (r"\x1b[2Jwipe", r"two\nlines", r"\u202eevil"))


def test_wide_letters_and_long_names_keep_the_columns_straight():
    X, _ = correlated(40, 3)
    table = pd.DataFrame(X, columns=["価格", "price", "long" * 100 + "[end]"])
    lines = str(fr.Ridge().fit(table, X.sum(axis=1)).summary()).splitlines()[-3:]
    widths = {sum(1 + (unicodedata.east_asian_width(letter) == "W") for letter in line) for line in lines}
    assert len(widths) == 1
    assert widths.pop() < 80
    assert any("[end]" in line for line in lines)


@pytest.mark.parametrize(
    ("estimator", "shape"),
    [(fr.LinearRegression, (900, 300)), (fr.LinearRegression, (80, 3000)), (fr.Ridge, (80, 3000))],
)
def test_many_terms_fit_on_two_screens_and_can_all_be_had(estimator, shape):
    X, y = correlated(*shape)
    summary = estimator().fit(X[:, ::-1], y).summary()
    lines = str(summary).splitlines()
    assert len(lines) < 100
    assert max(map(len, lines)) <= 100
    assert len(cells(summary)) < 500
    assert len(re.findall(r"^x\d+ ", summary.to_text(None), re.MULTILINE)) == shape[1]


def test_a_shortened_table_keeps_the_strongest_terms():
    X, y = correlated(900, 100)
    text = fr.LinearRegression().fit(X[:, ::-1], y).summary().to_text(max_terms=3)
    assert re.findall(r"^x\d+", text, re.MULTILINE) == ["x97", "x98", "x99"]


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_target_of_zeros_prints_without_nan(estimator, fit_intercept):
    X, y = correlated(30, 3)
    assert "nan" not in str(estimator(fit_intercept=fit_intercept).fit(X, 0 * y).summary())


def test_bad_requests_are_refused():
    X, y = correlated(30, 3)
    model = fr.LinearRegression()
    with pytest.raises(fr.NotFittedError):
        model.summary()
    with pytest.raises(ValueError, match=r"between 0 and 1, such as 0\.95, not 95"):
        model.fit(X, y).summary(confidence=95)
    with pytest.raises(ValueError, match="max_terms"):
        model.summary().to_text(0)
    with pytest.raises(ValueError, match="target must be one of 0, 1"):
        model.fit(X, np.column_stack([y, y])).summary()
