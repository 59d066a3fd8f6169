"""The quick start and the studies, run as scripts on their own data and on the real files."""

import re
import runpy
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"
STUDIES = DOCS / "studies"


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Run a script as Python would, but in this process, and return what it printed."""

    def run(script, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.syspath_prepend(script.parent)
        monkeypatch.setattr(sys, "argv", [str(script), *map(str, arguments)])
        runpy.run_path(str(script), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.fixture
def study(run, tmp_path):
    """Run a study, and check that it draws just the pictures that its page shows."""

    def study(name, *path):
        printed = run(STUDIES / f"{name}.py", *path, "--pictures", tmp_path / "pictures")
        shown = re.findall(r"\(images/(\w+\.png)\)", (STUDIES / f"{name}.md").read_text(encoding="utf-8"))
        assert {picture.name for picture in (tmp_path / "pictures").iterdir()} == set(shown)
        assert all((STUDIES / "images" / picture).exists() for picture in shown)
        return printed

    return study


def numbers_after(words, printed):
    """The numbers on the rest of the first line that starts with these words."""
    rest = re.search(rf"^ *{re.escape(words)}(.*)", printed, re.MULTILINE)[1]
    return [float(number.replace(",", "")) for number in re.findall(r"(?<!\w)-?\d[\d,]*\.?\d*", rest)]


def test_the_quick_start_finds_its_own_recipe_without_extras(run, monkeypatch):
    for extra in ["matplotlib", "dask"]:
        monkeypatch.setitem(sys.modules, extra, None)
    printed = run(DOCS / "quickstart.py")
    assert numbers_after("Chosen penalty", printed)[0] > 0
    assert float(re.search(r"(\S+)  area", printed)[1]) == pytest.approx(11, abs=0.3)
    assert numbers_after("Test error", printed)[1] == pytest.approx(90, rel=0.1)


def test_the_quick_start_fits_big_mart_as_it_is(run, shared):
    with pytest.warns(UserWarning, match="letter case"):
        printed = run(DOCS / "quickstart.py", shared / "data" / "bigmart_train.csv", "Item_Outlet_Sales")
    assert "Outlet_Type[Grocery Store]" in printed
    assert numbers_after("Test error", printed)[2] > 0.5


def test_the_quick_start_fits_ames_as_it_is(run, shared):
    printed = run(DOCS / "quickstart.py", shared / "data" / "ames_train.csv", "SalePrice")
    assert numbers_after("Test error", printed)[2] > 0.5


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_the_quick_start_explains_a_misspelt_target(run, tmp_path, separator):
    (tmp_path / "data.csv").write_text("floor area,rent\n1,2\n3,4\n".replace(",", separator))
    with pytest.raises(SystemExit, match=r"data\.csv: .* Did you mean 'rent'"):
        run(DOCS / "quickstart.py", "data.csv", "rant")


def test_retail_shows_overfitting_and_aliasing(study):
    printed = study("retail")
    (_, straight_own, straight_others), (_, own, others) = (numbers_after(f"{d} ", printed) for d in [1, 22])
    assert own < straight_own
    assert others > 2 * straight_others
    # Five outlets leave room for 4 of their 14 terms, and each of two item columns loses one.
    assert "12 of 26 terms are aliased" in printed


def test_retail_on_big_mart_agrees_with_r(study, shared, r_reference):
    printed = study("retail", shared / "data" / "bigmart_train.csv")
    for words, key in [("three columns", "three_columns"), ("polynomials", "polynomial")]:
        assert numbers_after(f"R2 with {words}", printed) == [
            round(r_reference[f"bigmart_ols_{key}"]["r2"], 4)
        ]
    for degree, rmse in r_reference["bigmart_rmse_by_degree"].items():
        assert numbers_after(f"{degree} ", printed)[0] == round(rmse, 2)
    assert "12 of 38 terms are aliased" in printed


def test_houses_names_the_sums_and_keeps_the_true_terms(study):
    printed = study("houses")
    assert "GrLivArea is a combination of 1stFlrSF, 2ndFlrSF\n" in printed
    kept = printed.partition("The lasso keeps")[2]
    assert all(term in kept for term in ["OverallQual", "GrLivArea", "Neighborhood[A]", "Neighborhood[C]"])
    assert numbers_after("Lasso ", printed)[1] == pytest.approx(0.13, rel=0.15)


def test_houses_on_ames_names_both_sums(study, shared):
    printed = study("houses", shared / "data" / "ames_train.csv")
    assert "TotalBsmtSF is a combination of BsmtFinSF1, BsmtFinSF2, BsmtUnfSF\n" in printed
    assert "GrLivArea is a combination of 1stFlrSF, 2ndFlrSF, LowQualFinSF\n" in printed
    lasso, ridge = numbers_after("Lasso ", printed), numbers_after("Ridge ", printed)
    assert lasso[0] < ridge[0] / 2


def test_wine_comes_close_to_its_noise(study):
    # Rounding adds a variance of 1/12.
    noise = (0.55**2 + 1 / 12) ** 0.5
    assert numbers_after("RMSE over 100 splits", study("wine"))[0] == pytest.approx(noise, abs=0.02)


def test_wine_on_the_red_wines_agrees_with_scikit_learn(study, shared):
    printed = study("wine", shared / "data" / "winequality-red.csv")
    # scikit-learn's mean and deviation over 100 other splits, give or take three standard errors.
    assert numbers_after("RMSE over 100 splits", printed) == pytest.approx([0.643, 0.021], abs=0.006)


def assert_validation_turns_while_training_falls(printed):
    strongest, best, weakest = (numbers_after(name, printed) for name in ["strongest", "best", "weakest"])
    assert strongest[2] > best[2] > weakest[2]
    assert strongest[3] > best[3] < weakest[3]


def test_the_elastic_net_keeps_the_copies_of_which_the_lasso_picks_one(study):
    printed = study("bias_variance")
    assert_validation_turns_while_training_falls(printed)
    assert "The lasso keeps 1 of the 5" in printed
    assert "The elastic net keeps 5 of the 5" in printed


def test_bias_and_variance_show_on_riboflavin(study, shared):
    printed = study("bias_variance", shared / "data" / "riboflavin.csv.gz")
    assert_validation_turns_while_training_falls(printed)
    assert numbers_after("The elastic net keeps", printed)[0] > numbers_after("The lasso keeps", printed)[0]


def test_a_study_refuses_another_file(run, tmp_path, capsys):
    (tmp_path / "other.csv").write_text("a,b\n1,2\n")
    with pytest.raises(SystemExit):
        run(STUDIES / "houses.py", "other.csv")
    assert "it has no column 'SalePrice'" in capsys.readouterr().err
