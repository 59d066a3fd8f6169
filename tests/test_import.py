import json
from pathlib import Path

import fastreg as fr
from tests.processes import run_python

PACKAGE = Path(fr.__file__).parent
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


def test_all_lists_exactly_the_public_names():
    assert set(fr.__all__) == {name for name in vars(fr) if not name.startswith("_")}
