"""Read a model's structure for all that MCMC ignores and a marginal likelihood does not."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pymc as pm
from pymc.data import MinibatchOp
from pymc.logprob.abstract import MeasurableOp, _logprob
from pymc.logprob.transforms import IntervalTransform, LogTransform
from pytensor import scalar as ps
from pytensor.graph import Op, Variable
from pytensor.graph.traversal import ancestors
from scipy.special import gammaln

from bfmodels.backend.density.discrete import (
    MOST_STATES,
    IntegerTransform,
    is_discrete,
    relevant_variables,
)
from bfmodels.backend.density.transforms import (
    default_transform,
    is_circular,
    links,
    only_orders,
    same_range,
)
from bfmodels.backend.graph.queries import (
    constant_values,
    distribution_parameters,
    family,
    family_of_op,
    is_exchangeable,
    is_random,
    ops_of,
    parents,
)
from bfmodels.backend.graph.shapes import shapes_of
from bfmodels.core.errors import ModelError

_FLAT = {"Flat", "HalfFlat"}
_POINT_MASSES = {"Censored", "DiracDelta", "_Hurdle"}
_CLAMPS = (ps.Clip, ps.Maximum, ps.Minimum, ps.Floor, ps.Ceil, ps.RoundHalfToEven)


@dataclass
class Audit:
    """Findings about a model's prior and likelihood.

    Attributes
    ----------
    problems
        Reasons why the evidence is undefined, each with its remedy.
    notes
        Corrections that were made, and assertions that could not be checked.
    log_mass
        Log of the prior's total mass, as far as it is known in closed form.
    unmeasured
        Variables and Potentials whose part of that mass must be measured.
    improper
        Variables with an improper prior.
    cut
        Variables whose missing mass ``log_mass`` accounts for.
    """

    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    log_mass: float = 0.0
    unmeasured: list[Variable] = field(default_factory=list)
    improper: list[Variable] = field(default_factory=list)
    cut: list[Variable] = field(default_factory=list)

    def raise_problems(self) -> None:
        if len(self.problems) == 1:
            raise ModelError(self.problems[0])
        if self.problems:
            listed = "".join(f"\n- {problem}" for problem in self.problems)
            raise ModelError(f"The model has {len(self.problems)} problems:{listed}")


def audit_structure(model: pm.Model, roles: Mapping[str, str]) -> Audit:
    """Everything that can be found without evaluating the density."""
    audit = Audit()
    variables = relevant_variables(model)
    _audit_discrete(audit, list(filter(is_discrete, variables)))
    for rv in variables:
        if not is_discrete(rv):
            _audit_prior(audit, model, rv)
    for rv in model.observed_RVs:
        _audit_likelihood(audit, model, rv)
    for potential in model.potentials:
        _audit_potential(audit, potential, roles.get(potential.name))
    graph = ancestors([*model.basic_RVs, *model.potentials, *model.rvs_to_values.values()])
    if any(isinstance(getattr(each.owner, "op", None), MinibatchOp) for each in graph):
        audit.problems.append(
            f"The likelihood of {_names(model.observed_RVs)} sees a random pm.Minibatch of the "
            "data. "
            "Build the model on the full data."
        )
    return audit


def _names(variables: list[Variable]) -> str:
    return ", ".join(repr(each.name) for each in variables)


def _audit_discrete(audit: Audit, variables: list[Variable]) -> None:
    states = [IntegerTransform.of(rv) for rv in variables]
    sizes = [np.prod(shape) for shape in shapes_of(variables)]
    log_states = sum(
        size * np.log(x.count) if x else np.inf for x, size in zip(states, sizes, strict=True)
    )
    if log_states > np.log(MOST_STATES) + 1e-9:
        audit.problems.append(
            f"The discrete {_names(variables)} can take more than {MOST_STATES:,} joint values, "
            "too "
            "many to sum over. Write the model in its marginal form, for example with pm.Mixture."
        )


def _audit_prior(audit: Audit, model: pm.Model, rv: Variable) -> None:
    ops = list(ops_of(model, rv))
    families = {family_of_op(op) for op in ops if isinstance(op, MeasurableOp)}
    if families & _POINT_MASSES or _clamps_a_draw(rv):
        audit.problems.append(
            f"The prior of {rv.name!r} has a point mass, which no integral over its values sees. "
            "Compare the point and the continuous part as two hypotheses, or use pm.Truncated."
        )
    elif families & _FLAT:
        audit.improper.append(rv)
    elif family(rv) in ("CAR", "ICAR"):
        _audit_spatial(audit, model, rv)
    else:
        _audit_support(audit, model, rv, _is_unchecked(ops) or _loses_scale_mass(rv))


def _is_unchecked(ops: list[Op]) -> bool:
    """Whether a density was written by hand, so that nothing says that it integrates to 1."""
    return any(
        "custom_dist_logp" in _logprob.dispatch(type(op)).__name__
        or not type(op).__module__.startswith(("pymc.", "pytensor.", "abc"))
        for op in ops
        if isinstance(op, MeasurableOp)
    )


def _clamps_a_draw(rv: Variable) -> bool:
    op = rv.owner.op
    if not (type(op).__name__.startswith("Custom") and hasattr(op, "fgraph")):
        return False
    return any(
        isinstance(getattr(each.owner.op, "scalar_op", None), (*_CLAMPS, ps.Switch))
        and _is_atom_maker(each)
        for each in ancestors(op.inner_outputs)
        if each.owner
    )


def _is_atom_maker(variable: Variable) -> bool:
    """A clamp of a draw, or a switch on a draw to something that is not random."""
    random = [is_random([each]) for each in variable.owner.inputs]
    if isinstance(variable.owner.op.scalar_op, ps.Switch):
        return random[0] and not all(random)
    return any(random) and (len(random) == 1 or not all(random))


def _loses_scale_mass(rv: Variable) -> bool:
    """LKJCholeskyCov reads its ``sd_dist`` on the positive half alone."""
    if family(rv) != "_LKJCholeskyCov":
        return False
    scales = rv.owner.inputs[-1]
    transform = default_transform(scales)
    if isinstance(transform, IntervalTransform):
        lower = transform.args_fn(*scales.owner.inputs)[0]
        return lower is None or bool(np.any(constant_values([lower])[0] < 0))
    return not (isinstance(transform, LogTransform) or family(scales) == "BetaClipped")


def _audit_support(audit: Audit, model: pm.Model, rv: Variable, unchecked: bool) -> None:
    transform, default = model.rvs_to_transforms[rv], default_transform(rv)
    chain = links(transform)
    if transform is None and getattr(default, "name", "") in ("simplex", "zerosum"):
        audit.problems.append(
            f"{rv.name!r} has no transform, so its values leave the surface on which its prior "
            "lives. Remove default_transform=None."
        )
    elif transform is None or is_circular(transform) or same_range(transform, default):
        if unchecked:
            audit.unmeasured.append(rv)
    elif only_orders(rv, transform) and not unchecked and is_exchangeable(rv):
        *rows, length = shapes_of([rv])[0]
        audit.log_mass -= float(np.prod(rows) * gammaln(length + 1))
        audit.cut.append(rv)
        audit.notes.append(f"The prior of {rv.name!r} was renormalised to its ordered values.")
    elif len(chain) > 1 and same_range(chain[0], default) and not only_orders(rv, transform):
        audit.problems.append(
            f"transform= on {rv.name!r} is applied after its default {chain[0].name} transform, "
            "which cuts its support in a way that is almost surely unintended. Remove it, or pass "
            "it as default_transform=."
        )
    else:
        audit.unmeasured.append(rv)


def _audit_spatial(audit: Audit, model: pm.Model, rv: Variable) -> None:
    """PyMC leaves a constant out of both densities."""
    parameters = distribution_parameters(rv)
    if family(rv) == "CAR":
        *rows, size = shapes_of([rv])[0]
        degrees = constant_values([parameters[1].sum(axis=-1)])[0]
        audit.log_mass += np.prod(rows) * (size * np.log(2 * np.pi) - np.log(degrees).sum()) / 2
    elif parents(model, parameters[1:2]):
        audit.problems.append(
            f"pm.ICAR leaves out a term in its sigma, which distorts the prior of the parent of "
            f"{rv.name!r}. Give it sigma=1 and multiply it by the scale."
        )
        return
    else:
        weights, sigma = (np.squeeze(each) for each in constant_values(parameters[:2]))
        size, spectrum = len(weights), np.linalg.eigvalsh(np.diag(weights.sum(axis=0)) - weights)
        if spectrum[1] < 1e-9:  # each further island has a level of its own, with a flat prior
            audit.improper.append(rv)
            return
        log_volume = (size - 1) * np.log(2 * np.pi * sigma**2) - np.log(spectrum[1:]).sum()
        audit.log_mass += float(log_volume - np.log(size)) / 2
    audit.cut.append(rv)
    audit.notes.append(f"The constant that PyMC leaves out of the prior of {rv.name!r} was added.")


def _audit_likelihood(audit: Audit, model: pm.Model, rv: Variable) -> None:
    ops = list(ops_of(model, rv))
    families = {family_of_op(op) for op in ops if isinstance(op, MeasurableOp)}
    if "MinibatchRandomVariable" in families:
        audit.problems.append(
            f"total_size rescales the likelihood of {rv.name!r}, so it is not the probability of "
            "any data. Remove it and observe the full data."
        )
    elif families & {*_FLAT, "CAR", "ICAR"} or any("Simulator" in name for name in families):
        audit.problems.append(
            f"The likelihood of {rv.name!r} is not a normalised density (it holds a flat, spatial "
            "or simulated part). Give it a proper distribution, its init_dist included."
        )
    elif model.rvs_to_transforms[rv] is not None:
        audit.problems.append(f"The observed {rv.name!r} has a transform. Remove it.")
    elif _is_unchecked(ops):
        audit.notes.append(f"The logp of {rv.name!r} is taken to include all its constants.")


def _audit_potential(audit: Audit, potential: Variable, role: str | None) -> None:
    name = potential.name
    if role is None:
        audit.problems.append(
            f"The Potential {name!r} could belong to the prior or to the likelihood, and the "
            f'evidence differs. Say which: Hypothesis(model, potentials={{{name!r}: "prior"}}) or '
            '"likelihood".'
        )
    elif role == "likelihood":
        audit.notes.append(
            f"The Potential {name!r} is taken as a likelihood with all its constants."
        )
    else:
        audit.unmeasured.append(potential)
