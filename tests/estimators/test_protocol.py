import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone, is_regressor
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.exceptions import NotFittedError, UnsetMetadataPassedError
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr, get_tags
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import check_is_fitted

import fastreg as fr
from tests.processes import run_python

each_estimator = pytest.mark.parametrize(
    "kind", [fr.LinearRegression, fr.Ridge, fr.Lasso, fr.ElasticNet, fr.RidgeCV, fr.LassoCV, fr.ElasticNetCV]
)

rng = np.random.default_rng(0)
TABLE = pd.DataFrame({"price": rng.normal(size=120), "store": rng.choice(["A", "B", "C"], 120)})
SALES = (3 * TABLE["price"] ** 2 + 4 * (TABLE["store"] == "B") + rng.normal(size=120)).to_numpy()
WEIGHTS, GROUPS = rng.exponential(size=120), np.arange(120) // 6


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@each_estimator
@pytest.mark.filterwarnings("ignore:.*does not inherit from")
def test_check_estimator_reports_no_failure(kind):
    results = check_estimator(kind(), on_fail=None, on_skip=None)
    failures = {
        result["check_name"]: result["exception"] for result in results if result["status"] == "failed"
    }
    assert failures == {}
    assert "check_regressors_train" in {result["check_name"] for result in results}


@each_estimator
def test_scikit_learn_sees_a_regressor_and_whether_it_is_fitted(kind):
    model = kind()
    assert is_regressor(model)
    check_is_fitted(model.fit(TABLE, SALES))
    with pytest.raises(NotFittedError):
        check_is_fitted(clone(model))


def test_nan_is_declared_acceptable_only_when_the_encoder_handles_it():
    assert not get_tags(fr.Lasso()).input_tags.allow_nan
    assert get_tags(fr.Lasso(encoder=fr.Encoder(missing="impute"))).input_tags.allow_nan


def test_parameters_come_back_as_given_after_a_fit():
    given = {
        "l1_ratio": [1, 0.5],
        "alphas": np.array([0.1, 1.0, 0.01]),
        "cv": KFold(3),
        "penalty_factor": {"store": 0},
        "bounds": {"price": (0, None)},
        "encoder": fr.Encoder(degree={"price": 1}),
    }
    before = pickle.dumps(given)
    returned = fr.ElasticNetCV(**given).fit(TABLE, SALES).get_params()
    assert all(returned[name] is value for name, value in given.items())
    assert pickle.dumps(given) == before


def test_a_subclass_with_other_parameters_is_cloned_with_its_own():
    class Shrunk(fr.Ridge):
        def __init__(self, strength=1):
            super().__init__(alpha=10 * strength)
            self.strength = strength

    twin = clone(Shrunk(2))
    assert (twin.get_params(), twin.alpha) == ({"strength": 2}, 20)


@each_estimator
def test_a_pickled_model_predicts_the_same(kind):
    model = kind(encoder=fr.Encoder(degree=2)).fit(TABLE, SALES)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(TABLE), model.predict(TABLE))


def test_a_pickle_loads_in_a_process_without_scikit_learn(tmp_path):
    model = clone(fr.LassoCV()).fit(TABLE, SALES)
    (tmp_path / "model").write_bytes(pickle.dumps((model, TABLE, model.predict(TABLE))))
    script = """
        import pathlib, pickle, sys
        sys.modules["sklearn"] = None
        model, table, expected = pickle.loads(pathlib.Path("model").read_bytes())
        assert (model.predict(table) == expected).all()
    """
    run_python(script, cwd=tmp_path)


@pytest.mark.parametrize("encoder", [None, fr.Encoder(unseen="average")])
def test_grid_search_finds_the_degree_and_leaves_its_argument_alone(encoder):
    model = fr.Ridge(encoder=encoder)
    before = repr(model)
    search = GridSearchCV(model, {"encoder__degree": [1, 2], "alpha": [0.1, 1e4]}).fit(TABLE, SALES)
    assert search.best_params_ == {"encoder__degree": 2, "alpha": 0.1}
    assert search.best_estimator_.encoder.unseen == ("error" if encoder is None else "average")
    assert repr(model) == before


def test_a_misspelt_nested_parameter_is_named_and_changes_nothing():
    model = fr.Lasso()
    with pytest.raises(ValueError, match=r"'degre'.*Did you mean 'degree'"):
        model.set_params(alpha=2, encoder__degre=2)
    assert repr(model) == "Lasso()"


def test_an_encoder_in_a_pipeline_equals_the_estimators_own_when_all_terms_are_scaled_alike():
    pipeline = make_pipeline(fr.Encoder(), fr.Ridge())
    search = GridSearchCV(pipeline, {"encoder__degree": [1, 2]}).fit(TABLE, SALES)
    direct = fr.Ridge(standardize="all", encoder=fr.Encoder(degree=2)).fit(TABLE, SALES)
    np.testing.assert_allclose(search.predict(TABLE), direct.predict(TABLE), atol=1e-9)
    assert list(search.best_estimator_[:-1].get_feature_names_out()) == direct.terms_
    assert "Ridge" in estimator_html_repr(search)


def test_a_model_follows_a_column_transformer_and_serves_inside_a_wrapper():
    scale = make_column_transformer((StandardScaler(), ["price"]), remainder="passthrough")
    model = TransformedTargetRegressor(fr.LassoCV(), transformer=StandardScaler())
    pipeline = make_pipeline(scale.set_output(transform="pandas"), model).fit(TABLE, SALES)
    np.testing.assert_allclose(pipeline.predict(TABLE), fr.LassoCV().fit(TABLE, SALES).predict(TABLE))


def test_a_pipeline_passes_weights_by_step_name():
    pipeline = make_pipeline(fr.Encoder(), fr.Ridge()).fit(TABLE, SALES, ridge__sample_weight=WEIGHTS)
    np.testing.assert_allclose(
        pipeline[-1].coef_, fr.Ridge(standardize="all").fit(TABLE, SALES, WEIGHTS).coef_
    )


@pytest.mark.usefixtures("routing")
def test_requested_weights_and_groups_reach_fit_and_score():
    model = fr.RidgeCV(cv=4).set_fit_request(sample_weight=True, groups="shop")
    model = pickle.loads(pickle.dumps(model.set_score_request(sample_weight=True)))
    train, test = np.arange(90), np.arange(90, 120)
    results = cross_validate(
        model,
        TABLE,
        SALES,
        cv=[(train, test)],
        params={"sample_weight": WEIGHTS, "shop": GROUPS},
        return_estimator=True,
    )
    direct = fr.RidgeCV(cv=4).fit(TABLE[:90], SALES[train], WEIGHTS[train], GROUPS[train])
    np.testing.assert_allclose(results["estimator"][0].cv_results_, direct.cv_results_)
    assert results["test_score"][0] == pytest.approx(direct.score(TABLE[90:], SALES[test], WEIGHTS[test]))


@pytest.mark.usefixtures("routing")
def test_a_pipeline_routes_weights_past_an_encoder():
    pipeline = make_pipeline(fr.Encoder(), fr.Ridge().set_fit_request(sample_weight=True))
    pipeline.fit(TABLE, SALES, sample_weight=WEIGHTS)
    np.testing.assert_allclose(
        pipeline[-1].coef_, fr.Ridge(standardize="all").fit(TABLE, SALES, WEIGHTS).coef_
    )


@pytest.mark.usefixtures("routing")
def test_weights_that_were_not_asked_for_are_an_error_not_ignored():
    with pytest.raises(UnsetMetadataPassedError, match="Lasso"):
        make_pipeline(fr.Lasso()).fit(TABLE, SALES, sample_weight=WEIGHTS)


@pytest.mark.usefixtures("routing")
def test_a_clones_requests_are_its_own():
    model = fr.Ridge().set_fit_request(sample_weight=True)
    clone(model).set_fit_request(sample_weight=False)
    assert model.get_metadata_routing().fit.requests == {"sample_weight": True}
    assert fr.Ridge().get_metadata_routing().fit.requests == {"sample_weight": None}


@pytest.mark.usefixtures("routing")
def test_a_request_for_what_a_method_does_not_take_is_refused():
    with pytest.raises(TypeError, match=r"Ridge\.fit takes no 'groups'"):
        fr.Ridge().set_fit_request(groups=True)
    with pytest.raises(TypeError, match="no such method"):
        fr.RidgeCV().set_partial_fit_request(sample_weight=True)


def test_a_request_needs_routing_to_be_on():
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        fr.Ridge().set_fit_request(sample_weight=True)
