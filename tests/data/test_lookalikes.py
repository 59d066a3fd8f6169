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


@pytest.mark.parametrize("first", [NAMES, [0, 1, 0, 2, 1, 0] * 10])
@pytest.mark.parametrize("options", [{}, {"chunksize": 59}])
def test_shifted_columns_are_found_behind_names_or_counts(first, options):
    text = "first,sales,price\n" + "".join(
        f"{value},{row % 7},{row % 5},\n" for row, value in enumerate(first)
    )
    with pytest.raises(ValueError, match="index_col=False"):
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
        runpy.run_path(Path(__file__).parents[2] / "docs" / "quickstart.py", run_name="__main__")
        return capsys.readouterr().out

    table = shop()[["price", "sales"]]
    text = table.to_csv(index=False, lineterminator="\n")
    assert run(text.replace("\n", "\n,\n", 9)) == run(text)
    with pytest.raises(SystemExit, match="totals row"):
        run(text + f"{table['price'].sum()},{table['sales'].sum()}\n")
    with pytest.raises(SystemExit, match=r"data\.csv"):
        run("")
