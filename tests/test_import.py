import json
import re
from pathlib import Path

import pytest

import fastreg as fr
from tests.processes import run_python

PACKAGE = Path(fr.__file__).parent
LAYERS = ["_kernels", "_data", "_fitting", "_reports", "_models"]
IMPORT = re.compile(r"^ *(?:from|c?import) ([\w.]+)", re.M)
LOADED_ON_DEMAND = {
    "dask",
    "matplotlib",
    "narwhals",
    "polars",
    "scipy.sparse",
    "scipy.special",
    "scipy.stats",
    "sklearn",
    "tqdm",
}


def test_importing_changes_nothing_in_the_process(tmp_path):
    script = """
        import logging, os, signal, sys, threading, warnings
        import numpy as np, pandas, scipy.linalg
        from threadpoolctl import threadpool_info

        def state():
            return {
                "environment": dict(os.environ),
                "threads": threading.enumerate(),
                "BLAS": threadpool_info(),
                "warnings": list(warnings.filters),
                "Ctrl-C": signal.getsignal(signal.SIGINT),
                "logging": list(logging.root.handlers),
                "floating point": (np.geterr(), sys.float_info.min / 2 > 0),
                "random": np.random.get_state()[1].tolist(),
                "files": os.listdir(),
            }

        before = state()
        import fastreg
        changed = [name for name, value in state().items() if value != before[name]]
        assert not changed, changed
    """
    process = run_python(script, cwd=tmp_path)
    assert process.stdout == process.stderr == ""


def test_importing_and_a_small_fit_load_no_heavy_module():
    script = """
        import json, sys
        import numpy as np, pandas, scipy.linalg

        before = set(sys.modules)
        import fastreg as fr
        X = np.random.default_rng(0).normal(size=(30, 2))
        fr.Lasso(0.1).set_params(encoder__missing="error").fit(X, X[:, 0]).predict(X)
        print(json.dumps(list(sys.modules.keys() - before)))
    """
    assert not LOADED_ON_DEMAND.intersection(json.loads(run_python(script).stdout))


def imports_of(layer):
    """Each name that a layer's Python and Cython code imports, with one file that does so."""
    found = {}
    for path in (PACKAGE / layer).rglob("*"):
        if path.suffix in (".py", ".pyx", ".pxd"):
            found |= dict.fromkeys(IMPORT.findall(path.read_text("utf-8")), path.name)
    return found


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_run_one_way(layer):
    later = tuple(f"fastreg.{name}" for name in LAYERS[LAYERS.index(layer) + 1 :])
    imports = imports_of(layer)
    assert {name: file for name, file in imports.items() if name.startswith(later) or name == "fastreg"} == {}


def test_every_package_has_its_place_among_the_layers():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(LAYERS)


def test_fitting_knows_nothing_of_pandas():
    assert "pandas" in imports_of("_data")
    assert {name: file for name, file in imports_of("_fitting").items() if name.startswith("pandas")} == {}


def test_all_lists_exactly_the_public_names():
    assert set(fr.__all__) == {name for name in vars(fr) if not name.startswith("_")}
