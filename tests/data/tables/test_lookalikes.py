"""Tables that are sound but resemble misread ones, and the reverse."""

import io
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest

import fastreg as fr
from tests.data.helpers import assert_same_dataset, encode, read, shop

NAMES = [f"row {row}" for row in range(60)]


def test_a_lone_row_is_no_sign_of_shifted_columns():
    assert encode(shop()[["price", "sales"]].assign(note=np.nan)[5:6]).encoding.terms == ["price"]


def test_a_column_that_is_blank_in_one_chunk_is_no_sign_of_shifted_columns():
    table = shop().assign(note=["a", "b"] * 15 + [None] * 30).set_axis(NAMES)
    chunks = [table[:30], table[30:].astype({"note": float})]
    pd.testing.assert_series_equal(
        fr.Ridge().fit(chunks, "sales").coefficients, fr.Ridge().fit(table, "sales").coefficients
    )


@pytest.mark.parametrize("first", [NAMES, [0, 1, 0, 2, 1, 0] * 10, range(1, 61)])
@pytest.mark.parametrize("options", [{}, {"chunksize": 59}])
def test_shifted_columns_are_found_behind_names_or_counts(first, options):
    text = "first,sales,price\n" + "".join(
        f"{value},{row % 7},{row % 5},\n" for row, value in enumerate(first)
    )
    with pytest.warns(UserWarning, match="index_col=False"):
        fr.Ridge().fit(read(text, **options), "sales")


def test_a_named_or_joined_index_is_no_sign_of_shifted_columns():
    table = shop().assign(note=np.nan)
    for index in pd.Index(NAMES, name="row"), np.arange(60) % 6:
        assert_same_dataset(encode(table.set_axis(index)), encode(shop()))


@pytest.mark.parametrize("names", [["a.1", "a", "b"], ["a", "a.0", "a.1"]])
def test_names_that_no_reader_would_give_a_duplicate_are_accepted(names):
    table = shop()[["price", "units", "promo", "sales"]].set_axis([*names, "sales"], axis=1)
    assert encode(table).encoding.terms == names


def test_an_index_that_was_saved_twice_is_left_out():
    assert_same_dataset(encode(read(read(shop().to_csv()).to_csv())), encode(shop()))


@pytest.mark.parametrize("table", [shop().sort_values("sales"), shop().set_axis(NAMES)])
def test_a_pandas_index_stored_by_arrow_is_not_a_predictor(table):
    assert "__index_level_0__" in pa.table(table).column_names
    assert_same_dataset(encode(pa.table(table)), encode(table))


@pytest.mark.parametrize("convert", [pl.from_arrow, lambda arrow: arrow.to_pandas(ignore_metadata=True)])
def test_a_stored_index_is_known_by_its_name_once_the_metadata_is_lost(convert):
    table = convert(pa.table(shop().set_axis(NAMES)))
    assert "__index_level_0__" in table.columns
    assert_same_dataset(encode(table), encode(shop()))


@pytest.mark.parametrize("cells", [["True ", "False "], ["True ", "True", "False"], [" true", " false", " "]])
def test_booleans_with_spaces_on_either_side_are_refused(cells):
    with pytest.raises(ValueError, match="spaces around its booleans"):
        encode(shop().assign(promo=cells * (60 // len(cells))))


def test_a_row_of_blank_text_is_empty():
    text = shop().to_csv(index=False) + ",,,,,\n"
    arrow = pyarrow.csv.read_csv(io.BytesIO(text.encode()))
    for table in arrow, pl.from_arrow(arrow), read(text).fillna({"store": " "}):
        assert_same_dataset(encode(table), encode(shop()))


def test_128_bit_integers_are_numbers():
    for table in shop(), shop()[["units", "sales"]]:
        assert_same_dataset(encode(pl.from_pandas(table).cast({"units": pl.Int128})), encode(table))


@pytest.mark.parametrize("form", ["CAD {}.50", "Rs. {}", "{},50 kr"])
def test_prices_in_other_currencies_are_not_labels(form):
    with pytest.raises(ValueError, match="numbers that arrived as text"):
        encode(shop().assign(price=[form.format(row % 10) for row in range(60)]))


@pytest.mark.parametrize("spelling", ["A.", "\uff21", "\x1b[31mA\x1b[0m"])
def test_a_label_typed_another_way_gives_a_warning(spelling):
    with pytest.warns(UserWarning, match="differ only in"):
        encode(shop().assign(store=["A", "B", spelling] * 20))


def test_labels_that_look_like_dates_are_told_the_way_out():
    table = shop().assign(store=["3.10.12", "2.7.18"] * 30)
    with pytest.raises(ValueError, match=r"categorical=\['store'\]"):
        encode(table)
    assert "store[2.7.18]" in encode(table, categorical=["store"]).encoding.terms


@pytest.mark.parametrize("row", [shop().iloc[0], shop().iloc[0].to_dict(), shop()[:1].to_dict("records")])
def test_a_row_that_is_not_a_table_is_told_how_to_become_one(row):
    with pytest.raises((TypeError, ValueError), match=r"pd\.DataFrame\(\[X\]\)"):
        fr.Ridge().fit(shop(), "sales").predict(row)


def test_an_empty_target_is_called_empty():
    with pytest.raises(ValueError, match=r"'sales'.*in every row"):
        encode(shop().assign(sales=np.nan))


def test_the_quick_start_judges_a_file_before_it_shuffles_the_rows(tmp_path, monkeypatch, capsys):
    def run(text):
        (tmp_path / "data.csv").write_text(text)
        monkeypatch.setattr(sys, "argv", ["quickstart.py", str(tmp_path / "data.csv"), "sales"])
        runpy.run_path(Path(__file__).parents[3] / "docs" / "quickstart.py", run_name="__main__")
        return capsys.readouterr().out

    table = shop()[["price", "sales"]]
    text = table.to_csv(index=False, lineterminator="\n")
    assert run(text.replace("\n", "\n,\n", 9)) == run(text)
    with pytest.raises(SystemExit, match="totals row"):
        run(text + f"{table['price'].sum()},{table['sales'].sum()}\n")
    with pytest.raises(SystemExit, match=r"data\.csv"):
        run("")


def test_a_name_that_ends_in_a_dot_and_a_digit_is_no_duplicate():
    table = shop().rename(columns={"price": "CD4", "units": "CD4.1"})
    assert {"CD4", "CD4.1"} <= set(encode(table).encoding.terms)


@pytest.mark.parametrize(
    "labels",
    [
        ["Total", *"AB" * 29, "A"],
        [*"AB" * 29, "A", "Total"],
        ["m.2", "2.5"] * 30,
        ["m.2", *["2.5"] * 19] * 3,
        ["m.2", "2.5", "3.5"] * 20,
    ],
)
def test_real_labels_may_look_like_a_total_or_a_number(labels):
    assert len(encode(shop().assign(store=labels)).encoding.terms_of("store")) == len(set(labels))


@pytest.mark.parametrize(
    "form", ["${}K", "{} sq ft", "{} sq. ft.", "USD {}M", "{} m2", "{}.5 km/h", "~{} €/m²", "{}+", "{} °C"]
)
def test_amounts_with_units_are_refused_in_every_column_at_once(form):
    amounts = np.arange(300) % 100
    table = shop(300).assign(
        price=list(map(form.format, amounts)), units=[f"{amount},5" for amount in amounts]
    )
    for fit in (
        lambda: fr.Ridge().fit(table, "sales"),
        lambda: fr.Ridge().fit([table[:150], table[150:]], "sales"),
        lambda: fr.fit_groups(fr.Ridge(), table, "sales", "store"),
    ):
        with pytest.raises(
            ValueError, match=r"'price' holds numbers.*'units' holds numbers.*\['price', 'units'\]"
        ):
            fit()


@pytest.mark.parametrize("form", ["Store {}", "S{}", "#{}", "{}-A", "{0}-{0}", "{}_north"])
def test_many_numbered_labels_are_not_amounts(form):
    table = shop(300).assign(store=[form.format(row % 100) for row in range(300)])
    assert len(encode(table).encoding.terms_of("store")) == 100


def test_intermittent_sales_are_no_totals_rows():
    rng = np.random.default_rng(0)
    units = rng.poisson(3, 60_000) * (rng.random(60_000) < 0.25)
    table = pd.DataFrame({"item": np.arange(60_000) // 12, "units": units, "sales": 2.99 * units})
    assert len(fr.fit_groups(fr.Ridge(), table, "sales", "item")) == 5000
    by_item = units.reshape(-1, 12)
    lookalikes = np.flatnonzero((by_item.sum(axis=1) == 2 * by_item[:, -1]) & (by_item[:, -1] > 1))
    assert len(lookalikes) > 10
    for item in lookalikes:
        assert encode(table[table["item"] == item].drop(columns="item")).n_rows == 12


def test_a_doubling_series_is_no_totals_row():
    assert (
        encode(pd.DataFrame({"dose": 2.0 ** np.arange(30), "sales": 3 * 2.0 ** np.arange(30)})).n_rows == 30
    )


def test_a_totals_row_is_found_once_on_the_whole_table_unless_it_is_left_out():
    table = shop()[["price", "store", "sales"]]
    table.loc[60] = [table["price"].sum(), "Total", table["sales"].sum()]
    with pytest.raises(ValueError, match="totals row"):
        fr.fit_groups(fr.Ridge(), table, "sales", "store")
    with pytest.raises(ValueError, match="totals row"):
        encode(table.drop(columns="price"))
    assert_same_dataset(encode(table, sample_weight=np.arange(61) < 60), encode(table[:60]))


@pytest.mark.parametrize("rows", [slice(20, 50), slice(3, None, 40), [50, 7, 33], [5, 5, 9]], ids=str)
def test_an_empty_last_column_in_a_filtered_table_is_no_sign_of_shifted_columns(rows):
    table = shop().iloc[rows]
    assert_same_dataset(encode(table.assign(note=np.nan)), encode(table))


def test_row_numbers_that_start_again_are_left_out():
    table = pd.concat([shop(2), shop(1, seed=1)])
    assert_same_dataset(encode(read(table.to_csv())), encode(read(table.to_csv(index=False))))


@pytest.mark.parametrize("y", ["churn", pd.Series(["yes", "no"] * 30, dtype="category")])
def test_a_yes_or_no_target_is_told_to_become_numbers(y):
    table = shop().assign(churn=["yes", "no"] * 30) if isinstance(y, str) else shop()
    with pytest.raises(ValueError, match=r"holds text, such as '(yes|no)'.*Map it to numbers\.$"):
        encode(table, y)
