"""What a comparison knows beyond its numbers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from bfmodels.core.arrays import Array
from bfmodels.results.evidence import Evidence
from bfmodels.results.posterior import Posterior, StoredPosterior
from bfmodels.results.scores import Scores

if TYPE_CHECKING:
    import xarray as xr

PLAIN_TITLE = "Bayes factors"


@dataclass(frozen=True)
class Entry:
    """A hypothesis in words, how its evidence was found, and the way to its draws."""

    description: str
    method: str
    posterior: Posterior
    notes: tuple[str, ...] = ()
    diagnostics: Mapping[str, Any] = field(default_factory=dict)
    fixed: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "method", str(self.method))

    @classmethod
    def of(cls, found: Evidence) -> Entry:
        posterior = found.posterior or StoredPosterior("only the evidence is known.", found.idata)
        return cls(
            found.description,
            found.method,
            posterior,
            found.remarks,
            found.diagnostics,
            found.fixed,
        )


class Analysis(Protocol):
    """Whatever made a comparison, and can make it again along one more dimension."""

    def sensitivity(self, setting: str, values: Array) -> Scores:
        """Over the values of one setting of the priors."""

    def sequential(self, sizes: Sequence[int] | None) -> Scores:
        """Over the first so many observations."""


@dataclass(frozen=True, eq=False)
class Details:
    """Both mappings may fill on demand, so that a million models cost nothing until asked for."""

    entries: Mapping[str, Entry]
    hypotheses: Mapping[str, Any]
    title: str = PLAIN_TITLE
    notes: tuple[str, ...] = ()
    idata: xr.DataTree | None = None
    analysis: Analysis | None = None
    progressbar: bool = True
