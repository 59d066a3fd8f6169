import pickle
from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from fastreg._data.column_stats import ColumnStats
from fastreg._data.encoder import Encoder
from fastreg._data.encoding.options import Coding
from fastreg._data.streams.chunks import chunk_stats, needs_two_passes, read_chunk
from fastreg._data.streams.sources import Chunk
from tests.data.helpers import dense, encode, read, shop


def encode_chunks(chunks, y="sales", drop_first=False, sample_weight=None, **options):
    """The encoding, and the chunks' terms stacked by key."""
    encoder, stats = Encoder(**options), None
    chunks = [Chunk(chunk, {"y": y, "sample_weight": sample_weight}) for chunk in chunks]
    if needs_two_passes(encoder):
        stats = reduce(ColumnStats.merge, [chunk_stats(chunk, encoder)[0] for chunk in chunks])
    prepared = [read_chunk(chunk, encoder, stats) for chunk in chunks]
    merged = reduce(ColumnStats.merge, [pickle.loads(pickle.dumps(own)) for _, own, _ in reversed(prepared)])
    keys = merged.keys_of(encoding := merged.encoding(Coding(drop_first)))
    blocks = []
    for dataset, _, own_keys in prepared:
        columns = dict(zip(own_keys, dense(dataset.design).T, strict=True))
        blocks.append(np.column_stack([columns.get(key, np.zeros(dataset.n_rows)) for key in keys]))
    return encoding, np.vstack(blocks)


@given(
    size=st.sampled_from([2, 7, 25]),
    missing=st.sampled_from(["error", "impute", "drop"]),
    basis=st.sampled_from(["orthogonal", "raw"]),
    degree=st.integers(1, 6),
    drop_first=st.booleans(),
    sample_weight=st.sampled_from([None, "units"]),
)
def test_chunks_of_a_file_give_the_in_memory_terms(size, missing, **options):
    table = shop(40).sort_values("store", ascending=False, ignore_index=True)
    table.loc[:7, "size"] = None
    table.loc[12:14, "units"] = 0
    if missing != "error":
        table.loc[20:28, "price"] = np.nan
    text = table.reindex(range(43)).to_csv(index=False)
    options["degree"] = {"price": options["degree"]}
    options |= {
        "missing": missing,
        "unseen": "average",
        "interactions": [("size", "store"), ("price", "size")],
    }
    expected = encode(read(text), **options)
    encoding, terms = encode_chunks([read(text)[:0], *read(text, chunksize=size)], **options)
    assert encoding.terms == expected.encoding.terms
    rows = read(text).dropna(how="all").query("units > 0" if options["sample_weight"] else "units >= 0")
    for actual in (terms, dense(encoding.design(rows)[0])):
        np.testing.assert_allclose(actual, dense(expected.design), rtol=1e-9, atol=1e-9)


def test_a_high_degree_basis_merges_exactly_from_small_statistics():
    table = shop(4000).sort_values("price")
    chunks = [table[start : start + 500] for start in range(0, 4000, 500)]
    _, terms = encode_chunks(chunks, degree={"price": 25})
    np.testing.assert_allclose(terms, dense(encode(table, degree={"price": 25}).design), atol=1e-10)
    assert len(pickle.dumps(chunk_stats(Chunk(table, {"y": "sales"}), Encoder(degree=25))[0])) < 4000


def test_a_column_that_is_empty_in_every_chunk_is_left_out():
    chunks = [shop().assign(notes=np.nan)] * 2
    assert encode_chunks(chunks)[0] == encode(shop()).encoding
    with pytest.raises(ValueError, match=r"No chunk has a value in 'notes'.*exclude"):
        encode_chunks(chunks, missing="drop")


def test_integer_labels_are_the_same_in_a_chunk_with_gaps():
    chunks = [shop().assign(store=[1, 2] * 30), shop().assign(store=[2, None] * 30)]
    assert encode_chunks(chunks, categorical=["store"])[0].terms[1:4] == [
        "store[1]",
        "store[2]",
        "store[<NA>]",
    ]


@pytest.mark.parametrize(
    ("other", "options", "message"),
    [
        (shop().assign(store=20), {}, "'store' holds .* in one chunk and .* in another"),
        (shop().assign(store=20), {"categorical": ["store"]}, "'store' holds .* in one chunk"),
        (shop().assign(price="?"), {}, "'price' holds .* in one chunk"),
        (shop().assign(price=np.nan), {}, r"missing numbers.*'price' \(60 rows\)"),
        (shop().drop(columns="units"), {}, "some lack 'units'"),
    ],
)
def test_drift_between_chunks_is_a_clear_error(other, options, message):
    with pytest.raises(ValueError, match=message):
        encode_chunks([shop(), other], **options)


def test_warnings_come_once_for_the_whole_source():
    with pytest.warns(UserWarning, match="'A' / 'a'") as caught:
        encode_chunks([shop().assign(store=["a", "A"] * 30)] * 3)
    assert len(caught) == 1


def test_options_that_need_two_passes_say_so():
    with pytest.raises(ValueError, match="two passes"):
        read_chunk(Chunk(shop(), {"y": "sales"}), Encoder(missing="impute"))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_matrix_chunks_must_have_one_width(form):
    empty, full, wide = (
        read_chunk(Chunk(form(np.eye(*shape)), {"y": np.ones(shape[0])}), None)[1]
        for shape in [(0, 2), (3, 2), (3, 3)]
    )
    keys = full.keys_of(encoding := empty.merge(full).encoding())
    assert (encoding.terms, list(keys)) == (["x0", "x1"], [0, 1])
    with pytest.raises(ValueError, match="X has 3 features"):
        full.merge(wide)
    with pytest.raises(ValueError, match="no rows"):
        empty.encoding()
