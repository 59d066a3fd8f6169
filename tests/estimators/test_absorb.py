"""Absorbed effects give the fit of the same columns as dummies."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import fastreg as fr
from tests.label_tables import drawn_table, label_table

TABLE = label_table(400, [30, 6, 3])


def absorbing(columns=("g0", "g1"), **options):
    return fr.LinearRegression(absorb=list(columns), encoder=fr.Encoder(**options))


@pytest.mark.parametrize("seed", range(60))
def test_absorbing_equals_dummies_that_come_first(seed):
    table, weights = drawn_table(seed, most_levels=40)
    absorbed = sorted(table.filter(regex="^g"))[: 1 + seed % 3]
    model = fr.LinearRegression(absorb=absorbed).fit(table, "y", weights)
    plain = fr.LinearRegression().fit(table[[*absorbed, *table.columns.drop(absorbed)]], "y", weights)
    summary, expected = model.summary(), plain.summary()
    assert_allclose(model.predict(table), plain.predict(table), atol=1e-7)
    assert list(summary.aliased) == [term for term in expected.aliased if term in model.terms_]
    assert summary.df_resid == expected.df_resid
    assert_allclose(summary.table["estimate"], expected.table["estimate"][model.terms_], atol=1e-7)
    errors = expected.table["std_error"][model.terms_].dropna()
    assert_allclose(summary.table["std_error"][errors.index], errors, rtol=1e-7)
    assert_allclose([summary.r2, summary.adj_r2], [expected.r2, expected.adj_r2])


@pytest.mark.parametrize("seed", range(20))
def test_levels_seen_once_leave_exact_degrees_of_freedom(seed):
    table = label_table(300, np.random.default_rng(seed).integers(20, 150, 3), seed, is_uneven=seed % 2 == 0)
    dummies = pd.get_dummies(table.drop(columns="y")).to_numpy(float)
    coefs, _, rank, _ = np.linalg.lstsq(dummies, table["y"], rcond=1e-10)
    model = absorbing(["g0", "g1", "g2"]).fit(table, "y")
    assert model.summary().df_resid == len(table) - rank
    assert_allclose(model.predict(table), dummies @ coefs, atol=1e-7)


def test_each_unconnected_set_of_levels_saves_a_degree_of_freedom():
    table = pd.concat([label_table(200, [20, 5], seed).assign(island=seed) for seed in range(3)])
    for name in "g0", "g1":
        table[name] = table[name].astype(int) + 100 * table["island"]
    model = absorbing(exclude=["island"]).fit(table, "y")
    assert model.summary().df_resid == 600 - 2 - (60 + 15 - 3)
    assert_allclose(table["g1"].map(model.effects_["g1"]).groupby(table["island"]).mean(), 0, atol=1e-10)


@pytest.mark.parametrize("n_firms", [50, 1500])
def test_firms_that_are_linked_only_in_a_chain_get_their_true_effects(n_firms):
    """Each worker is at a firm and at the next, twice."""
    rng = np.random.default_rng(0)
    worker = np.arange(n_firms - 1).repeat(4)
    firm, truth = worker + np.resize([0, 1], len(worker)), rng.normal(size=n_firms)
    table = pd.DataFrame({"worker": worker, "firm": firm, "x": rng.normal(size=len(worker))})
    table["y"] = 2 * table["x"] + truth[firm] + np.sin(worker)
    model = absorbing(["worker", "firm"]).fit(table, "y")
    assert_allclose(model.coef_, 2, rtol=1e-10)
    assert_allclose(np.diff(model.effects_["firm"]), np.diff(truth), atol=1e-7)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_rounding_of_long_sums_does_not_stop_convergence(seed, is_weighted):
    table = label_table(300_000, [3000, 100, 3], seed, is_uneven=True).sort_values("x0")
    table[["x0", "x1", "y"]] = table[["x0", "x1", "y"]].round()
    weights = np.resize([0.1, 0.7, 1.3] if is_weighted else 1, len(table))
    model = absorbing(["g0", "g1", "g2"]).fit(table, "y", weights)
    residuals = weights * (table["y"] - model.predict(table))
    for name in model.effects_:
        assert residuals.groupby(table[name], observed=True).mean().abs().max() < 1e-7


def test_twenty_thousand_levels_need_no_square_matrix(monkeypatch):
    monkeypatch.setenv("FASTREG_MEMORY_GB", "0.1")
    table = label_table(100_000, [20_000, 500])
    model = absorbing().fit(table, "y")
    residuals = table["y"] - model.predict(table)
    for name in "g0", "g1":
        assert residuals.groupby(table[name], observed=True).mean().abs().max() < 1e-8
    assert_allclose(residuals @ table[["x0", "x1"]], 0, atol=1e-6)


def test_a_prediction_is_the_terms_plus_the_effects():
    model = absorbing(exclude=["g2"]).fit(TABLE, "y")
    effects = sum(own[TABLE[name].to_numpy()].to_numpy() for name, own in model.effects_.items())
    assert model.intercept_ == 0
    assert_allclose(model.predict(TABLE), TABLE[["x0", "x1"]] @ model.coef_ + effects)


@pytest.mark.parametrize("recode", [int, float, lambda code: f"id {code}", lambda code: 10**15 + code])
def test_any_dtype_is_labels(recode):
    table = TABLE.assign(g0=list(map(recode, TABLE["g0"])))
    assert_allclose(absorbing().fit(table, "y").predict(table), absorbing().fit(TABLE, "y").predict(TABLE))


def test_two_spellings_of_an_absorbed_label_get_a_warning():
    table = TABLE.assign(g1=np.resize(["Acme", "Bolt", "acme "], len(TABLE)))
    with pytest.warns(UserWarning, match="'Acme' / 'acme '"):
        absorbing().fit(table, "y")
    assert len(absorbing(categorical=["g1"]).fit(table, "y").effects_["g1"]) == 3


def test_an_array_s_columns_are_absorbed_by_position():
    X = TABLE[["x0", "g0", "x1", "g1"]].to_numpy(float)
    model = fr.LinearRegression(absorb=[1, 3]).fit(X, TABLE["y"])
    assert_allclose(model.predict(X), absorbing(exclude=["g2"]).fit(TABLE, "y").predict(TABLE))


def test_a_new_level_follows_unseen():
    new = TABLE[:2].assign(g0=[TABLE["g0"][0], 99])
    with pytest.raises(ValueError, match="'g0' has 1 label that was not"):
        absorbing().fit(TABLE, "y").predict(new)
    assert np.isnan(absorbing(unseen="nan").fit(TABLE, "y").predict(new)).tolist() == [False, True]
    model = absorbing(unseen="average").fit(TABLE, "y")
    everywhere = TABLE.loc[[1] * len(TABLE)].assign(g0=TABLE["g0"].to_numpy())
    assert model.predict(new)[1] == pytest.approx(model.predict(everywhere).mean())


def test_effects_alone_are_the_means_of_the_levels():
    model = fr.LinearRegression(absorb="g0").fit(TABLE[["g0", "y"]], "y")
    assert_allclose(model.effects_["g0"], TABLE.groupby("g0", observed=True)["y"].mean())
    assert "g0 (30 levels)" in str(model.summary())


def test_several_targets_equal_a_fit_of_each():
    both = absorbing().fit(TABLE, ["y", "x1"], clusters="g0")
    for target, other in ("y", "x1"), ("x1", "y"):
        alone = absorbing().fit(TABLE.drop(columns=other), target, clusters="g0")
        assert_allclose(both.effects_["g1"][target], alone.effects_["g1"], atol=1e-9)
        assert_allclose(both.summary(target=target).table, alone.summary().table, rtol=1e-7)


def test_rows_of_weight_0_and_dropped_rows_are_as_good_as_deleted():
    is_kept = (TABLE["g0"] != 3).to_numpy()
    expected = absorbing().fit(TABLE[is_kept], "y", clusters="g0").summary().table
    weighted = absorbing().fit(TABLE, "y", is_kept, clusters="g0")
    dropping = absorbing(missing="drop").fit(TABLE.assign(g0=TABLE["g0"].where(is_kept)), "y", clusters="g0")
    for model in weighted, dropping:
        assert_allclose(model.summary().table, expected, rtol=1e-7)
        assert 3 not in model.effects_["g0"].index


def test_groups_equal_plain_fits_and_survive_saving(tmp_path):
    fr.fit_groups(absorbing(), TABLE, "y", by="g2", clusters="g1").save(tmp_path / "groups.json")
    models = fr.load(tmp_path / "groups.json")
    for key, rows in TABLE.groupby("g2", observed=True):
        plain = absorbing().fit(rows.drop(columns="g2"), "y", clusters="g1")
        assert_allclose(models.predict(rows), plain.predict(rows), atol=1e-9)
        assert_allclose(models[key].summary().table, plain.summary().table, rtol=1e-7)


def test_a_loaded_model_is_whole(tmp_path):
    model = absorbing(unseen="average").fit(TABLE, "y", clusters="g0")
    model.save(tmp_path / "model.json")
    loaded = fr.load(tmp_path / "model.json")
    assert (loaded.predict(TABLE) == model.predict(TABLE)).all()
    assert loaded.effects_["g1"].equals(model.effects_["g1"])
    assert str(loaded.summary()) == str(model.summary())


def test_the_residual_plot_includes_the_effects():
    model = absorbing().fit(TABLE, "y")
    points = model.plot("residuals", Figure().subplots(), X=TABLE, y="y").lines[0].get_xydata()
    assert_allclose(np.sort(points[:, 0]), np.sort(model.predict(TABLE)))


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda: absorbing().fit([TABLE[:200], TABLE[200:]], "y"), "absorb needs all the rows"),
        (lambda: absorbing().partial_fit(TABLE, "y"), "absorb needs all the rows"),
        (lambda: absorbing(["g9"]).fit(TABLE, "y"), "'g9'"),
        (lambda: absorbing(["y"]).fit(TABLE, "y"), "absorb names column 'y'"),
        (lambda: absorbing().fit(TABLE.assign(g0=np.nan), "y"), "'g0' is empty"),
    ],
)
def test_refusals_name_their_cause(fit, message):
    with pytest.raises(ValueError, match=message):
        fit()
