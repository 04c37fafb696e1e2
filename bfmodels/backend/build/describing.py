"""A model's priors as a reader can repeat them: in notation, and in words."""

import inspect
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors
from pytensor.sparse import SparseTensorType
from pytensor.tensor.elemwise import DimShuffle

from bfmodels.backend.audit.personal import row_counts
from bfmodels.backend.graph.queries import (
    constant_values,
    distribution_parameters,
    family,
    has_minibatches,
    is_random,
    observed_values,
)
from bfmodels.backend.internals import printed_name
from bfmodels.core.prior import Prior
from bfmodels.core.wording import Wording, counted, distribution_in_words, in_a_list
from bfmodels.data.rows import FEWEST_ROWS

_MOST_NUMBERS = 6


def described(model: pm.Model, roles: dict[str, str]) -> tuple[str, Wording]:
    if has_minibatches(model):  # they have no values to state, and the audit refuses them
        return "A model of random minibatches", Wording("", "", ())
    stated = {
        rv: _Reader(model, rv in model.observed_RVs).distribution(rv) for rv in model.basic_RVs
    }
    reader, lines = _Reader(model, False), [f"{rv.name} ~ {x}" for rv, x in stated.items()]
    lines += [f"{x.name} = {reader.function_of(x)}" for x in model.deterministics]
    lines += [f"{x.name} ~ Potential({reader.function_of(x)})" for x in model.potentials]
    priors = [f"{rv.name} had {distribution_in_words(stated[rv])}" for rv in model.free_RVs]
    noun = "likelihood for {}" if len(model.observed_RVs) > 1 else "likelihood"
    likelihoods = [
        distribution_in_words(stated[rv], noun.format(rv.name)) for rv in model.observed_RVs
    ]
    for each in model.potentials:
        on = in_a_list(reader.inputs(each))
        if roles.get(each.name) == "prior":
            priors.append(f"the prior of {on} was weighted by {each.name}")
        else:
            likelihoods.append(f"a custom likelihood ({each.name}) of {on or 'no parameter'}")
    sizes = {name: len(np.atleast_1d(x)) for name, x in observed_values(model).items()}
    sample = in_a_list(f"{counted(size, 'observation')} of {x}" for x, size in sizes.items())
    return "\n".join(lines), Wording(
        sample, in_a_list(likelihoods), tuple(priors), free=tuple(x.name for x in model.free_RVs)
    )


class _Reader:
    def __init__(self, model: pm.Model, is_observed: bool) -> None:
        self._model, self._is_observed = model, is_observed
        self._named = set(model.named_vars.values())

    def distribution(self, rv: Variable) -> Prior:
        op = getattr(rv.owner.op, "core_op", rv.owner.op)
        title = family(rv) if family(rv) == "CustomDist" else printed_name(op) or family(rv)
        if hasattr(op, "base_rv_op"):  # a truncation: the base's own inputs, and then the bounds
            *own, lower, upper = rv.owner.inputs
            dist = self.distribution(op.base_rv_op.make_node(*own).default_output())
            return Prior("Truncated", dist=dist, lower=self._value(lower), upper=self._value(upper))
        has_signature = getattr(op, "signature", None) and hasattr(rv.owner.op, "dist_params")
        values = distribution_parameters(rv) if has_signature else []
        if not values:
            values = [x for x in rv.owner.inputs if hasattr(x.type, "dtype")]
        if family(rv) == "Mixture":
            weights, *components = values
            return Prior(
                title, w=self._value(weights), comp_dists=list(map(self._value, components))
            )
        names = _parameter_names(title, family(rv), len(values))
        if names is None:
            inputs = sorted({name for x in values for name in self.inputs(x)})
            return Prior(title, **({"parameters": _function_of(inputs)} if inputs else {}))
        return Prior(title, **{name: self._value(x) for name, x in zip(names, values, strict=True)})

    def inputs(self, value: Variable) -> list[str]:
        if value in self._named:
            return [value.name] if value not in self._model.potentials else self._read_by(value)
        return sorted(x.name for x in ancestors([value], blockers=self._named) if x in self._named)

    def _read_by(self, value: Variable) -> list[str]:
        return sorted({name for x in getattr(value.owner, "inputs", ()) for name in self.inputs(x)})

    def function_of(self, value: Variable) -> str:
        return _function_of(self._read_by(value))

    def _value(self, value: Variable) -> Any:
        while value not in self._named and isinstance(getattr(value.owner, "op", None), DimShuffle):
            value = value.owner.inputs[0]
        if value in self._named:
            return value.name
        if value.owner and is_random([value], value.owner.inputs):
            return self.distribution(value)
        if (inputs := self.inputs(value)) or is_random([value]):
            return _function_of(inputs)
        if isinstance(value.type, SparseTensorType):
            return "<sparse matrix>"
        numbers = np.ravel(constant_values([value])[0])
        if len(np.unique(numbers)) == 1:
            return float(numbers[0])
        is_long = self._is_observed and len(numbers) >= FEWEST_ROWS
        if len(numbers) > _MOST_NUMBERS or (is_long and len(numbers) in row_counts(self._model)):
            return f"<{len(numbers):,} numbers>"
        return numbers


def _function_of(names: list[str]) -> str:
    return f"<function of {in_a_list(names)}>" if names else "<fixed values>"


def _parameter_names(title: str, kind: str, count: int) -> list[str] | None:
    """The density's arguments name the parameters as they are held, such as a Gamma's scale."""
    cls = getattr(pm, title, getattr(pm, kind.lstrip("_"), None))
    for function, skipped in ((getattr(cls, "logp", None), 1), (getattr(cls, "dist", None), 0)):
        if function is not None and kind != "CustomDist":
            given = list(inspect.signature(function).parameters.values())[skipped:]
            names = [x.name for x in given if x.kind is x.POSITIONAL_OR_KEYWORD]
            if len(names) == count:
                return names
    return None
