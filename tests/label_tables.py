"""Seeded tables with several label columns: crossed, nested, of even or very uneven counts."""

import numpy as np
import pandas as pd


def label_table(n_rows, levels, seed=0, n_numbers=2, is_uneven=False, is_nested=False):
    """With the target "y". If `is_nested`, each label column after the first groups the one before it."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, n_numbers))).add_prefix("x")
    y, codes = table.to_numpy() @ rng.normal(size=n_numbers) + rng.normal(size=n_rows), None
    for place, count in enumerate(levels):
        odds = np.arange(1.0, count + 1) ** -is_uneven
        is_grouping = is_nested and codes is not None
        codes = codes % count if is_grouping else rng.choice(count, n_rows, p=odds / odds.sum())
        table[f"g{place}"] = pd.Categorical(codes)
        y += rng.normal(size=count)[codes]
    return table.assign(y=y)


def drawn_table(seed, most_levels=150):
    """A table of any of those kinds, with its columns in any order, and its weights or None."""
    rng = np.random.default_rng([seed, 2])
    n_rows, (is_uneven, is_nested) = rng.choice([60, 300, 1500]), (rng.random(2) < 0.4).tolist()
    choices = np.geomspace(2, most_levels, 30).astype(int)
    levels = sorted(choices[rng.integers(30, size=rng.integers(1, 5))], reverse=True)
    table = label_table(n_rows, levels, seed, rng.integers(0, 4), is_uneven, is_nested)
    if rng.random() < 0.3:
        table["explained"] = rng.normal(size=most_levels)[
            table[f"g{rng.integers(len(levels))}"].to_numpy(int)
        ]
    if rng.random() < 0.2:
        table["far"] = 1e6 + rng.normal(size=n_rows)
    weights = rng.choice([0.2, 1, 7], n_rows) if rng.random() < 0.4 else None
    return table[rng.permutation(table.columns)], weights


def dummies_for(model, table):
    """The model's terms, made by pandas."""
    columns = dict(table.select_dtypes("number").items())
    for name, labels in table.select_dtypes(exclude="number").items():
        columns |= pd.get_dummies(labels).add_prefix(f"{name}[").add_suffix("]").items()
    return np.array([columns[term] for term in model.terms_], dtype=float).T
