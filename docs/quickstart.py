"""Fit a cross-validated elastic net to a table of numbers and labels.

python docs/quickstart.py                    # made-up rents
python docs/quickstart.py data.csv target    # your own file, and the column to predict
"""

import csv
import sys
import warnings

import numpy as np
import pandas as pd

import fastreg as fr


def made_up_rents(n=2000):
    """Rent depends on the first four columns. The others are noise."""
    rng = np.random.default_rng(0)
    flats = pd.DataFrame(
        {
            "area": rng.uniform(25, 140, n),
            "age": rng.uniform(0, 90, n),
            "district": rng.choice(["Centre", "Harbour", "Hills", "Suburbs"], n),
            "balcony": rng.random(n) < 0.4,
            "floor": rng.integers(0, 9, n),
            "agent": rng.choice(list("ABCDEFGH"), n),
        }
    )
    premium = flats.district.map({"Centre": 300, "Harbour": 120, "Hills": 0, "Suburbs": -150})
    rent = 400 + 11 * flats.area - 2 * flats.age + premium + 60 * flats.balcony + rng.normal(0, 90, n)
    return flats.assign(rent=rent, age=flats.age.mask(rng.random(n) < 0.05))


def report(table, target):
    encoder = fr.Encoder(missing="impute", unseen="average")
    # Look for faults in the whole file first: the split would hide a totals row. The fit repeats any warning.
    with warnings.catch_warnings(action="ignore"):
        encoder.fit(table, target)

    shuffled = table.dropna(how="all").sample(frac=1, random_state=0)
    test, train = shuffled.iloc[: len(shuffled) // 5], shuffled.iloc[len(shuffled) // 5 :]
    model = fr.ElasticNetCV(l1_ratio=0.5, encoder=encoder).fit(train, target)

    coefficients = model.coefficients.drop("Intercept")
    largest = coefficients[coefficients != 0].sort_values(key=abs, ascending=False).head(10)
    errors = model.evaluate(test, target)

    print(f"Chosen penalty: alpha = {model.alpha_:.4g}, l1_ratio = {model.l1_ratio_:g}")
    print(f"{np.count_nonzero(coefficients):,} of {len(coefficients):,} terms kept, from {len(train):,} rows")
    print("\nLargest coefficients, in each column's own units:")
    for term, coefficient in largest.items():
        print(f"{coefficient:>14,.6g}  {term}")
    print(f"\nTest error on {len(test):,} rows: RMSE = {errors['rmse']:,.6g}, R2 = {errors['r2']:.3f}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case []:
            report(made_up_rents(), "rent")
        case [path, target]:
            try:
                # sep=None finds the separator: comma, semicolon or tab.
                report(pd.read_csv(path, sep=None, engine="python", encoding="utf-8-sig"), target)
            except (OSError, ValueError, csv.Error) as error:
                sys.exit(f"{path}: {error}")
        case _:
            sys.exit(__doc__)
