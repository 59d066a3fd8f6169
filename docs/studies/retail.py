"""Retail sales, from least squares to the lasso. The real file is Big Mart's bigmart_train.csv."""

import numpy as np
import pandas as pd
from study import panels, run, split

import fastreg as fr

SALES, PRICE, WEIGHT, YEAR = "Item_Outlet_Sales", "Item_MRP", "Item_Weight", "Outlet_Establishment_Year"
DEGREES = [1, 5, 10, 15, 20, 22]
SMALL_SAMPLE = 100


def generate(n=4000):
    """Sales follow the price and the outlet. As in the real file, the outlet fixes four other columns."""
    rng = np.random.default_rng(0)
    outlets = pd.DataFrame(
        [
            ("A", 1988, "High", "Tier 3", "Supermarket Type1", 15),
            ("B", 2008, "Medium", "Tier 3", "Supermarket Type2", 12),
            ("C", 2003, "Small", "Tier 2", "Supermarket Type1", 18),
            ("D", 1995, "Small", "Tier 1", "Supermarket Type1", 16),
            ("E", 2000, "Medium", "Tier 1", "Supermarket Type1", 17),
        ],
        columns=["Outlet_Identifier", YEAR, "Outlet_Size", "Outlet_Location_Type", "Outlet_Type", "units"],
    )
    table = outlets.sample(n, replace=True, random_state=0, ignore_index=True)
    table["Item_Identifier"] = rng.integers(0, 1500, n)
    table[WEIGHT] = rng.uniform(5, 21, n)
    table["Item_Fat_Content"] = rng.choice(["Low Fat", "Regular"], n)
    table["Item_Visibility"] = rng.beta(1.5, 20, n)
    table["Item_Type"] = rng.choice(["Breads", "Canned", "Dairy", "Drinks", "Frozen", "Meat", "Snacks"], n)
    table[PRICE] = rng.uniform(30, 270, n)
    table[SALES] = table[PRICE] * table.pop("units") * rng.gamma(6, 1 / 6, n)
    return table


def study(table):
    table = table.dropna().drop(columns="Item_Identifier")
    yield "retail_least_squares", least_squares(table)
    yield "retail_overfitting", overfitting(table)
    all_dummies(table)
    yield "retail_penalties", penalties(table)


def least_squares(table):
    three = table[[YEAR, PRICE, WEIGHT, SALES]]
    straight = fr.LinearRegression().fit(three, SALES)
    curved = fr.LinearRegression(encoder=fr.Encoder(degree={YEAR: 4, PRICE: 6, WEIGHT: 3})).fit(three, SALES)
    print(straight.summary())
    print(f"\nR2 with three columns: {straight.score(three, SALES):.4f}")
    print(f"R2 with polynomials: {curved.score(three, SALES):.4f}")

    figure, (left, right) = panels(2)
    curved.plot("fit", left, X=three, column=PRICE)
    curved.plot("residuals", right, X=three)
    return figure


def overfitting(table):
    # Leaving out dear items that sold little bends the relation, so that a curve has something to find.
    bent = table.loc[(table[PRICE] <= 150) | (table[SALES] >= 2000), [PRICE, SALES]]
    few, others = split(bent, SMALL_SAMPLE / len(bent))

    def polynomial(rows, degree):
        return fr.LinearRegression(encoder=fr.Encoder(degree=degree)).fit(rows, SALES)

    print(f"\nRMSE by degree\n{'degree':>6}{'all rows':>12}{f'{len(few)} rows':>12}{'the others':>12}")
    for degree in DEGREES:
        whole, small = polynomial(bent, degree), polynomial(few, degree)
        errors = [whole.evaluate(bent, SALES), small.evaluate(few, SALES), small.evaluate(others, SALES)]
        print(f"{degree:>6}" + "".join(f"{error['rmse']:>12.2f}" for error in errors))

    figure, axes = panels(3, height=3.6, sharey=True)
    for ax, degree in zip(axes, [1, 5, 22], strict=True):
        polynomial(few, degree).plot("fit", ax, X=few).set_title(f"Degree {degree}", loc="left")
    return figure


def all_dummies(table):
    model = fr.LinearRegression().fit(pd.get_dummies(table), SALES)
    aliased = model.summary().aliased
    print(f"\n{len(aliased)} of {len(model.terms_)} terms are aliased:")
    for term, earlier in aliased.items():
        print(f"  {term} is a combination of {', '.join(earlier)}")


def penalties(table):
    # The real file spells two fat classes in five ways. Declared as labels, they are taken as they stand.
    encoder = fr.Encoder(categorical=["Item_Fat_Content"])
    # ElasticNet with l1_ratio=0 is ridge with alpha on the lasso's scale, so the two tens are comparable.
    settings = {"alpha": 10, "standardize": "all", "encoder": encoder}
    models = {"Ridge": fr.ElasticNet(l1_ratio=0, **settings), "Lasso": fr.Lasso(**settings)}
    figure, axes = panels(2)
    print()
    for ax, (name, model) in zip(axes, models.items(), strict=True):
        model.fit(table, SALES).plot("coefficients", ax, top=15)
        ax.set_xlabel(f"{name}: standardised coefficient")
        kept = f"{np.count_nonzero(model.coef_)} of {len(model.terms_)} terms"
        print(f"{name} at 10 keeps {kept}, with R2 {model.score(table, SALES):.4f}")
    return figure


if __name__ == "__main__":
    run(study, generate, __doc__)
