"""One fitted model for each group of a table's rows."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from fastreg._base import Floats, Indices, counted, quoted, require_memory
from fastreg._base.types import FilePath, Shaped
from fastreg._data.encoding.effects import UNSEEN
from fastreg._data.groups import Keys, ReadOnce, TablePart, lacks_key
from fastreg._data.splits import Partition
from fastreg._data.tables.table import Table, as_table
from fastreg._estimators.base import Estimator
from fastreg._results.records import Cohort, Fitted, TrainingInfo, all_terms
from fastreg._results.saved_fit import SavedGroups, write_model

_NO_COHORT = -1


class GroupedModels(Mapping[Any, Any]):
    """What `fit_groups` returns: a read-only mapping from each fitted group's key to its estimator.

    Attributes
    ----------
    coefficients : DataFrame
        Fitted groups by terms, Intercept first.
    failures : dict
        For each group that could not be fitted, the reason.

    Examples
    --------
    >>> import pandas as pd
    >>> import fastreg as fr
    >>> table = pd.DataFrame({"price": [1, 2, 3, 4, 5, 6], "store": list("ababab")})
    >>> table["sales"] = [19.2, 20.9, 14.8, 17.1, 11.0, 13.0]
    >>> models = fr.fit_groups(fr.LinearRegression(), table, "sales", by="store")
    >>> list(models), models["a"]
    (['a', 'b'], LinearRegression())
    """

    # Mapping's equality would build every group's estimator, and estimators compare by identity.
    __eq__, __hash__ = object.__eq__, object.__hash__

    def __init__(
        self, template: Estimator, keys: Keys, cohorts: list[Cohort], failures: dict[int, str]
    ) -> None:
        self._template, self._keys, self._cohorts, self._failures = template, keys, cohorts, failures
        # UNSEEN is -1, so a spare place at the end gives it no cohort.
        self._cohort_of, self._member_of = np.full((2, len(keys.labels) + 1), _NO_COHORT)
        for number, cohort in enumerate(cohorts):
            self._cohort_of[cohort.groups], self._member_of[cohort.groups] = number, range(len(cohort.groups))
        self._fitted_groups = np.flatnonzero(self._cohort_of != _NO_COHORT)

    @property
    def failures(self) -> dict[Any, str]:
        """For each group that could not be fitted, the reason."""
        return {self._keys[group]: reason for group, reason in sorted(self._failures.items())}

    @property
    def coefficients(self) -> pd.DataFrame:
        """Fitted groups by terms, Intercept first. NaN for a term that a group's model does not have.

        With several targets there is a row for each group and target.
        """
        terms, targets = pd.Index(["Intercept", *all_terms(self._cohorts)], name="term"), self._info.targets
        shape = (len(self), len(targets), len(terms))
        require_memory(8.0 * np.prod(shape), "The coefficients of all groups", "Look at one group at a time.")
        values, places = np.full(shape, np.nan), {term: place for place, term in enumerate(terms)}
        for cohort in self._cohorts:
            rows = self._fitted_groups.searchsorted(cohort.groups)
            columns = [places[term] for term in ["Intercept", *cohort.encoding.terms]]
            own = np.concatenate([cohort.intercepts[..., None], cohort.coefs], axis=2)
            values[np.ix_(rows, np.arange(len(targets)), np.array(columns))] = own
        index = self._keys.index(self._fitted_groups.repeat(len(targets)))
        frame = pd.DataFrame(values.reshape(-1, len(terms)), index, terms)
        if self._info.single_target:
            return frame
        return frame.set_index(pd.Index(targets * len(self), name="target", tupleize_cols=False), append=True)

    def predict(self, table: Shaped) -> Floats:
        """Predict each row with its group's model.

        Parameters
        ----------
        table : pandas, polars or Arrow table
            The predictors and the `by` columns. A key that was not in the training data is an error,
            unless the Encoder's `unseen` is "nan" or "average".

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_targets)
            NaN in the rows of new keys, and of groups that failed.
        """
        keyed = ReadOnce(require_table(table))
        groups = self._keys.of_rows(keyed)
        self._require_known(keyed, groups == UNSEEN)
        # As in fitting, a row that has nothing but its key counts as empty.
        whole = ReadOnce(keyed, hidden=self._keys.names)
        result = np.full((whole.n_rows, len(self._info.targets)), np.nan)
        runs = Partition.from_codes(self._cohort_of[groups] - _NO_COHORT)
        for start, stop in pairwise(runs.edges.astype(np.intp).tolist()):
            rows = runs.rows[start:stop]
            if (number := self._cohort_of[groups[rows[0]]]) != _NO_COHORT:
                part = whole if len(rows) == whole.n_rows else TablePart(whole, rows, whole.header)
                result[rows] = self._predict_cohort(self._cohorts[number], part, groups[rows])
        return result[:, 0] if self._info.single_target else result

    def save(self, path: FilePath) -> None:
        """Write all the models and failures as one JSON file, for `fastreg.load`."""
        failures = list(map(self._failures.get, range(len(self._keys.labels))))
        records = list(map(self._fitted, self._fitted_groups.tolist()))
        write_model(path, self._template, records, SavedGroups(self._keys.names, self._keys.labels, failures))

    def __getitem__(self, key: Any) -> Any:
        """An ordinary fitted estimator. It is a copy: changing it changes nothing here."""
        if (group := self._keys.find(key)) == UNSEEN:
            raise KeyError(f"There is no group {quoted([key])}.")
        if group in self._failures:
            raise KeyError(f"Group {quoted([key])} could not be fitted. {self._failures[group]}")
        return self._template._holding(self._fitted(group))

    def __contains__(self, key: Any) -> bool:
        return bool(self._cohort_of[self._keys.find(key)] != _NO_COHORT)

    def __iter__(self) -> Iterator[Any]:
        return (self._keys[group] for group in self._fitted_groups.tolist())

    def __len__(self) -> int:
        return len(self._fitted_groups)

    def __repr__(self) -> str:
        counts = f"{counted(len(self), 'group')} fitted, {len(self._failures):,} failed"
        return f"<GroupedModels of {type(self._template).__name__} by {quoted(self._keys.names)}: {counts}>"

    @cached_property
    def _info(self) -> TrainingInfo:
        """Of any one group, for what all have in common."""
        return self._cohorts[0].fitted(0).info

    def _fitted(self, group: int) -> Fitted:
        return self._cohorts[self._cohort_of[group]].fitted(self._member_of[group])

    def _require_known(self, whole: ReadOnce, is_unknown: np.ndarray) -> None:
        if self._info.encoding.unseen != "error":
            return
        if self._info.encoding.missing == "drop" and is_unknown.any():
            names = [whole.header.find(name, "which says the group") for name in self._keys.names]
            is_unknown = is_unknown & ~lacks_key(whole, names)
        if len(rows := np.flatnonzero(is_unknown & ~whole.empty_rows(is_unknown))):
            keys = self._keys.occurring(TablePart(whole, rows, whole.header))
            raise ValueError(
                f"There is no model for {counted(len(keys), 'new key')} of {quoted(self._keys.names)}, in "
                f"{counted(len(rows), 'row')}: {quoted(keys)}. Leave those rows out, or fit with "
                'Encoder(unseen="nan") to predict NaN for them.'
            )

    def _predict_cohort(self, cohort: Cohort, table: Table, groups: Indices) -> Floats:
        members = self._member_of[groups]
        try:
            columns = [
                cohort.encoding.with_absorbed.predict(table, cohort.all_coefs[:, target], intercepts, members)
                for target, intercepts in enumerate(cohort.intercepts.T)
            ]
        except ValueError as error:
            if len(self._cohorts) == 1:
                raise
            keys = [self._keys[group] for group in np.unique(groups).tolist()]
            raise ValueError(
                f"In the {'group' if len(keys) == 1 else 'groups'} {quoted(keys)}: {error}"
            ) from None
        return np.stack(columns, axis=1)


def require_table(given: Any) -> Table:
    if (table := as_table(given)) is None:
        raise TypeError(f"Groups need a pandas, polars or Arrow table, not {type(given).__name__}.")
    return table
