import numpy as np
import pandas as pd
import pytest
from numpy.polynomial import chebyshev

from fastreg._data.encoder import Encoder
from tests.data.helpers import encode, frame, shop


def test_the_basis_equals_rs_poly():
    # poly(1:5, 3), which is also the textbook table of orthogonal contrasts.
    contrasts = np.array([[-2, -1, 0, 1, 2], [2, -1, -2, -1, 2], [-1, 2, 0, -2, 1]]).T
    encoder = Encoder(degree=3)
    actual = encoder.fit_transform(pd.DataFrame({"x": [1, 2, 3, 4, 5]}))
    np.testing.assert_allclose(actual, contrasts / np.linalg.norm(contrasts, axis=0), atol=1e-14)
    assert encoder.terms_ == ["poly(x)[1]", "poly(x)[2]", "poly(x)[3]"]


@pytest.mark.parametrize("degree", [22, 40])
def test_high_degrees_are_accurate_on_new_rows(degree):
    rng = np.random.default_rng(0)
    old, new = rng.integers(-(2**20), 2**20, (2, 2000, 1)) / 2**20
    series = np.append(0, rng.normal(size=degree))
    encoder = Encoder(degree=degree)
    basis = encoder.fit_transform(old + 1e6)
    np.testing.assert_allclose(basis.T @ basis, np.eye(degree), atol=1e-11)
    y = chebyshev.chebval(old[:, 0], series)
    fitted = y.mean() + encoder.transform(new + 1e6) @ (basis.T @ y)
    np.testing.assert_allclose(fitted, chebyshev.chebval(new[:, 0], series), atol=1e-9)


def test_a_degree_that_outliers_make_inaccurate_is_refused():
    with pytest.raises(ValueError, match=r"outliers.*Use degree \d+ or less"):
        Encoder(degree=25).fit(np.append(np.linspace(0, 1, 100), 1e4)[:, None])


@pytest.mark.parametrize("basis", ["orthogonal", "raw"])
def test_a_degree_needs_more_distinct_values_than_itself(basis):
    with pytest.raises(ValueError, match="'units' has 5 distinct values, too few for degree 6"):
        encode(shop().assign(units=np.arange(60) % 5), degree=6, basis=basis)


def test_raw_powers_of_integers_do_not_overflow():
    years = np.arange(1960, 2020)
    terms = frame(encode(shop().assign(year=years), degree={"year": 6}, basis="raw"))
    np.testing.assert_allclose(terms["year^6"], [float(year**6) for year in years.tolist()], rtol=1e-15)


def test_one_degree_for_all_leaves_booleans_and_labels_alone():
    blocks = encode(shop(), degree=4).encoding.blocks
    assert {name: len(terms) for name, terms in blocks.items()} == {
        "price": 4,
        "store": 3,
        "units": 4,
        "promo": 1,
        "size": 2,
    }


def test_big_mart_errors_by_degree_equal_rs(bigmart_complete, r_reference):
    table = bigmart_complete.query("Item_MRP <= 150 or Item_Outlet_Sales >= 2000")
    y = table["Item_Outlet_Sales"].to_numpy()
    for degree, expected in r_reference["bigmart_rmse_by_degree"].items():
        terms = Encoder(degree=int(degree)).fit_transform(table[["Item_MRP"]])
        terms = np.column_stack([np.ones(len(y)), terms])
        residuals = y - terms @ np.linalg.lstsq(terms, y, rcond=None)[0]
        assert np.sqrt(np.mean(residuals**2)) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("weights", [None, np.arange(3000) % 3])
def test_a_basis_on_thousands_of_values_with_repeats_is_orthonormal(weights):
    table = shop(3000)[["price", "sales"]].round({"price": 0})
    terms = frame(encode(table, degree=6, sample_weight=weights)).assign(constant=3000**-0.5).to_numpy()
    weights = None if weights is None else weights[weights > 0]
    np.testing.assert_allclose(terms.T * (1 if weights is None else weights) @ terms, np.eye(7), atol=1e-12)
