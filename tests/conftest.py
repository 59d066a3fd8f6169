import json
import os
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets and R's results, which are not part of the project."""
    if "FASTREG_SHARED" not in os.environ:
        pytest.skip("FASTREG_SHARED is not set")
    return Path(os.environ["FASTREG_SHARED"])


@pytest.fixture(scope="session")
def r_reference(shared):
    return json.loads((shared / "reference" / "r_reference.json").read_text())


@pytest.fixture(scope="session")
def r_models(shared):
    return json.loads((shared / "reference" / "r_models.json").read_text())


@pytest.fixture
def wages(shared):
    return pd.read_csv(shared / "data" / "wagepan.csv")


@pytest.fixture
def bigmart(shared):
    return pd.read_csv(shared / "data" / "bigmart_train.csv")


@pytest.fixture
def bigmart_complete(bigmart):
    return bigmart.dropna().drop(columns="Item_Identifier")


@pytest.fixture
def wine(shared):
    return pd.read_csv(shared / "data" / "winequality-red.csv", sep=";")


@pytest.fixture
def ames(shared):
    return pd.read_csv(shared / "data" / "ames_train.csv")
