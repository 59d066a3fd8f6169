"""The public description of how a table becomes terms."""

import sys
from abc import abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy import narwhals as nw
lazy from scipy.sparse import csr_array, hstack, vstack

from fastreg._base import Floats, Indices, Parameterised, Sparse, not_fitted, quoted, require_memory
from fastreg._base.types import InMemoryData, RowValues
from fastreg._data.arguments import read_arguments
from fastreg._data.encoding.design import Design, to_term_order
from fastreg._data.encoding.terms import Encoding
from fastreg._data.frame import refuse_leaked_target
from fastreg._data.reading import read_dataset
from fastreg._data.tables.columns import title
from fastreg._data.tables.table import Table, as_table, in_memory

_KEEP_SPARSE = 'Keep the dummies sparse with set_output(transform="default").'


class HasEncoding(Parameterised):
    """What an encoder and an estimator both say about the columns that they were fitted on."""

    @property
    @abstractmethod
    def _encoding(self) -> Encoding: ...

    @property
    def terms_(self) -> list[str]:
        """list of str: The names of the terms, in order."""
        return list(self._encoding.terms)

    @property
    def n_features_in_(self) -> int:
        """int: The number of columns in X, without those that y and the like name."""
        return self._encoding.n_features_in

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """ndarray: The names of the columns that `n_features_in_` counts, if X was a table."""
        if (names := self._encoding.feature_names) is None:
            raise AttributeError(f"This {type(self).__name__} was fitted on an array, which has no names.")
        return names


class Encoder(HasEncoding):
    """How a table becomes terms. Pass it to an estimator, or use it alone as a transformer.

    Text and category columns become dummies, and booleans one 0/1 term. An array's columns are named
    by position.

    Parameters
    ----------
    exclude : list of column names
        Columns to leave out.
    categorical : list of column names
        Columns to treat as labels, whatever their dtype.
    degree : int, or dict of int by column name
        The degree of the polynomial in each number column.
    basis : {"orthogonal", "raw"}
        Orthogonal polynomials as R's ``poly()`` makes them, or plain powers.
    interactions : list of pairs of column names
        Pairs of columns, of any kinds, whose products are terms too.
    missing : {"error", "impute", "drop"}
        Refuse missing numbers, or fill them with the training mean; under both, a missing label is a
        level of its own. "drop" leaves out rows with any missing value, as ``dropna()`` would, and
        predicts NaN for those with a missing predictor.
    unseen : {"error", "average", "nan"}
        Refuse labels that were not in the training data, give them the column's average effect, or
        predict NaN for their rows. Least squares treats a new pair of interacting labels likewise.

    Attributes
    ----------
    terms_ : list of str
        The names of the terms, in the order of the columns that `transform` gives.
    n_features_in_, feature_names_in_ : int, ndarray
        The number of columns in X, and their names if it was a table.

    Examples
    --------
    >>> import pandas as pd
    >>> import fastreg as fr
    >>> table = pd.DataFrame({"price": [1, 2, 3, 4, 5, 6], "store": list("ababab")})
    >>> table["sales"] = [19.2, 20.9, 14.8, 17.1, 11.0, 13.0]
    >>> fr.Encoder(degree={"price": 2}, basis="raw").fit(table, "sales").terms_
    ['price', 'price^2', 'store[a]', 'store[b]']
    """

    exclude: Sequence[Hashable] = ()
    categorical: Sequence[Hashable] = ()
    degree: int | Mapping[Any, int] = 1
    basis: Literal["orthogonal", "raw"] = "orthogonal"
    interactions: Sequence[tuple[Hashable, Hashable]] = ()
    missing: Literal["error", "impute", "drop"] = "error"
    unseen: Literal["error", "average", "nan"] = "error"

    def fit(self, X: InMemoryData, y: RowValues = None) -> Self:
        """Learn levels, means and polynomials.

        Parameters
        ----------
        X : array, sparse matrix or table
        y : array-like, column name or list of column names, optional
            Columns of X that it names are not predictors.

        Returns
        -------
        self
        """
        table = as_table(X := in_memory(X))
        dataset = read_dataset(X, {"y": y} if _names_columns(table, y) else {}, self)
        # The estimator after this step gets bare numbers, and could not tell.
        if table is not None and isinstance(y, pd.Series) and y.dtype.kind in "biuf":
            given = read_arguments(None, table.n_rows, {"y": y})
            refuse_leaked_target(table, given, dataset.encoding.columns)
        if dataset.encoding.learned is None:
            # No kernel follows to notice NaN in an array.
            dataset.encoding.design(X)
        self.encoding_ = dataset.encoding
        return self

    def transform(self, X: InMemoryData) -> Any:
        """Make the terms.

        Parameters
        ----------
        X : array, sparse matrix or table
            Tables are matched by column name, and may have other columns too.

        Returns
        -------
        ndarray, or a CSR array if there are dummies, of shape (n_rows, n_terms)
            A row that `missing` or `unseen` leaves out has NaN as its first term.
        """
        design, kept = self._encoding.design(X := in_memory(X))
        matrix = _in_term_order(design)
        if kept is not None:
            matrix = _with_left_out_rows(matrix, kept, np.shape(X)[0])
        if (output := self._output) == "default":
            return matrix if isinstance(matrix, np.ndarray) else _with_narrow_indices(matrix)
        if not isinstance(matrix, np.ndarray):
            require_memory(8 * matrix.shape[0] * matrix.shape[1], "A DataFrame of the terms", _KEEP_SPARSE)
            matrix = matrix.toarray()
        if output == "polars":
            return nw.from_numpy(matrix, self.terms_, backend="polars").to_native()
        return pd.DataFrame(matrix, X.index if isinstance(X, pd.DataFrame) else None, self.terms_, copy=False)

    def fit_transform(self, X: InMemoryData, y: RowValues = None) -> Any:
        """`fit`, and then `transform` of the same rows."""
        return self.fit(X := in_memory(X), y).transform(X)

    def set_output(self, *, transform: str | None = None) -> Self:
        """With "pandas" or "polars", `transform` gives a dense DataFrame; with "default", an array."""
        if transform not in (None, "default", "pandas", "polars"):
            raise ValueError(f'transform must be "default", "pandas" or "polars", not {transform!r}.')
        if transform is not None:
            # scikit-learn's clone copies an attribute of this name.
            self._sklearn_output_config = {"transform": transform}
        return self

    def get_feature_names_out(self, input_features: Iterable[Hashable] | None = None) -> NDArray[np.object_]:
        """The names of the terms. `input_features` name an array's columns, and must equal a table's."""
        encoding = self._encoding
        if input_features is None:
            return np.array(encoding.terms, dtype=object)
        names = [name for name in input_features if name not in encoding.ignored]
        if encoding.feature_names is not None and names != list(encoding.features):
            raise ValueError(
                f"input_features is not equal to feature_names_in_: {quoted(encoding.features)}."
            )
        if len(names) != encoding.n_features_in:
            raise ValueError(
                f"input_features should have length equal to number of features ({encoding.n_features_in}), "
                f"got {len(names)}."
            )
        titles = dict(zip(encoding.features, map(title, names), strict=True))
        return np.array(encoding.terms_titled(titles.__getitem__), dtype=object)

    @property
    def _output(self) -> str:
        """What `set_output` asked for, or else scikit-learn's global setting."""
        if own := getattr(self, "_sklearn_output_config", {}).get("transform"):
            return own
        sklearn = sys.modules.get("sklearn")
        return "default" if sklearn is None else sklearn.get_config()["transform_output"]

    @property
    def _encoding(self) -> Encoding:
        if "encoding_" not in vars(self):
            raise not_fitted(self)
        return self.encoding_

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        inputs = InputTags(sparse=True, allow_nan=self.missing != "error")
        return Tags(None, TargetTags(required=False), TransformerTags(), input_tags=inputs)


def _names_columns(table: Table | None, y: Any) -> bool:
    """A list with an entry for each row holds class names, unless they are distinct names of columns."""
    if not isinstance(y, list):
        return isinstance(y, str)
    if table is None or not y or not all(isinstance(name, str) for name in y):
        return False
    return len(y) != table.n_rows or len(table.header.positions.keys() & y) == len(y)


def _with_narrow_indices(matrix: Sparse) -> Sparse:
    """scikit-learn's trees and support vector machines refuse indices of 64 bits."""
    if max(matrix.nnz, *matrix.shape) < 2**31:
        matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return matrix


def _in_term_order(design: Design) -> Floats | Sparse:
    if design.sparse is None:
        return to_term_order(design.dense, design.positions).astype(np.float64)
    matrix: Any = hstack([csr_array(design.dense), design.sparse], format="csr")
    return matrix if design.positions is None else to_term_order(matrix, design.positions).sorted_indices()


def _with_left_out_rows(matrix: Floats | Sparse, kept: Indices, n_rows: int) -> Floats | Sparse:
    marker = np.zeros((1, matrix.shape[1]))
    marker[0, 0] = np.nan
    rows = np.full(n_rows, len(kept))
    rows[kept] = np.arange(len(kept))
    if isinstance(matrix, np.ndarray):
        return np.vstack([matrix, marker])[rows]
    stacked: Any = vstack([matrix, csr_array(marker)], format="csr")
    return stacked[rows]
