"""House prices: collinearity, then ridge and the lasso. The real file is Ames' ames_train.csv."""

import textwrap

import numpy as np
import pandas as pd
from study import panels, run, split

import fastreg as fr

PRICE, LOG_PRICE = "SalePrice", "log(SalePrice)"


def generate(n=1000):
    """Size and quality drive many columns at once. As in the real file, two areas are sums of others."""
    rng = np.random.default_rng(0)
    size, quality = rng.normal(size=(2, n))

    def measure(mean, spread, driver, noise=0.5):
        return np.maximum(mean + spread * (driver + rng.normal(0, noise, n)), 0).round()

    table = pd.DataFrame({"Id": range(1, n + 1), "MSSubClass": rng.choice([20, 30, 50, 60, 120], n)})
    table["LotFrontage"] = np.where(rng.random(n) < 0.15, np.nan, measure(70, 12, size, 1))
    table["OverallQual"] = measure(6, 1.2, quality)
    table["YearBuilt"] = measure(1965, 12, quality, 1)
    table["GarageYrBlt"] = table["YearBuilt"] + rng.poisson(0.3, n) * 8
    table["BsmtFinSF1"], table["BsmtUnfSF"] = measure(450, 150, size, 1), measure(550, 150, size, 1)
    table["TotalBsmtSF"] = table["BsmtFinSF1"] + table["BsmtUnfSF"]
    table["1stFlrSF"], table["2ndFlrSF"] = measure(1150, 250, size), measure(350, 200, size, 1.5)
    table["GrLivArea"] = table["1stFlrSF"] + table["2ndFlrSF"]
    table["GarageArea"] = measure(470, 130, size, 1)
    table["GarageCars"] = (table["GarageArea"] / 260).round()
    for name, n_labels in {"Neighborhood": 20, "Exterior1st": 14, "RoofStyle": 6, "SaleType": 9}.items():
        table[name] = rng.choice([chr(ord("A") + label) for label in range(n_labels)], n)
    location = table["Neighborhood"].map({"A": 0.25, "B": 0.15, "C": -0.2}).fillna(0)
    areas = 3e-4 * table["GrLivArea"] + 1e-4 * table["TotalBsmtSF"] + 2e-4 * table["GarageArea"]
    value = 0.1 * table["OverallQual"] + 0.003 * (table["YearBuilt"] - 1965) + areas + location
    table[PRICE] = np.exp(10.8 + value + rng.normal(0, 0.13, n)).round()
    return table


def study(table):
    # Errors in the logarithm are relative errors, so the dearest houses do not decide the fit.
    table = table.assign(**{LOG_PRICE: np.log(table[PRICE])}).drop(columns=["Id", PRICE])
    inflation(table.select_dtypes("number").drop(columns=["MSSubClass", LOG_PRICE]))

    train, test = split(table, 0.8)
    encoder = fr.Encoder(categorical=["MSSubClass"], missing="impute", unseen="average")
    models = {
        "Least squares": fr.LinearRegression(encoder=encoder),
        "Ridge": fr.RidgeCV(encoder=encoder),
        "Lasso": fr.LassoCV(encoder=encoder),
        "Lasso, 1 s.e.": fr.LassoCV(encoder=encoder, select="1se"),
    }
    print(f"\n{'':<14}{'terms':>7}{'test RMSE':>11}{'test MAE':>10}")
    for name, model in models.items():
        errors = model.fit(train, LOG_PRICE).evaluate(test, LOG_PRICE)
        print(f"{name:<14}{np.count_nonzero(model.coef_):>7}{errors['rmse']:>11.4f}{errors['mae']:>10.4f}")

    figure, axes = panels(2, sharey=True)
    for ax, name in zip(axes, ["Ridge", "Lasso"], strict=True):
        models[name].plot("cv", ax).set_xlabel(f"{name}: alpha")
    yield "houses_cv", figure

    lasso = models["Lasso"]
    kept = [term for term, coef in zip(lasso.terms_, lasso.coef_, strict=True) if coef]
    print("\n" + textwrap.fill(f"The lasso keeps {', '.join(kept)}.", 100))

    figure, (left, right) = panels(2)
    lasso.plot("path", left)
    lasso.plot("coefficients", right)
    yield "houses_lasso", figure


def inflation(numbers):
    encoder = fr.Encoder(missing="impute")
    aliased = fr.LinearRegression(encoder=encoder).fit(numbers, np.zeros(len(numbers))).summary().aliased
    for total, parts in aliased.items():
        print(f"{total} is a combination of {', '.join(parts)}")
    for caption, columns in [
        ("all numbers", numbers),
        ("without those", numbers.drop(columns=list(aliased))),
    ]:
        largest = fr.vif(columns, encoder)["vif"].nlargest(8)
        print(f"\nLargest VIFs, {caption}\n{largest.to_string(float_format='{:.2f}'.format, header=False)}")


if __name__ == "__main__":
    run(study, generate, __doc__)
