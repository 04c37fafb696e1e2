"""A PyMC model with what is needed to make its evidence well defined."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bfmodels.core.errors import InputError
from bfmodels.core.markup import preformatted
from bfmodels.data.columns import as_numbers

if TYPE_CHECKING:
    import pymc as pm

    from bfmodels.backend.snapshot import Snapshot


class Hypothesis:
    """A model of the data: a likelihood and a prior.

    Parameters
    ----------
    model
        A ``pm.Model`` or ``bambi.Model``. It is never changed.
    idata
        Its trace, if there is one. A hypothesis that carries a trace is never sampled again.
    potentials
        For each Potential's name, ``"prior"`` or ``"likelihood"``.
    observed
        The data, where the model hides them in a Potential or sees them transformed: the values,
        or the name of a ``pm.Data``.
    log_jacobian
        Log of the absolute derivative of the modelled data by the original data, summed. For a
        model of ``log(y)`` it is ``-log(y).sum()``.
    """

    texts: tuple[str, ...] = ()

    def __init__(
        self,
        model: pm.Model,
        idata: Any = None,
        *,
        potentials: Mapping[str, str] | None = None,
        observed: Any = None,
        log_jacobian: Any = 0,
    ) -> None:
        from bfmodels.backend.audit.labels import potential_roles
        from bfmodels.backend.build.bambi_models import automatic_priors, built, is_bambi
        from bfmodels.backend.draws.traces import posterior_of

        self._bambi = built(model) if is_bambi(model) else None
        self._model = _require_model(model if self._bambi is None else self._bambi.backend.model)
        self.automatic_priors = {} if self._bambi is None else automatic_priors(self._bambi)
        if idata is not None:
            posterior_of(idata)
        self.idata = idata
        self.potentials = potential_roles(self._model, potentials)
        self.observed = observed
        self.log_jacobian = float(as_numbers(log_jacobian, "log_jacobian").sum())
        if not np.isfinite(self.log_jacobian):
            raise InputError(f"log_jacobian must be finite, not {self.log_jacobian}.")
        self.notes: tuple[str, ...] = ()
        self._description: str | None = None

    @property
    def model(self) -> pm.Model:
        """An ordinary PyMC model that ``pm.sample`` runs."""
        return self._model

    @property
    def description(self) -> str:
        """The likelihood and the priors, one on each line."""
        from bfmodels.backend.build.describing import described

        return self._description or described(self.model)

    @property
    def root(self) -> Hypothesis:
        """The hypothesis that this one was cut from, or itself."""
        return self

    @property
    def lineage(self) -> str:
        from bfmodels.backend.audit.labels import lineage_of

        return lineage_of(self.root.model)

    @property
    def fixed(self) -> dict[str, float]:
        """The elements that `where` has set to numbers."""
        return {}

    def where(self, text: str) -> Hypothesis:
        """A nested hypothesis, such as ``"delta = 0"``, ``"delta > 0"`` or ``"mu[0] < mu[1] < mu[2]"``.

        An equality sets its left side, and all else keeps its prior given its parents. Equalities
        apply first; inequalities then cut the joint prior and renormalise it once.

        Examples
        --------
        >>> import bfmodels as bf
        >>> exam = bf.declare("Binomial", observed=9, n=10, p=bf.Prior("Beta", alpha=1, beta=1))
        >>> round(bf.compare({"H0": exam.where("p = 0.5"), "H+": exam.where("p > 0.5")}).bf("H+", "H0"), 2)
        18.51
        """
        from bfmodels.hypotheses.where import Nested

        return Nested(self, (text,))

    def examine(self, rng: np.random.Generator) -> Snapshot:
        """The model's audit and density as they stand now; its data may be set anew later."""
        from bfmodels.backend.snapshot import Snapshot

        return Snapshot(self.model, self.potentials, rng)

    def check(self) -> list[str]:
        """Audit the model and its trace, without sampling.

        Returns the corrections that the evidence will include and the assertions that it will
        rest on. Raises a `ModelError` that lists every problem, if there is any.
        """
        snapshot = self.examine(np.random.default_rng(0))
        snapshot.require_sound(allow_improper=False)
        if self.idata is not None:
            snapshot.points(self.as_sampled(self.idata))
        return [*self.notes, *snapshot.notes]

    def on(self, root: Hypothesis) -> Hypothesis:
        """The same cut of another root."""
        return root

    def varied(
        self, settings: Mapping[str, float] | None = None, observed: Sequence[Any] = ()
    ) -> Hypothesis:
        """A copy without the trace, with other prior settings or other values of the observed variables."""
        from bfmodels.backend.build.settings import varied

        root = self.root
        data = {
            rv.name: values for rv, values in zip(root.model.observed_RVs, observed, strict=False)
        }
        other = Hypothesis(
            varied(root.model, settings or {}, data),
            potentials=root.potentials,
            observed=None if data else root.observed,
            log_jacobian=root.log_jacobian,
        )
        other._description = root.description
        return self.on(other)

    def as_sampled(self, idata: Any) -> Any:
        """A trace of this hypothesis, in the variables of `model`."""
        from bfmodels.backend.build.bambi_models import as_sampled

        return idata if self._bambi is None else as_sampled(self._bambi, idata)

    def with_trace(self, idata: Any) -> Hypothesis:
        """The same hypothesis, carrying this trace."""
        from bfmodels.backend.draws.traces import posterior_of

        posterior_of(idata)
        other = copy.copy(self)
        other.idata = idata
        return other

    def __repr__(self) -> str:
        return "\n".join([self.description, *self.notes])

    def _repr_html_(self) -> str:
        return preformatted(repr(self))


def as_hypothesis(value: Any) -> Hypothesis:
    return value if isinstance(value, Hypothesis) else Hypothesis(value)


def _require_model(model: Any) -> pm.Model:
    from pymc.model.core import BaseModel

    if isinstance(model, BaseModel):
        return model.root
    if hasattr(model, "posterior") or hasattr(model, "data_vars"):
        raise InputError(
            "A trace was passed in place of a model. Draws alone do not give the evidence: pass "
            "Hypothesis(model, idata)."
        )
    raise InputError(
        f"Expected a Hypothesis, a pm.Model or a bambi.Model, not {type(model).__name__}."
    )
