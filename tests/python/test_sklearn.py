"""The estimators, under scikit-learn's own checks and in its searches."""

import numpy as np
import pandas as pd
import pytest
from helpers import full, random_factors
from modeweave.sklearn import CP, NPLS, Completer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

FACTORS = random_factors((60, 8, 7), 3)
X = full([1, 1, 1], FACTORS) + 0.1 * np.random.default_rng(0).standard_normal((60, 8, 7))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [CP(), NPLS(), Completer()], ids=lambda e: type(e).__name__)
def test_scikit_learns_own_checks_pass(estimator):
    results = check_estimator(estimator, on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    # Some checks make up ten columns, and a tensor has at most eight modes.
    assert len(results) > 40 and all("the order is 10" in str(e) for e in failed.values())
    assert len(failed) <= 4 * isinstance(estimator, Completer)


def test_a_search_on_two_jobs_finds_the_rank_that_the_classes_need():
    pipeline = make_pipeline(CP(), LogisticRegression(C=100))
    search = GridSearchCV(pipeline, {"cp__rank": [1, 3]}, cv=3, n_jobs=2)
    search.fit(X, FACTORS[0].sum(1) > 0)
    assert search.best_params_ == {"cp__rank": 3} and search.best_score_ > 0.9
    cp = search.best_estimator_[0]
    assert np.std(cp.inverse_transform(cp.transform(X[:5])) - X[:5]) < 0.12


def test_the_regressors_predict_rows_that_they_did_not_see():
    assert cross_val_score(NPLS(), X, FACTORS[0] @ [1, 2, 3], cv=3).min() > 0.95
    rng = np.random.default_rng(0)
    shop, item = rng.integers(0, 20, (2, 600))
    frame = pd.DataFrame({"shop": [f"s{n}" for n in shop], "item": item})
    assert cross_val_score(Completer(), frame, np.sin(shop) + item % 3, cv=3).min() > 0.95
