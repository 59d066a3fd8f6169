import copy
import errno
import hashlib
import io
import json
import os
import pickle
import signal
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import KFold

import fastreg as fr
from tests.results.examples import fitted_examples, sales

SAVED = Path(__file__).parent / "saved"
KINDS = [
    "LinearRegression",
    "Ridge",
    "Lasso",
    "ElasticNet",
    "RidgeCV",
    "LassoCV",
    "ElasticNetCV",
    "GroupedModels",
]
NEW_ROWS = sales(8, seed=1).assign(cents=lambda table: 100 * table["price"])
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and signals")


@pytest.fixture(scope="module")
def examples():
    return fitted_examples()


@pytest.fixture
def file(tmp_path):
    return tmp_path / "model.json"


def reloaded(model, file):
    model.save(file)
    return fr.load(file)


def write_with_checksum(file, saved):
    """By the recipe in docs/format.md."""
    text = json.dumps(saved.get("model"), sort_keys=True, separators=(",", ":"))
    file.write_text(json.dumps(saved | {"sha256": hashlib.sha256(text.encode()).hexdigest()}))


def picture(model, kind):
    figure, pixels = Figure(dpi=30), io.BytesIO()
    model.plot(kind, figure.subplots())
    figure.savefig(pixels, format="raw")
    return pixels.getvalue()


def assert_same_estimator(loaded, model, X):
    assert type(loaded) is type(model)
    assert repr(loaded.get_params()) == repr(model.get_params())
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert loaded.coefficients.equals(model.coefficients)
    for name in ("dual_gap_", "n_iter_", "n_dropped_", "n_features_in_", "alpha_", "l1_ratio_", "relax_"):
        assert_array_equal(getattr(loaded, name, None), getattr(model, name, None))
    assert loaded.summary(target=0).to_text() == model.summary(target=0).to_text()
    pd.testing.assert_frame_equal(
        loaded.summary(target=0).table, model.summary(target=0).table, check_exact=True
    )
    if hasattr(model, "path_"):
        pd.testing.assert_frame_equal(loaded.cv_results_, model.cv_results_, check_exact=True)
        for name in ("alphas", "coefs", "intercepts", "gaps", "df"):
            assert_array_equal(getattr(loaded.path_, name), getattr(model.path_, name))
        assert_same_estimator(loaded.path_.select("bic"), model.path_.select("bic"), X)


@pytest.mark.parametrize("kind", KINDS[:-1])
def test_a_loaded_estimator_is_whole(kind, examples, file):
    assert_same_estimator(reloaded(examples[kind], file), examples[kind], NEW_ROWS)


@pytest.mark.parametrize("plot", ["coefficients", "cv", "path"])
def test_a_loaded_estimator_draws_the_same_plots(plot, examples, file):
    assert picture(reloaded(examples["LassoCV"], file), plot) == picture(examples["LassoCV"], plot)


@pytest.mark.parametrize("estimator", [fr.LinearRegression(), fr.Lasso(0.1), fr.RidgeCV(4, cv=2)], ids=repr)
@pytest.mark.parametrize("by", ["store", ["region", "store"]], ids=str)
def test_loaded_groups_are_whole(estimator, by, file):
    table = sales(120)
    table = pd.concat([table, table.iloc[:1].assign(store="D", sales=np.nan), table[:9].assign(store=None)])
    with pytest.warns(UserWarning, match="could not be fitted"):
        models = fr.fit_groups(estimator, table, "sales", by)
    loaded = reloaded(models, file)
    assert list(loaded) == list(models)
    assert loaded.failures == models.failures != {}
    pd.testing.assert_frame_equal(loaded.coefficients, models.coefficients, check_exact=True)
    assert_array_equal(loaded.predict(table), models.predict(table))
    for key in models:
        assert_same_estimator(loaded[key], models[key], table)


@pytest.mark.parametrize("estimator", [fr.LinearRegression(), fr.Ridge(), fr.LassoCV(5, cv=2)], ids=repr)
@pytest.mark.parametrize("shape", [(6, 300), (200, 1)])
@pytest.mark.parametrize("is_constant", [False, True])
def test_models_of_arrays_of_any_shape_are_whole(estimator, shape, is_constant, file):
    X = np.random.default_rng(0).normal(size=shape)
    estimator.fit(X, np.ones(len(X)) if is_constant else X[:, 0] ** 3)
    assert_same_estimator(reloaded(estimator, file), estimator, X)


@pytest.mark.parametrize("estimator", [fr.LinearRegression(), fr.ElasticNetCV(alphas=4, cv=2)], ids=repr)
def test_a_model_of_chunks_is_whole(estimator, file):
    estimator.fit([sales(seed=2), sales(seed=3)], "sales")
    assert_same_estimator(reloaded(estimator, file), estimator, NEW_ROWS)


def test_a_loaded_model_refuses_to_add_rows_to_moments_that_it_lacks(file):
    model = fr.Ridge().partial_fit(sales(), "sales")
    with pytest.raises(ValueError, match="partial_fit"):
        reloaded(model, file).partial_fit(sales(), "sales")


def test_a_new_process_predicts_the_same_bits(examples, tmp_path):
    for kind, model in examples.items():
        model.save(tmp_path / f"{kind}.json")
    NEW_ROWS.to_pickle(tmp_path / "rows.pickle")
    script = (
        "import sys, numpy, pandas, fastreg; rows = pandas.read_pickle(sys.argv[1] + '/rows.pickle')\n"
        "for kind in sys.argv[2:]:\n"
        "    numpy.save(f'{sys.argv[1]}/{kind}', fastreg.load(f'{sys.argv[1]}/{kind}.json').predict(rows))"
    )
    subprocess.run([sys.executable, "-c", script, str(tmp_path), *KINDS], check=True, cwd=tmp_path)
    for kind, model in examples.items():
        assert np.load(tmp_path / f"{kind}.npy").tobytes() == model.predict(NEW_ROWS).tobytes()


@pytest.mark.parametrize("kind", KINDS)
def test_files_of_version_1_still_load(kind):
    expected = json.loads((SAVED / "expected.json").read_text())
    model = fr.load(SAVED / f"{kind}.json")
    assert type(model).__name__ == kind
    assert_allclose(model.predict(pd.DataFrame(expected["rows"])), expected["predictions"][kind], rtol=1e-13)


@pytest.mark.parametrize("kind", ["Lasso", "ElasticNet", "RidgeCV", "ElasticNetCV"])
def test_a_model_of_version_1_keeps_its_scale_for_dummies_when_refitted(kind):
    model, table = fr.load(SAVED / f"{kind}.json"), sales()
    assert model.standardize == model.summary().standardize == "all"
    before, alpha = model.predict(table), model.summary().alpha
    model = model if kind in ("Lasso", "ElasticNet") else model.set_params(alphas=[alpha])
    if kind == "ElasticNetCV":
        model.l1_ratio = model.l1_ratio_
    assert_allclose(
        model.fit(table, "sales", table["price"] if kind == "Lasso" else None).predict(table), before
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_is_strict_json_and_the_same_when_saved_again(kind, examples, file):
    loaded = reloaded(examples[kind], file)
    first = file.read_bytes()
    assert json.loads(first.decode("ascii"), parse_constant=pytest.fail)["version"] == 2
    loaded.save(file)
    assert file.read_bytes() == first


def test_a_file_may_be_indented_again(examples, file):
    examples["Lasso"].save(file)
    file.write_text(
        json.dumps(json.loads(file.read_text()), indent=2, ensure_ascii=False), "utf-8", newline="\r\n"
    )
    assert_array_equal(fr.load(file).predict(NEW_ROWS), examples["Lasso"].predict(NEW_ROWS))


@pytest.mark.parametrize(
    "make_cv", [lambda n: np.arange(n) % 3, lambda n: list(KFold(3).split(range(n))), lambda n: KFold(3)]
)
def test_explicit_folds_are_not_saved_and_a_refit_asks_for_them(make_cv, file):
    table = sales(5000)
    model = fr.LassoCV([1, 0.1], cv=make_cv(len(table)), random_state=np.random.default_rng(0))
    loaded = reloaded(model.fit(table, "sales", sample_weight=table["price"]), file)
    assert file.stat().st_size < 3000
    assert (loaded.cv, loaded.random_state) == (None, None)
    assert_array_equal(loaded.predict(table), model.predict(table))
    with pytest.raises(ValueError, match=r"cv must be set.*saved model does not keep a splitter"):
        loaded.fit(table, "sales")


def test_parameters_in_numpy_and_pandas_forms_give_the_same_refit(file):
    table = sales().set_axis([("a", 1), 2, "store", 4.5, "sales"], axis=1)
    model = fr.ElasticNet(
        np.float32(0.25),
        fit_intercept=np.True_,
        max_iter=np.int64(99),
        penalty_factor=pd.Series({"store": 2, 4.5: np.inf}),
        bounds={("a", 1): np.array([-1, 1]), 2: [None, 0]},
        encoder=fr.Encoder(categorical=pd.Index(["store"]), exclude=set()),
    ).fit(table, "sales")
    assert_array_equal(reloaded(model, file).fit(table, "sales").coef_, model.coef_)


def test_a_million_sparse_terms_make_a_small_file(file):
    rng = np.random.default_rng(0)
    X = sparse.random_array((100, 10**6), density=5e-4, random_state=rng, format="csr")
    factors = np.ones(10**6)
    factors[:5] = 2
    model = fr.Lasso(0.1, penalty_factor=factors).fit(X, rng.normal(size=100))
    loaded = reloaded(model, file)
    assert np.count_nonzero(model.coef_) > 5
    assert file.stat().st_size < 2000 + 80 * np.count_nonzero(model.coef_)
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert_array_equal(loaded.penalty_factor, factors)


def test_leaving_out_the_squares_of_unused_terms_changes_nothing(file, monkeypatch):
    monkeypatch.setattr("fastreg._results.saved_fit._MANY_TERMS", 10)
    X = np.random.default_rng(0).normal(size=(30, 200))
    model = fr.ElasticNetCV(alphas=5, cv=2).fit(X, X[:, 0] + X[:, 1])
    loaded = reloaded(model, file)
    assert not loaded._state.info.term_squares.all()
    assert_same_estimator(loaded, model, X)
    assert picture(loaded, "path") == picture(model, "path")


def test_what_could_not_be_loaded_is_not_saved(file):
    class Mine(fr.Ridge): ...

    table = sales()
    with pytest.raises(fr.NotFittedError):
        fr.Ridge().save(file)
    with pytest.raises(TypeError, match="subclass Mine"):
        Mine().fit(table, "sales").save(file)
    with pytest.raises(ValueError, match="cannot be saved"):
        fr.Ridge().fit(table.rename(columns={"ads": pd.Timestamp("2024")}), "sales").save(file)
    with pytest.raises(ValueError, match="alpha holds"):
        fr.Ridge().fit(table, "sales").set_params(alpha=print).save(file)
    assert list(file.parent.iterdir()) == []


@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize(
    "error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()], ids=repr
)
def test_a_failed_save_leaves_the_earlier_file_and_no_other(step, error, examples, file, monkeypatch):
    def fail(*_):
        raise error

    examples["Ridge"].save(file)
    earlier = file.read_bytes()
    monkeypatch.setattr(os, step, fail)
    with pytest.raises(type(error)):
        examples["Lasso"].save(file)
    assert {path: path.read_bytes() for path in file.parent.iterdir()} == {file: earlier}


@posix_only
def test_a_process_that_runs_out_of_room_and_then_dies_leaves_the_earlier_file(examples, file):
    examples["Ridge"].save(file)
    earlier = file.read_bytes()
    script = (
        "import os, resource, signal, sys, fastreg; model = fastreg.load(sys.argv[1])\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))\n"
        "try: model.save('model.json')\n"
        "except OSError as error: print(error.filename, os.listdir(), flush=True)\n"
        "signal.signal(signal.SIGXFSZ, signal.SIG_DFL); model.save('model.json')"
    )
    command = [sys.executable, "-c", script, str(SAVED / "Lasso.json")]
    child = subprocess.run(command, cwd=file.parent, capture_output=True, text=True, check=False)
    assert (child.stdout, child.returncode) == ("model.json ['model.json']\n", -signal.SIGXFSZ)
    assert file.read_bytes() == earlier


@posix_only
def test_permissions_and_links_are_kept(examples, file):
    ordinary, link = file.with_name("ordinary"), file.with_name("latest.json")
    ordinary.touch()
    examples["Ridge"].save(file)
    assert file.stat().st_mode == ordinary.stat().st_mode
    link.symlink_to(file)
    for mode in (0o600, 0o664):
        file.chmod(mode)
        examples["Lasso"].save(link)
        assert stat.S_IMODE(file.stat().st_mode) == mode
    assert link.is_symlink()
    assert isinstance(fr.load(file), fr.Lasso)


def test_a_path_that_cannot_be_a_file_is_named(examples, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent.model\.json"):
        examples["Ridge"].save(tmp_path / "absent" / "model.json")
    with pytest.raises(OSError, match="not a regular file"):
        examples["Ridge"].save(tmp_path)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"a,b\n1,2\n",
        b"{}",
        b"[{}]",
        b'{"format": "other"}',
        b"{\xff",
        b'{"a":' * 10**5,
        pickle.dumps({}),
    ],
    ids=lambda content: repr(content[:12]),
)
def test_a_file_of_another_kind_is_refused(content, file):
    file.write_bytes(content)
    with pytest.raises(ValueError, match=r"Cannot load .*model\.json"):
        fr.load(file)


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can give a file away")
def test_saving_as_root_keeps_the_owner(examples, file):
    file.touch(0o600)
    os.chown(file, 1234, 5678)
    examples["Ridge"].save(file)
    assert (file.stat().st_uid, file.stat().st_gid, stat.S_IMODE(file.stat().st_mode)) == (1234, 5678, 0o600)


def test_a_formatter_that_rewrites_numbers_is_named_as_a_cause(examples, file):
    examples["Ridge"].save(file)
    file.write_text(file.read_text().replace("1.0,", "1,"))
    with pytest.raises(ValueError, match="formatter that rewrites numbers"):
        fr.load(file)


def test_a_newer_version_asks_for_an_upgrade(file):
    file.write_text(json.dumps({"format": "fastreg", "version": 3, "anything": "else"}))
    with pytest.raises(ValueError, match=r"version 3.*Upgrade"):
        fr.load(file)


def test_a_file_cut_anywhere_is_refused(file):
    content = (SAVED / "Lasso.json").read_bytes().rstrip()
    for length in range(1, len(content), 7):
        file.write_bytes(content[:length])
        with pytest.raises(ValueError, match="cut short"):
            fr.load(file)


def test_a_flipped_bit_is_refused_unless_it_changes_no_value(file):
    content = (SAVED / "Lasso.json").read_bytes()
    for place in range(0, len(content), 3):
        damaged = bytearray(content)
        damaged[place] ^= 1 << place % 8
        file.write_bytes(damaged)
        try:
            fr.load(file)
        except ValueError:
            continue
        assert json.loads(damaged) == json.loads(content)


def places(value, place=()):
    """Every field, and the first entry of every list."""
    children = (
        value.items() if isinstance(value, dict) else enumerate(value[:1]) if type(value) is list else ()
    )
    for key, child in children:
        yield (*place, key)
        yield from places(child, (*place, key))


def edited(saved, place, replacement):
    parent = saved = copy.deepcopy(saved)
    for key in place[:-1]:
        parent = parent[key]
    if replacement is ...:
        del parent[place[-1]]
    else:
        parent[place[-1]] = replacement
    return saved


@pytest.mark.parametrize(
    ("kind", "part"), [("LinearRegression", "model"), ("LassoCV", "fitted"), ("GroupedModels", "groups")]
)
def test_an_edit_with_a_new_checksum_is_refused_or_leaves_a_sound_model(kind, part, file):
    saved, n_refused = json.loads((SAVED / f"{kind}.json").read_text()), 0
    shape = fr.load(SAVED / f"{kind}.json").predict(NEW_ROWS).shape
    for place in (place for place in places(saved) if part in place):
        for replacement in (..., None, -1, 10**12, "nan", [], [[]], {"a": 1}, float("inf")):
            write_with_checksum(file, edited(saved, place, replacement))
            try:
                model = fr.load(file)
            except ValueError:
                n_refused += 1
                continue
            # A parameter plays no part in a prediction, and another key or label is another model.
            if not {"parameters", "levels", "by", "keys"}.intersection(place):
                assert np.isfinite(model.predict(NEW_ROWS)).all(), (place, replacement)
                assert model.predict(NEW_ROWS).shape == shape
                assert str((model["north"] if kind == "GroupedModels" else model).summary(target=0))
    assert n_refused > 50
