"""How the columns of an input become terms, as learned from the training data."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._base import Floats, Indices, Mask, Name, Sparse, all_finite, quoted
from fastreg._data.encoding.cells import CellReader
from fastreg._data.encoding.design import Design, assemble
from fastreg._data.encoding.effects import Cells, Dummies, Effect, Factor, Number, Variable, effect_of
from fastreg._data.encoding.linear_predictor import dense_product, effects_product, sparse_product
from fastreg._data.tables.arrays import as_numbers, require_finite_columns, require_matrix_shape
from fastreg._data.tables.columns import made_unique, title
from fastreg._data.tables.sparse import is_sparse, read_sparse
from fastreg._data.tables.table import Header, Table, array_as_table, as_table_to_predict


@dataclass(frozen=True)
class Encoding:
    # The input's columns, apart from y and the like: a tuple of a table's names, or an array's range.
    features: Sequence[Name]
    # Main effects, then interactions. None when every feature is one term as it stands, which keeps a
    # million columns cheap.
    learned: tuple[Effect, ...] | None = None
    missing: str = "error"
    unseen: str = "error"
    absorbed: tuple[Factor, ...] = ()  # the columns whose levels have effects, but no terms
    # The training table's columns that were empty or row numbers, and so are no features. It is not saved.
    ignored: tuple[Name, ...] = field(default=(), compare=False)

    @property
    def n_features_in(self) -> int:
        return len(self.features)

    @property
    def feature_names(self) -> NDArray[np.object_] | None:
        return np.fromiter(self.features, dtype=object) if self._named else None

    @property
    def n_terms(self) -> int:
        return len(self.features) if self.learned is None else sum(effect.width for effect in self.learned)

    @cached_property
    def columns(self) -> list[Any]:
        """The input columns that are predictors."""
        return list(self.features) if self.learned is None else [variable.name for variable in self.variables]

    @cached_property
    def terms(self) -> list[str]:
        return self.terms_titled(partial(title, named=self._named))

    def terms_titled(self, title_of: Callable[[Any], str]) -> list[str]:
        if self.learned is None:
            terms = list(map(title_of, self.features))
        else:
            terms = [term for effect in self.learned for term in effect.terms(title_of)]
        return made_unique(terms, reserved=["Intercept"])

    @cached_property
    def effects(self) -> tuple[Effect, ...]:
        if self.learned is None:
            return tuple(effect_of((Number(name),)) for name in self.features)
        return self.learned

    @cached_property
    def variables(self) -> list[Variable]:
        return [effect.variables[0] for effect in self.effects if len(effect.variables) == 1]

    @cached_property
    def blocks(self) -> dict[str, Indices]:
        """The terms of each main effect and each interaction that has any."""
        blocks = [(effect, terms) for effect, terms in self._terms_by_effect if len(terms)]
        names = (":".join(title(name, self._named) for name in effect.names) for effect, _ in blocks)
        return dict(zip(made_unique(names), (terms for _, terms in blocks), strict=True))

    @property
    def with_absorbed(self) -> Encoding:
        """The encoding that predicts: after the terms, it has one more for each absorbed level."""
        return self._with_absorbed if self.absorbed else self

    @cached_property
    def _with_absorbed(self) -> Encoding:
        levels = (Dummies((replace(factor, baseline=None),)) for factor in self.absorbed)
        return replace(self, learned=(*self.effects, *levels), absorbed=())

    @property
    def level_blocks(self) -> list[Indices]:
        """The terms of each effect that has one for each level of a label column, or each pair of levels."""
        if self.learned is None:
            return []
        return [terms for effect, terms in self._terms_by_effect if isinstance(effect, Dummies)]

    @property
    def is_dummy(self) -> Mask | None:
        """For each term, whether it marks a level or a pair of levels. None if no term does."""
        if self.learned is None:
            return None
        flags = [isinstance(effect, Dummies) and effect.multiplier is None for effect in self.learned]
        return np.repeat(flags, [effect.width for effect in self.learned]) if any(flags) else None

    def term_precisions(self, by_column: Mapping[Name, float]) -> Floats:
        """For each term, the machine epsilon of its coarsest number column, or 0."""
        precisions = np.zeros(self.n_terms)
        for effect, terms in self._terms_by_effect:
            numbers = [variable for variable in effect.variables if isinstance(variable, Number)]
            coarsest = max((by_column.get(number.name, 0.0) for number in numbers), default=0.0)
            if len(effect.variables) > 1:
                precisions[terms] = coarsest
            # Raw powers are nearly dependent, but are made in float64 from one value, however coarse.
            elif numbers and (numbers[0].degree == 1 or numbers[0].recurrence is not None):
                precisions[terms[0]] = coarsest
        return precisions

    def sizes_by_feature(self, coefs: Floats) -> Floats:
        """From coefficients along the last axis, the norm of those of each feature's terms."""
        sizes = np.zeros((*coefs.shape[:-1], self.n_features_in))
        places = {name: place for place, name in enumerate(self.features)}
        for effect, terms in self._terms_by_effect:
            for name in effect.names:
                sizes[..., places[name]] += np.square(coefs[..., terms]).sum(axis=-1)
        return np.sqrt(sizes)

    @property
    def depends_on_rows(self) -> bool:
        """Whether other training rows with the same labels would give other values of the terms."""
        variables = self.variables if self.learned else []
        learned = (own.shares if isinstance(own, Factor) else own.recurrence or own.fill for own in variables)
        return any(own is not None for own in learned)

    def keys(self) -> list[Hashable]:
        """An identity for each term that does not depend on which other terms there are."""
        return [key for effect in self.effects for key in effect.keys()]  # noqa: SIM118

    def terms_of(self, column: Name) -> Indices:
        """The terms that involve a column, interactions included."""
        is_position = isinstance(column, Integral) and not self._named and column in self.features
        if self.learned is None and is_position:
            return np.array([column], dtype=np.intp)
        name = self._predictors.find(column, "among the predictors")
        if self.learned is None:
            return np.array([self._predictors.positions[name]], dtype=np.intp)
        return np.concatenate([terms for effect, terms in self._terms_by_effect if name in effect.names])

    def design(self, X: Any) -> tuple[Design, Indices | None]:
        """The terms of new rows, and the positions of those rows if some had to be left out."""
        source = self.read(X)
        if isinstance(source, Table):
            cells, kept = self.cells(source)
            return assemble(self.effects, cells, source.n_rows if kept is None else len(kept)), kept
        if isinstance(source, np.ndarray):
            require_finite_columns(source, self._term)
            return Design(source), None
        return Design(np.empty((source.shape[0], 0)), source), None

    def predict(
        self, X: Any, coefs: Floats, intercepts: Floats, model_of_row: Indices | None = None
    ) -> Floats:
        """A column for each row of `coefs`, or one value a row from the model that `model_of_row` names."""
        source = self.read(X)
        if isinstance(source, Table):
            result = self._predict_table(source, coefs, model_of_row)
        elif isinstance(source, np.ndarray):
            result = dense_product(source, coefs, model_of_row, self._term)
        else:
            result = sparse_product(source, coefs, model_of_row)
        result += intercepts if model_of_row is None else intercepts[model_of_row]
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoding, (self.features, self.learned, self.missing, self.unseen, self.absorbed, self.ignored)

    @property
    def _named(self) -> bool:
        return not isinstance(self.features, range)

    @cached_property
    def _predictors(self) -> Header:
        return Header(self.columns, self._named)

    @cached_property
    def _terms_by_effect(self) -> list[tuple[Effect, Indices]]:
        ends = np.cumsum([effect.width for effect in self.effects]).tolist()
        by_effect = zip(self.effects, ends, strict=True)
        return [(effect, np.arange(end - effect.width, end)) for effect, end in by_effect]

    @cached_property
    def _partial_crossings(self) -> list[Dummies]:
        return [effect for effect in self.learned or () if isinstance(effect, Dummies) and effect.seen]

    def _term(self, position: int) -> str:
        return self.terms[position]

    def read(self, X: Any) -> Table | NDArray[Any] | Sparse:
        """A matrix if X holds the terms as they stand, else a table."""
        table = as_table_to_predict(X)
        if table is None and is_sparse(X) and self.learned is None:
            matrix = read_sparse(X)
            self._require_width(matrix.shape[1])
            return matrix
        if table is None and self.learned is None and self.missing == "error":
            array = as_numbers(X, "X")
            require_matrix_shape(array.shape)
            self._require_width(array.shape[1])
            return array
        table = table or array_as_table(X)
        block = table.matrix(self.sources(table)) if self.learned is None else None
        return block if block is not None and all_finite(block) else table

    def _require_width(self, width: int) -> None:
        if width != self.n_features_in:
            names = f": {quoted(self.features)}" if self._named else ""
            raise ValueError(
                f"X has {width} features, but fastreg is expecting {self.n_features_in} features as "
                f"input{names}."
            )

    def sources(self, table: Table) -> list[Name]:
        """The table's column for each predictor: by name if both sides have names, else by position."""
        if self._named and table.header.named:
            return [table.header.find(name, "which the model needs") for name in self.columns]
        self._require_width(len(table.header.names))
        by_feature = dict(zip(self.features, table.header.names, strict=True))
        return [by_feature[name] for name in self.columns]

    def cells(self, table: Table) -> tuple[Cells, Indices | None]:
        """The cells of the rows that can be predicted, and those rows' positions unless that is all."""
        variables = dict(zip(self.sources(table), self.variables, strict=True))
        return CellReader(table, self.missing, self.unseen).read(variables, self._partial_crossings)

    def _predict_table(self, table: Table, coefs: Floats, model_of_row: Indices | None) -> Floats:
        cells, kept = self.cells(table)
        if kept is None:
            return effects_product(self.effects, cells, table.n_rows, coefs, model_of_row)
        models = None if model_of_row is None else model_of_row[kept]
        known = effects_product(self.effects, cells, len(kept), coefs, models)
        result = np.full((table.n_rows, *known.shape[1:]), np.nan)
        result[kept] = known
        return result
