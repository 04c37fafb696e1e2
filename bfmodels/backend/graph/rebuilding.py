"""Copy a model into another, variable by variable, with changes along the way."""

from collections.abc import Iterator
from copy import copy as shallow_copy
from typing import Any

import pymc as pm
from pymc.logprob.transforms import Transform
from pymc.model.fgraph import deepcopy_shared_variable
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph import Variable, graph_replace
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor import TensorConstant
from pytensor.tensor.random.type import RandomType
from pytensor.xtensor import as_xtensor

from bfmodels.backend.graph.shapes import inferred_values
from bfmodels.core.errors import InputError

_ORIGINALS = "_bfmodels_copies_of_data"


def with_own_data(model: pm.Model, expressions: list[Variable]) -> list[Variable]:
    """A user's ``logp`` or transform may close over their ``pm.Data``, which copying cannot see."""
    copies = getattr(model, _ORIGINALS, {})
    used = set(ancestors(expressions)) if copies else ()
    outside = {original: copy for original, copy in copies.items() if original in used}
    return graph_replace(expressions, outside, strict=False) if outside else expressions


def as_auxiliary(rv: Variable) -> Variable:
    """It has a proper prior and serves one other variable alone, so it goes where that one is set."""
    rv.tag.is_auxiliary = True
    return rv


def is_auxiliary(rv: Variable) -> bool:
    return getattr(rv.tag, "is_auxiliary", False)


class Rebuilder:
    """Copies ``source`` into ``target``. `replace` changes what later copies are built on.

    Unlike PyMC's own copies this takes models with starting values, and several sources.
    """

    def __init__(
        self, source: pm.Model, target: pm.Model, *, prefix: str = "", own_data: bool = True
    ) -> None:
        """Without ``own_data`` the copy shares the source's ``pm.Data`` and arrays."""
        self.source, self.target, self._prefix, self._own_data = source, target, prefix, own_data
        self._copies: dict[Variable, Variable] = {}
        # ``pm.Potential`` renames the very variable that it is given, which may have a name already.
        self._names: dict[Variable, list[str]] = {}
        for name, variable in source.named_vars.items():
            self._names.setdefault(variable, []).append(name)
        for dim, length in source.dim_lengths.items():
            own = self.copy(length) if length.owner is None else int(inferred_values([length])[0])
            target.add_coord(prefix + dim, source.coords[dim], length=own)

    def variables(
        self, also_after: dict[Variable, list[Variable]] | None = None
    ) -> Iterator[Variable]:
        """The source's named variables, each after those that it is built from or that are given."""
        named = list(self.source.named_vars.values())
        done: set[Variable] = set()
        path: list[Variable] = []

        def visit(variable: Variable) -> Iterator[Variable]:
            if variable in path:
                names = ", ".join(repr(each.name) for each in path[path.index(variable) :])
                raise InputError(
                    f"The equalities make a cycle through {names}. Tie each to one that stays free."
                )
            if variable not in done:
                path.append(variable)
                inputs = [
                    *(variable.owner.inputs if variable.owner else ()),
                    *(also_after or {}).get(variable, ()),
                ]
                if variable in self.source.observed_RVs:
                    inputs.append(self.source.rvs_to_values[variable])
                direct = set(ancestors(inputs, blockers=named))
                for each in named:
                    if each in direct:
                        yield from visit(each)
                done.add(path.pop())
                yield variable

        for variable in named:
            yield from visit(variable)

    def copy(self, variable: Variable) -> Variable:
        """An expression in the source's variables, in the target's."""
        for node in toposort([variable], blockers=list(self._copies)):
            fresh = node.clone_with_new_inputs(
                [self._leaf(each) for each in node.inputs], strict=False
            )
            self._copies.update(zip(node.outputs, fresh.outputs, strict=True))
        return self._leaf(variable)

    def _leaf(self, variable: Variable) -> Variable:
        is_new = isinstance(variable, SharedVariable) and variable not in self._copies
        if is_new and (self._own_data or isinstance(variable.type, RandomType)):
            self._copies[variable] = deepcopy_shared_variable(variable)
        elif (
            self._own_data and isinstance(variable, TensorConstant) and variable not in self._copies
        ):
            # A constant may be a view of the user's array.
            self._copies[variable] = TensorConstant(
                variable.type, variable.data.copy(), variable.name
            )
        return self._copies.get(variable, variable)

    def finished(self) -> pm.Model:
        """The target, knowing which of the users' data each of its own stands for."""
        earlier = getattr(self.source, _ORIGINALS, {}) or {x: x for x in self.source.data_vars}
        copies = {original: self.copy(own) for original, own in earlier.items()}
        setattr(self.target, _ORIGINALS, {x: copy for x, copy in copies.items() if x is not copy})
        return self.target

    def _copied_setting(self, setting: Any) -> Any:
        """A transform may hold expressions in the source's variables, such as a matrix's size."""
        if isinstance(setting, Variable):
            return self.copy(setting)
        if isinstance(setting, tuple | list):
            return type(setting)(map(self._copied_setting, setting))
        if not (isinstance(setting, Transform) and vars(setting)):
            return setting
        other = shallow_copy(setting)
        vars(other).update({key: self._copied_setting(x) for key, x in vars(setting).items()})
        return other

    def replace(self, variable: Variable, replacement: Variable) -> None:
        self._copies[variable] = replacement

    def name(self, variable: Variable) -> str:
        return self._prefix + self._names.get(variable, [variable.name])[0]

    def dims(self, variable: Variable) -> tuple[str, ...] | None:
        dims = self.source.named_vars_to_dims.get(self.name(variable).removeprefix(self._prefix))
        return tuple(self._prefix + dim for dim in dims) if dims and None not in dims else None

    def add(self, variable: Variable, **options: Any) -> Variable:
        """Register the copy of a named variable in the role that it has in the source."""
        source, target, name, dims = (
            self.source,
            self.target,
            self.name(variable),
            self.dims(variable),
        )
        copy = self.copy(variable)
        if variable in source.free_RVs:
            start = source.rvs_to_initial_values.get(variable)
            options.setdefault(
                "default_transform", self._copied_setting(source.rvs_to_transforms[variable])
            )
            options.setdefault("initval", None if isinstance(start, Variable) else start)
            copy.tag.is_auxiliary = is_auxiliary(variable)
            target.register_rv(copy, name, dims=dims, **options)
            self._add_aliases(variable, copy)
            return copy
        if copy is variable and name != variable.name:  # a constant, which the source still owns
            copy = self._copies[variable] = variable.clone()
        copy.name = name
        if variable in source.observed_RVs:
            data = copy.tag.observations = self.copy(source.rvs_to_values[variable])
            target.create_value_var(copy, transform=None, default_transform=None, value_var=data)
            target.observed_RVs.append(copy)
        elif variable in source.data_vars:
            target.data_vars.append(copy)
        elif variable in source.deterministics:
            target.deterministics.append(copy)
        else:
            target.potentials.append(copy)
        target.add_named_variable(copy, dims)
        self._add_aliases(variable, copy)
        return copy

    def _add_aliases(self, variable: Variable, copy: Variable) -> None:
        for name in self._names[variable][1:]:
            pm.Potential(self._prefix + name, copy.copy(), self.target)

    def set(self, variable: Variable, value: Variable) -> None:
        """Make a variable of the source a Deterministic of the target."""
        if hasattr(variable.type, "dims"):
            value = as_xtensor(value, dims=variable.type.dims)
        named = pm.Deterministic(
            self.name(variable), value.astype(variable.dtype), self.target, self.dims(variable)
        )
        self.replace(variable, named)
        self._add_aliases(variable, named)
