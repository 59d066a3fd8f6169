"""A new per-row argument needs a reader and a user, and nothing between them."""

import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastreg as fr
from fastreg._data.arguments import ROW_ARGUMENTS
from fastreg._data.dataset import Dataset
from tests.chunked import cut, sales

TABLE = sales().assign(sales=lambda table: np.abs(table["sales"]), offset=lambda table: table["sales"])
TABLE.loc[::7, "price"] = np.nan
FITS = {
    "table": lambda model: model.fit(TABLE, "sales"),
    "chunks": lambda model: model.fit(cut(TABLE), "sales"),
    "iterator": lambda model: model.fit(iter(cut(TABLE)), "sales"),
    "Dask": lambda model: model.fit(dd.from_pandas(TABLE, npartitions=3), "sales"),
    "groups": lambda model: fr.fit_groups(model, TABLE, "sales", by="store")["A"],
}


@pytest.fixture
def datasets(monkeypatch):
    """All that are made, once there is an argument "offset"."""
    made, finish = [], Dataset.__post_init__
    monkeypatch.setitem(ROW_ARGUMENTS, "offset", ROW_ARGUMENTS["sample_weight"])
    monkeypatch.setattr(Dataset, "__post_init__", lambda data: made.append(data) or finish(data))
    return made


@pytest.mark.parametrize("form", FITS)
@pytest.mark.parametrize("kind", [fr.Lasso, fr.LassoCV])
def test_a_new_argument_follows_its_rows(kind, form, datasets):
    class WithOffset(kind):
        def _request(self, given):
            return super()._request(given | {"offset": "offset"})

    model = FITS[form](WithOffset(encoder=fr.Encoder(missing="drop")))
    assert "offset" not in model.terms_
    assert sum(data.n_rows for data in datasets) >= len(TABLE.dropna())
    for data in datasets:
        assert_array_equal(data.values("offset"), data.arguments.targets[data.rows, 0])
