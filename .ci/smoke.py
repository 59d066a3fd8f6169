"""The main job, on an installed copy that has only the required dependencies."""

import platform
from importlib import metadata, resources

import numpy as np
import pandas as pd

import fastreg as fr

assert "site-packages" in fr.__file__, fr.__file__
assert fr.__version__ == metadata.version("fastreg")
assert resources.files(fr).joinpath("py.typed").is_file()
assert resources.files(fr).joinpath("_kernels/path_solver.pyi").is_file()

rng = np.random.default_rng(0)
table = pd.DataFrame({"price": rng.normal(size=2000), "store": rng.choice(["A", "B", "C"], 2000)})
table["sales"] = 5 - 2 * table["price"] + 3 * (table["store"] == "B") + rng.normal(0, 0.1, 2000)
model = fr.ElasticNetCV(l1_ratio=[0, 0.5, 1]).fit(table, "sales")
new_rows = pd.DataFrame({"store": ["B", "A"], "price": [1.0, 0.0]})
np.testing.assert_allclose(model.predict(new_rows), [6, 5], atol=0.02)

versions = (f"{name} {metadata.version(name)}" for name in ("numpy", "scipy", "pandas"))
print(f"Fitted on Python {platform.python_version()},", ", ".join(versions))
