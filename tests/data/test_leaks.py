"""A target that is still a column of X must not predict itself."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.pipeline import make_pipeline

import fastreg as fr
from tests.data.helpers import shop

LEAK = "y is also column 'price' of X"


@pytest.mark.parametrize(
    "transform",
    [
        np.log,
        np.negative,
        lambda price: 1 / price,
        lambda price: price.clip(upper=2000),
        lambda price: (price > 1500) * 1,
        lambda price: price.rank(),
        lambda price: np.log(price.to_frame()),
    ],
)
@pytest.mark.parametrize("table", [shop(), shop().sort_values("price"), shop(5)])
def test_a_transformed_target_left_among_the_predictors_is_refused(transform, table):
    with pytest.raises(ValueError, match=LEAK):
        fr.Ridge().fit(table, transform(table["price"]))
    fr.Ridge(encoder=fr.Encoder(exclude=["price"])).fit(table, transform(table["price"]))


def test_the_leak_is_found_in_every_form():
    table = shop()
    frame, lazy, y = pl.from_pandas(table), dd.from_pandas(table, npartitions=2), np.log(table["price"])
    for fit in (
        lambda: fr.LassoCV().fit(frame, frame["price"].log()),
        lambda: fr.Ridge().fit(lazy, np.log(lazy["price"])),
        lambda: fr.Ridge().fit([table[:30], table[30:]], y),
        lambda: fr.fit_groups(fr.Ridge(), table, y, "store"),
        lambda: make_pipeline(fr.Encoder(), fr.Ridge()).fit(table, y),
    ):
        with pytest.raises(ValueError, match=LEAK):
            fit()


def test_a_target_recoded_from_labels_is_refused():
    with pytest.raises(ValueError, match="y is also column 'size'"):
        fr.Ridge().fit(shop(), shop()["size"].map({"small": 0, "large": 1}))


@pytest.mark.parametrize("lag", [-1, -7, 2])
@pytest.mark.parametrize("prices", [shop()["price"], shop()["price"].cumsum(), np.arange(60.0) ** 2])
def test_a_shifted_column_is_a_sound_target(lag, prices):
    table = pd.DataFrame({"price": prices})
    model = fr.Ridge(encoder=fr.Encoder(missing="drop")).fit(table, table["price"].shift(lag))
    assert (model.terms_, model.n_dropped_) == (["price"], abs(lag))
