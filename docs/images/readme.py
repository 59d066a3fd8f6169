"""Draw readme.png, beside this script: a lasso's CV curve and path on made-up rents."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import fastreg as fr

rng, n = np.random.default_rng(0), 160
flats = pd.DataFrame({"area": rng.uniform(25, 140, n), "age": rng.uniform(0, 90, n)})
flats["minutes to station"] = rng.uniform(1, 30, n)
flats["rooms"] = (flats["area"] / 30 + rng.normal(0, 0.6, n)).round().clip(1)
flats["balcony"] = rng.random(n) < 0.4
flats["district"] = rng.choice(["Centre", "Harbour", "Hills", "Old town", "Suburbs"], n)
for name in ["agent", "street", "builder"]:
    flats[name] = rng.choice(list("ABCDEFGHIJKLMNOPQRSTUVWXYZ"), n)
premium = flats["district"].map({"Centre": 330, "Harbour": 180, "Suburbs": -200}).fillna(0)
slopes = pd.Series({"area": 5, "age": -4.5, "minutes to station": -7, "rooms": 45, "balcony": 110})
rent = 900 + flats[slopes.index].astype(float) @ slopes + premium + rng.normal(0, 150, n)

model = fr.LassoCV().fit(flats, rent)
figure = Figure(figsize=(11, 4), layout="constrained")
left, right = figure.subplots(1, 2)
model.plot("cv", left)
model.plot("path", right, top=8).get_legend().remove()
figure.savefig(Path(__file__).with_suffix(".png"), dpi=110)
