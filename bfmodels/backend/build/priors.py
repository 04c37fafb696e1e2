"""Turn `Prior` descriptions into PyMC variables."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable

from bfmodels.backend.build.settings import setting
from bfmodels.backend.graph.shapes import shapes_of
from bfmodels.core.errors import BayesFactorError, InputError, unknown_name
from bfmodels.core.prior import COMPONENTS, Prior, in_pymc_terms

# These shape a distribution's graph, so they cannot be settings that are varied later.
_STRUCTURAL = frozenset(
    {
        "n",
        "N",
        "K",
        "k",
        "c",
        "steps",
        "n_zerosum_axes",
        "lower",
        "upper",
        "shape",
        "initval",
        "constant",
        "ar_order",
        "compute_corr",
        "store_in_trace",
    }
)
_GENERAL = ("shape", "transform", "initval")
_NOT_PARAMETERS = ("cls", "self", "name", "size")


def distribution_class(family: str) -> Any:
    known = [name for name in pm.distributions.__all__ if hasattr(getattr(pm, name), "dist")]
    if family not in known:
        raise unknown_name("PyMC distribution", family, known)
    return getattr(pm, family)


def parameter_names(family: str) -> list[str]:
    cls = distribution_class(family)
    names = [
        name
        for source in (cls.dist, cls.__new__)
        if source is not pm.Distribution.__new__
        for name, each in inspect.signature(source).parameters.items()
        if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL) and name not in _NOT_PARAMETERS
    ]
    if family.startswith("Ordered"):  # these wrappers hide their signature
        names += ["eta", "cutpoints", "sigma", "n"]
    return list(dict.fromkeys(names))


def create(
    family: str, name: str | None, parameters: Mapping[str, Any], **options: Any
) -> Variable:
    """A variable of the model in context, or a bare distribution if it has no name."""
    cls, arguments = distribution_class(family), in_pymc_terms(family, parameters)
    for key in arguments:
        if key not in (*parameter_names(family), *_GENERAL):
            raise unknown_name(f"parameter of {family}:", key, parameter_names(family))
    try:
        return cls.dist(**arguments) if name is None else cls(name, **arguments, **options)
    except BayesFactorError:
        raise
    except (TypeError, ValueError, AssertionError, IndexError, pm.exceptions.ShapeError) as error:
        given = ", ".join(arguments) or "no parameters"
        raise InputError(
            f"PyMC cannot build {name or 'a'} {family} from {given}: {error}"
        ) from error


def build_prior(prior: Prior, name: str | None, stem: str = "", **options: Any) -> Variable:
    """A prior's variable. Its nested priors become variables named ``<name>_<parameter>``."""
    parameters = {
        key: build_parameter(key, value, f"{name or stem}_{key}")
        for key, value in prior.parameters.items()
    }
    for key, value in parameters.items():
        is_number = isinstance(value, int | float | np.number | np.ndarray) and np.ndim(value) == 0
        if is_number and (key not in _STRUCTURAL or (prior.family == "Uniform" and key != "shape")):
            parameters[key] = setting(float(value), f"{name or stem}_{key}", key)
    return create(prior.family, name, parameters, **options)


def build_parameter(key: str, value: Any, name: str, **options: Any) -> Any:
    if isinstance(value, list):
        return [build_parameter(key, each, f"{name}_{n}") for n, each in enumerate(value)]
    if not isinstance(value, Prior):
        return value
    return (
        build_prior(value, None, name) if key in COMPONENTS else build_prior(value, name, **options)
    )


def build_by_group(model: pm.Model, prior: Prior, name: str, levels: list[Any]) -> Variable:
    """One value for each group, along the dimension ``<name>_group``."""
    dim = f"{name}_group"
    model.add_coord(dim, levels)
    if prior.family == "ZeroSumNormal":
        return build_prior(prior, name, dims=dim)
    with pm.Model(model=None):
        single = build_prior(prior, name)
    if single.ndim == 0:
        return build_prior(prior, name, dims=dim)
    if single.owner.op.ndim_supp == 0 and single.type.shape == (len(levels),):
        return build_prior(prior, name, dims=dim)  # the prior's own parameters differ by group
    own = tuple(f"{name}_dim_{axis}" for axis in range(single.ndim))
    for each, size in zip(own, shapes_of([single])[0], strict=True):
        model.add_coord(each, range(size))
    unshaped = {key: value for key, value in prior.parameters.items() if key != "shape"}
    return build_prior(Prior(prior.family, **unshaped), name, dims=(dim, *own))


def require_matching_shape(observed: Variable, shape: tuple[int, ...]) -> None:
    """PyMC takes an observed variable's shape from its data and notices a misfit only later."""
    try:
        pm.logp(observed, pt.tensor(shape=shape, dtype=observed.dtype))
    except (ValueError, TypeError) as error:
        raise InputError(
            f"The parameters do not fit observed, of shape {shape}: {error}"
        ) from error
