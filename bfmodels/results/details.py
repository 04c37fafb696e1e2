"""What a comparison knows beyond its numbers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.core.wording import Wording
from bfmodels.data.pairs import Pair
from bfmodels.data.readouts import Role
from bfmodels.results.analysis.arms import Arm
from bfmodels.results.evidence import Evidence
from bfmodels.results.marginal import Marginal
from bfmodels.results.posterior import Posterior, StoredPosterior
from bfmodels.results.quantities import Quantity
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
    wording: Wording = field(default_factory=Wording)

    def __post_init__(self) -> None:
        object.__setattr__(self, "method", str(self.method))

    def is_point_in(self, other: Entry) -> bool:
        """Whether it fixes something that the other leaves free."""
        own, extra = self.wording, self.fixed.keys() - other.fixed.keys()
        is_related = bool(own.claim or not own.model or extra & set(other.wording.free))
        return len(self.fixed) > len(other.fixed) and is_related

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
            found.wording,
        )


class PairTest(NamedTuple):
    """The log factor that two levels differ, and the posterior of the first less the second."""

    pair: Pair
    test: str
    log_bf: float
    mcse: float
    difference: Marginal


class Analysis(ABC):
    """Whatever made a comparison, and can answer the questions that follow from it."""

    @property
    def counted(self) -> str:
        """What `sequential` adds."""
        return Details.counted

    @abstractmethod
    def sensitivity(self, setting: str, values: Array) -> Scores:
        """Over the values of one setting of the priors."""

    @abstractmethod
    def sequential(self, sizes: Sequence[int] | None) -> Scores:
        """Over the first so many observations."""

    def post_hoc(self, term: Any, by: Any) -> list[PairTest]:
        raise InputError(
            "Post-hoc tests follow anova(), or a comparison of hypotheses from one glm()."
        )

    def each_arm(self) -> list[Arm]:
        return []

    def averaged(self, weights: Array, role: Role) -> list[Quantity] | None:
        """Over all hypotheses at once, if that beats asking each; else None."""
        return None

    def averaged_draws(self, positions: Array, var_name: str) -> xr.DataArray | None:
        """Likewise, one draw from the hypothesis at each of these positions."""
        return None


@dataclass(frozen=True, eq=False)
class Details:
    """Both mappings may fill on demand, so that a million models cost nothing until asked for.

    ``notes`` go into paragraphs too, and the ``legend`` only below a table. ``averaged`` are the
    quantities of a file, which holds too few hypotheses to average them anew. ``counted`` is
    what a sequential analysis adds.
    """

    entries: Mapping[str, Entry]
    hypotheses: Mapping[str, Any]
    title: str = PLAIN_TITLE
    notes: tuple[str, ...] = ()
    idata: xr.DataTree | None = None
    analysis: Analysis | None = None
    progressbar: bool = True
    legend: tuple[str, ...] = ()
    averaged: Mapping[Role, Sequence[Quantity]] | None = None
    hides_people: bool = False
    stored_arms: Sequence[Arm] = ()
    counted: str = "observations"

    @property
    def arms(self) -> Sequence[Arm]:
        return self.analysis.each_arm() if self.analysis else self.stored_arms
