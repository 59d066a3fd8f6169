import numpy as np
import pandas as pd
import pytest

from tests.data.helpers import assert_same_dataset, encode, predict, read, shop

CLEAN = shop().to_csv(index=False, lineterminator="\n")
HEADER, BODY = CLEAN.split("\n", 1)


@pytest.mark.parametrize(
    "values",
    [
        ["3,5", "4,25"],
        ["1 200", "900"],
        ["$40", "$5"],
        ["12%", "7%"],
        ["1.5", "?"],
        ["1", "2", "?"],
        ["1", "2", " "],
        ["(3.5)", "2"],
        ["1.234,50 €"],
        ["1.5", "2.5", "#DIV/0!"],
        [str(number) for number in range(30)],
        [f"{number} kg" for number in range(30)],
    ],
)
def test_numbers_that_arrived_as_text_are_refused_unless_declared_labels(values):
    table = shop().assign(price=np.resize(values, 60))
    with pytest.raises(
        ValueError, match=r"'price' holds numbers that arrived as text, such as '.*to_numeric"
    ):
        encode(table)
    for dataset in (encode(table, categorical=["price"]), encode(table.astype({"price": "category"}))):
        assert len(dataset.encoding.terms_of("price")) == len(values)


@pytest.mark.parametrize(
    "values",
    [
        ["20", "60", "3+"],
        ["1", "2"],
        ["18-25", "26-35"],
        ["36 months", "60 months"],
        ["yes", "?"],
        ["May", "June"],
    ],
)
def test_ordinary_labels_raise_no_alarm(values):
    assert len(encode(shop().assign(price=np.resize(values, 60))).encoding.terms_of("price")) == len(values)


def test_text_in_a_number_column_is_refused_at_prediction():
    with pytest.raises(ValueError, match=r"'price' holds numbers that arrived as text, such as '3,5'"):
        predict(encode(shop()).encoding, shop().assign(price="3,5"))


DAYS = pd.Series(pd.date_range("2024-01-01", periods=60))
FORMATS = [
    "%Y-%m-%d",
    "%d/%m/%Y",
    "%d.%m.%y",
    "%b %d, %Y",
    "%d-%b-%y",
    "%Y-%m-%dT%H:%M:%SZ",
    "%m/%d/%Y %I:%M %p",
]


@pytest.mark.parametrize(
    "days",
    [
        DAYS,
        DAYS.dt.tz_localize("UTC"),
        DAYS.dt.date,
        DAYS - DAYS[0],
        DAYS.dt.to_period("D"),
        *map(DAYS.dt.strftime, FORMATS),
    ],
)
def test_dates_are_refused_unless_excluded(days):
    with pytest.raises(ValueError, match=r"'day' holds dates.*exclude"):
        encode(shop().assign(day=days))
    assert_same_dataset(encode(shop().assign(day=days), exclude=["day"]), encode(shop()))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (shop().assign(price=[1.5, "a"] * 30), "'price' holds mixed objects"),
        (shop().assign(price=[[1]] * 60), "'price' holds unsupported objects"),
        (shop().assign(price=1j), "Complex data not supported: column 'price'"),
        (shop().rename(columns={"units": "price"}), "duplicate column names: 'price'"),
        (shop().assign(sales="high"), "'sales' holds text"),
        (shop()[["sales"]], "no column is left"),
    ],
)
def test_unusable_columns_are_named(table, message):
    with pytest.raises(ValueError, match=message):
        encode(table)


def test_near_duplicate_labels_give_one_warning_at_the_callers_line():
    table = shop().assign(store=["a", "A ", "b"] * 20, size=["x y", "x\u00a0y"] * 30)
    with pytest.warns(UserWarning, match="'store', 'A ' / 'a'; in column 'size'") as caught:
        encode(table)
    assert [warning.filename.endswith("helpers.py") for warning in caught] == [True]


def test_an_identifier_gives_one_warning():
    with pytest.warns(UserWarning, match="'code', a likely identifier") as caught:
        encode(shop().assign(code=[f"id{row}" for row in range(60)]))
    assert len(caught) == 1


@pytest.mark.parametrize(
    "text",
    [
        shop().to_csv(),
        shop().set_axis(np.arange(60)[::-1] * 3).to_csv(),
        "\ufeff" + CLEAN,
        HEADER.replace(",", " , ") + "\n" + BODY,
        CLEAN.replace("\n", ",,\n") + ",,,,,,,\n",
    ],
    ids=["index", "shuffled index", "byte-order mark", "padded names", "empty margins"],
)
def test_harmless_ways_of_saving_give_the_clean_result(text):
    assert_same_dataset(encode(read(text)), encode(read(CLEAN)))
    np.testing.assert_allclose(
        predict(encode(read(text)).encoding, shop()), predict(encode(shop()).encoding, shop())
    )


def with_totals(table, **labels):
    totals = {**table.select_dtypes("number").sum(), **labels}
    return pd.concat([table, pd.DataFrame([totals])]).to_csv(index=False)


SAVED_BADLY = {
    "sep=';'": shop().to_csv(index=False, sep=";", decimal=",").replace(",", "."),
    r"sep='\\t'": shop().to_csv(index=False, sep="\t"),
    "decimal": shop().to_csv(index=False, decimal=","),
    "header line is repeated": CLEAN + CLEAN,
    "skiprows": "Report,,,,,\n" + CLEAN,
    "skipinitialspace": CLEAN.replace(",", ", "),
    "index_col=0": shop().set_axis([f"row {row}" for row in range(60)]).to_csv(),
    "index_col=False": "id,price,sales\n" + "".join(f"{row},{row % 7},{row % 5},\n" for row in range(1, 30)),
    "'sales'.*totals row": with_totals(shop().drop(columns="promo"), store="Total"),
    "sum of the rows above.*'price'": with_totals(shop()[["price", "sales"]]),
    "sum of the rows above.*'units'": with_totals(shop().drop(columns="promo")),
}


@pytest.mark.parametrize("cause", SAVED_BADLY)
def test_harmful_ways_of_saving_name_their_cause(cause):
    with pytest.raises(ValueError, match=cause):
        encode(read(SAVED_BADLY[cause]))


def test_a_target_left_among_the_predictors_is_refused():
    table = shop()
    with pytest.raises(ValueError, match="y is also column 'sales' of X"):
        encode(table, table["sales"])
    assert_same_dataset(encode(table, table["sales"], exclude=["sales"]), encode(table))


def test_one_note_among_a_few_distinct_numbers_does_not_make_them_labels():
    with pytest.raises(ValueError, match="numbers that arrived as text, such as 'see note'"):
        encode(shop().assign(price=["see note", "1.5", *["1.5", "2.5"] * 29]))
