"""The side-by-side comparison. Each job has a goal: the fastest peer's time divided by ours."""

from dataclasses import replace

import pytest

from contenders import DSYRK, FASTREG, PEERS
from harness.data import COLLINEAR, EQUICORRELATED, MID, SMALL, SPARSE, TABLE, TALL, WIDE, Grouped, Labelled
from harness.job import Job
from harness.session import entries

ONE_ROW = Labelled(20_000, 10, new_rows=1)
MILLION_ROWS = Labelled(20_000, 10, new_rows=1_000_000)

JOBS = [
    Job("lasso_path_small", "path", SMALL, 5, ("sklearn_lars", "glmnet")),
    Job("lasso_path_tall", "path", TALL, 2, ("sklearn_lars", "sklearn_gram")),
    Job("lasso_path_mid", "path", MID, 2, ("sklearn_gram",)),
    Job("lasso_path_collinear", "path", COLLINEAR, 8, ("sklearn_gram", "sklearn_lars")),
    Job("lasso_path_equicorrelated", "path", EQUICORRELATED, 2, ("adelie", "glmnet")),
    Job("lasso_path_wide", "path", WIDE, 5, ("glmnet", "adelie", "celer")),
    Job("lasso_path_sparse", "path", SPARSE, 2, ("adelie", "glmnet"), gap=1e-4),
    Job("enet_path_collinear", "path", COLLINEAR, 3, ("sklearn_gram",), l1_ratio=0.5),
    Job("enet_path_wide", "path", WIDE, 3, ("adelie",), l1_ratio=0.5),
    Job("lasso_cv_small", "cv", SMALL, 20, ("glmnet",)),
    Job("lasso_cv_wide", "cv", WIDE, 8, ("glmnet",)),
    Job("lasso_cv_tall", "cv", TALL, 40, ("sklearn_gram",)),
    Job("lasso_cv_mid", "cv", MID, 8, ("sklearn_gram",)),
    Job("lasso_cv_collinear", "cv", COLLINEAR, 10, ("sklearn_gram",)),
    Job("lasso_cv_table_category", "cv", TABLE, 30, ("glmnet",)),
    # Text cannot make the other peers faster than they are on categories.
    Job("lasso_cv_table_text", "cv", replace(TABLE, form="text"), 30, ("glmnet",), favourites_only=True),
    Job("one_lasso_small", "single", SMALL, 5, ("sklearn",)),
    Job("one_lasso_mid", "single", MID, 3, ("sklearn",)),
    Job("one_lasso_wide", "single", WIDE, 2, ("glmnet",)),
    Job("ridge_tall", "ridge", TALL, 3, ("sklearn",)),
    Job("ridge_wide", "ridge", WIDE, 3, ("sklearn",)),
    Job("ridge_loo_tall", "ridge_loo", TALL, 30, ("sklearn",)),
    Job("least_squares_tall", "least_squares", TALL, 10, ("sklearn",)),
    Job("lasso_per_group", "groups", Grouped(1_000_000, 10), 20, ("polars_ols",)),
    Job("predict_row_category", "predict", ONE_ROW, 20, ("sklearn",)),
    Job("predict_row_text", "predict", replace(ONE_ROW, form="text"), 20, ("sklearn",)),
    Job("predict_million_category", "predict", MILLION_ROWS, 3, ("glum",)),
    Job("predict_million_text", "predict", replace(MILLION_ROWS, form="text"), 3, ("glum",)),
]


@pytest.mark.parametrize(("job", "contender"), entries(JOBS, [FASTREG, DSYRK, *PEERS]))
def test_speed(compare, job, contender):
    compare(job, contender)
