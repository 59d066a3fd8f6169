"""Red wine: polynomials, the ridge trace and the lasso. The real file is winequality-red.csv."""

import numpy as np
import pandas as pd
from study import panels, run, split

import fastreg as fr

QUALITY = "quality"
DEGREES = {
    "fixed acidity": 3,
    "volatile acidity": 2,
    "citric acid": 3,
    "residual sugar": 1,
    "chlorides": 1,
    "free sulfur dioxide": 2,
    "total sulfur dioxide": 2,
    "density": 1,
    "pH": 1,
    "sulphates": 3,
    "alcohol": 3,
}
N_SPLITS = 100


def generate(n=1600):
    """Acidity and sulfur each drive several columns. Quality rises with sulphates, then levels off."""
    rng = np.random.default_rng(0)
    acid, sulfur, strength = rng.normal(size=(3, n))

    def measure(median, spread, driver):
        return median * np.exp(spread * (driver + rng.normal(0, 0.5, n)))

    columns = [
        measure(8, 0.17, acid),
        measure(0.5, 0.45, -0.4 * acid),
        measure(0.25, 0.4, acid),
        measure(2.3, 0.6, 0),
        measure(0.08, 0.6, 0),
        measure(14, 0.5, sulfur),
        measure(38, 0.55, sulfur),
        measure(0.997, 0.0015, 0.8 * acid - 0.6 * strength),
        measure(3.3, 0.04, -acid),
        measure(0.63, 0.5, 0),
        measure(10.3, 0.09, strength),
    ]
    table = pd.DataFrame(dict(zip(DEGREES, columns, strict=True)))
    faults = table["volatile acidity"] + 2 * table["chlorides"] + 0.003 * table["total sulfur dioxide"]
    taste = 0.3 * table["alcohol"] + 0.5 * np.tanh(4 * (table["sulphates"] - 0.55)) - faults
    table[QUALITY] = (3.2 + taste + rng.normal(0, 0.55, n)).round()
    return table


def study(table):
    encoder = fr.Encoder(degree=DEGREES)
    train, test = split(table, 0.7)

    figure, (left, right) = panels(2)
    fr.Ridge(encoder=encoder).path(train, QUALITY).plot(left)
    left.set_xlabel("Ridge: alpha")
    fr.Lasso(encoder=encoder).path(train, QUALITY).plot(right)
    right.set_xlabel("Lasso: alpha")
    yield "wine_traces", figure

    # A fraction as cv is one split: alpha is chosen on 30% of the rows after fitting the other 70%.
    tuned = fr.LassoCV(cv=0.3, encoder=encoder).fit(table, QUALITY)
    kept = f"{np.count_nonzero(tuned.coef_)} of {len(tuned.terms_)} terms"
    print(f"Lasso chosen on a 70/30 split: alpha {tuned.alpha_:.4g}, {kept}")
    print(f"RMSE on the 30% that chose it: {np.sqrt(tuned.cv_results_['mse'].min()):.3f}")

    lasso = fr.LassoCV(encoder=encoder).fit(train, QUALITY)
    print(f"RMSE on a 30% that had no say in alpha: {lasso.evaluate(test, QUALITY)['rmse']:.3f}")

    searches = (fr.LassoCV(cv=0.3, random_state=seed, encoder=encoder) for seed in range(N_SPLITS))
    errors = np.sqrt([search.fit(table, QUALITY).cv_results_["mse"].min() for search in searches])
    print(f"RMSE over {N_SPLITS} splits: mean {errors.mean():.3f}, standard deviation {errors.std():.3f}")

    figure, (left, middle, right) = panels(3, height=3.8)
    tuned.plot("cv", left)
    tuned.plot("fit", middle, X=table, column="sulphates")
    right.hist(errors, bins=15, color="#2b6ca3", edgecolor="white")
    right.set(xlabel="RMSE on the held-out 30%", ylabel="Splits")
    right.spines[["top", "right"]].set_visible(False)
    yield "wine_lasso", figure


if __name__ == "__main__":
    run(study, generate, __doc__, sep=";")
