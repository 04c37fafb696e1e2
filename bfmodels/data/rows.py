"""Which rows of a table a model uses. Outcomes alone cannot say, when many of them are equal."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bfmodels.core.arrays import Array

_MOST_COLUMNS = 64


@dataclass(frozen=True, eq=False)
class Rows:
    """The used rows' ``labels`` and ``outcomes``, and a digest of each column's values in them.

    ``length`` is that of the whole table. Labels are ``positional`` if the table has no others.
    """

    labels: Array
    outcomes: Array
    digests: Mapping[str, int]
    length: int
    positional: bool

    @classmethod
    def of(cls, table: Any, used: Array, outcomes: Array) -> "Rows":
        """``table`` is a DataFrame, a mapping of columns or one column; ``used`` is a row mask."""
        import pandas as pd

        index = getattr(table, "index", None)
        has_labels = isinstance(index, pd.Index) and not index.equals(pd.RangeIndex(len(used)))
        labels = np.flatnonzero(used) if index is None or not has_labels else index.to_numpy()[used]
        names = table.keys() if isinstance(table, Mapping) else getattr(table, "columns", ())
        digests = {}
        for name in list(names)[:_MOST_COLUMNS]:
            column = np.asarray(table[name])
            if column.shape == used.shape and column.dtype.kind in "biuf":
                digests[str(name)] = int(pd.util.hash_array(column[used].astype(float)).sum())
        outcomes = np.array(outcomes, dtype=float).reshape(len(labels), -1).sum(axis=1)
        return cls(_hashed(labels), outcomes, digests, len(used), not has_labels)

    def differ_from(self, other: "Rows") -> bool:
        """Sorting a table, or numbering its rows anew, does not make them other rows."""
        common, here, there = np.intersect1d(self.labels, other.labels, return_indices=True)
        are_aligned = len(common) > 0 and np.array_equal(self.outcomes[here], other.outcomes[there])
        if are_aligned and len(common) == len(self.labels):
            return False
        shared = self.digests.keys() & other.digests.keys()
        contents_differ = any(self.digests[name] != other.digests[name] for name in shared)
        is_one_table = self.length == other.length > len(self.labels)
        are_comparable = is_one_table or not (self.positional or other.positional)
        labels_differ = not np.array_equal(np.unique(self.labels), np.unique(other.labels))
        if np.array_equal(self.outcomes, other.outcomes):
            return are_aligned and labels_differ and (contents_differ or is_one_table)
        return contents_differ or (are_aligned and labels_differ and are_comparable)


def _hashed(labels: Array) -> Array:
    """Labels may name people, and only their identity matters."""
    import pandas as pd

    return pd.util.hash_array(
        labels if labels.dtype.kind in "iuM" else labels.astype(str).astype(object)
    )
