"""The public description of how a table becomes terms."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastreg._data.arguments import NO_TARGET
from fastreg._data.dataset import prepare
from fastreg._data.design import Design, Floats, Indices, Sparse
from fastreg._data.encoding import Encoding
from fastreg._data.errors import not_fitted
from fastreg._data.memory import require_memory
from fastreg._data.parameters import Parameterised

_KEEP_SPARSE = 'Keep the dummies sparse with set_output(transform="default").'


class Encoder(Parameterised):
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
        level of its own. "drop" leaves out rows with any missing value and predicts NaN for them.
    unseen : {"error", "average", "nan"}
        Refuse labels that were not in the training data, give them the column's average effect, or
        predict NaN for their rows.
    """

    def __init__(
        self,
        exclude: Sequence[Hashable] = (),
        categorical: Sequence[Hashable] = (),
        degree: int | Mapping[Any, int] = 1,
        basis: str = "orthogonal",
        interactions: Sequence[tuple[Hashable, Hashable]] = (),
        missing: str = "error",
        unseen: str = "error",
    ) -> None:
        self.exclude = exclude
        self.categorical = categorical
        self.degree = degree
        self.basis = basis
        self.interactions = interactions
        self.missing = missing
        self.unseen = unseen

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn levels, means and polynomials. If `y` names columns of X, they are not predictors."""
        is_named = isinstance(y, str) or (isinstance(y, list) and all(isinstance(name, str) for name in y))
        dataset = prepare(X, y if is_named and y else NO_TARGET, encoder=self)
        if dataset.encoding.learned is None:
            # No kernel follows to notice NaN in an array.
            dataset.encoding.design(X)
        self.encoding_ = dataset.encoding
        return self

    def transform(self, X: Any) -> Any:
        """The terms, a row for each row of X: an array, or a CSR array if there are dummies.

        A row that the policies leave out has NaN as its first term.
        """
        design, kept = self._encoding.design(X)
        matrix = _in_term_order(design)
        if kept is not None:
            matrix = _with_left_out_rows(matrix, kept, np.shape(X)[0])
        if getattr(self, "_sklearn_output_config", None) != {"transform": "pandas"}:
            return matrix
        if not isinstance(matrix, np.ndarray):
            require_memory(8 * matrix.shape[0] * matrix.shape[1], "A DataFrame of the terms", _KEEP_SPARSE)
            matrix = matrix.toarray()
        return pd.DataFrame(matrix, X.index if isinstance(X, pd.DataFrame) else None, self.terms_, copy=False)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        return self.fit(X, y).transform(X)

    def set_output(self, *, transform: str | None = None) -> Self:
        """With "pandas", `transform` gives a dense DataFrame; with "default", an array."""
        if transform not in (None, "default", "pandas"):
            raise ValueError(f'transform must be "default" or "pandas", not {transform!r}.')
        if transform is not None:
            # scikit-learn's clone copies an attribute of this name.
            self._sklearn_output_config = {"transform": transform}
        return self

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the terms, as scikit-learn asks for them."""
        return np.array(self.terms_, dtype=object)

    @property
    def terms_(self) -> list[str]:
        return list(self._encoding.terms)

    @property
    def n_features_in_(self) -> int:
        return self._encoding.n_features_in

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        if (names := self._encoding.feature_names) is None:
            raise AttributeError("This Encoder was fitted on an array, which has no column names.")
        return names

    @property
    def _encoding(self) -> Encoding:
        if "encoding_" not in vars(self):
            raise not_fitted(self)
        return self.encoding_

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        inputs = InputTags(sparse=True, allow_nan=self.missing != "error")
        return Tags(None, TargetTags(required=False), TransformerTags(), input_tags=inputs)


def _in_term_order(design: Design) -> "Floats | Sparse":
    if design.sparse is None:
        return design.to_term_order(design.dense).astype(np.float64)
    from scipy.sparse import csr_array, hstack

    matrix: Any = hstack([csr_array(design.dense), design.sparse], format="csr")
    return matrix if design.positions is None else matrix[:, np.argsort(design.positions)].sorted_indices()


def _with_left_out_rows(matrix: "Floats | Sparse", kept: Indices, n_rows: int) -> "Floats | Sparse":
    from scipy.sparse import csr_array, vstack

    marker = np.zeros((1, matrix.shape[1]))
    marker[0, 0] = np.nan
    rows = np.full(n_rows, len(kept))
    rows[kept] = np.arange(len(kept))
    if isinstance(matrix, np.ndarray):
        return np.vstack([matrix, marker])[rows]
    stacked: Any = vstack([matrix, csr_array(marker)], format="csr")
    return stacked[rows]
