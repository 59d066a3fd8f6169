"""A generated table and a fitted model of each kind. The files in saved/ were written from these."""

import numpy as np
import pandas as pd
import pytest

import fastreg as fr


def sales(n_rows=60, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "region": rng.permutation(np.resize(["north", "south"], n_rows)),
            "price": rng.uniform(1, 9, n_rows).round(6),
            "store": rng.permutation(np.resize(["A", "B", "<é>"], n_rows)),
            "ads": rng.normal(size=n_rows).round(6),
        }
    )
    signal = 50 - table["price"] ** 2 + 5 * (table["store"] == "B") + 3 * (table["region"] == "north")
    return table.assign(sales=(signal + rng.normal(size=n_rows)).round(6))


def fitted_examples():
    table = sales()
    curved = fr.Encoder(
        degree={"price": 2}, interactions=[("ads", "store")], missing="impute", unseen="average"
    )
    crossed = fr.Encoder(interactions=[("region", "store")], exclude=["ads"])
    two_targets = table.assign(profit=table["sales"] * table["price"])
    lone = pd.concat([table, table.iloc[:1].assign(region="east")])
    sparse = fr.LassoCV([3, 1], cv=3, relax=[0, 1], select="1se", encoder=fr.Encoder(degree=7))
    with pytest.warns(UserWarning, match="1 of 3 groups"):
        groups = fr.fit_groups(fr.LassoCV([1, 0.1], cv=3), lone, "sales", by="region")
    return {
        "LinearRegression": fr.LinearRegression().fit(table.assign(cents=100 * table["price"]), "sales"),
        "Ridge": fr.Ridge(np.array([1.0, 9.0]), encoder=crossed).fit(two_targets, ["sales", "profit"]),
        "Lasso": fr.Lasso(0.2, bounds={"price": (-np.inf, 0)}, relax=0.5).fit(table, "sales", table["price"]),
        "ElasticNet": fr.ElasticNet(0.1, penalty_factor={"ads": np.inf}, encoder=curved).fit(table, "sales"),
        "RidgeCV": fr.RidgeCV([10, 1, 0.1], cv=0.25).fit(table, "sales"),
        "LassoCV": sparse.fit(table, "sales"),
        "ElasticNetCV": fr.ElasticNetCV((0.2, 0.7), alphas=4, cv=3).fit(table, "sales"),
        "GroupedModels": groups,
    }
