"""What a model cannot say about itself: the role of each Potential, and its relatives."""

import uuid
from collections.abc import Mapping
from weakref import WeakKeyDictionary

import pymc as pm

from bfmodels.core.errors import InputError, require_choice

_ATTRIBUTE, _LINEAGE = "_bfmodels_potentials", "_bfmodels_lineage"
_USERS_LINEAGES: WeakKeyDictionary[pm.Model, str] = WeakKeyDictionary()  # theirs stay unchanged


def attach_roles(model: pm.Model, roles: Mapping[str, str]) -> None:
    """Make a generated model carry its labels, so that it can be handed back bare."""
    setattr(model, _ATTRIBUTE, dict(roles))


def potential_roles(model: pm.Model, given: Mapping[str, str] | None) -> dict[str, str]:
    if given is not None and not isinstance(given, Mapping):
        raise InputError('potentials must map each Potential\'s name to "prior" or "likelihood".')
    # A variable may need a label too: a cut latent one, or an observed one with its own logp.
    labelled = {*model.potentials, *model.basic_RVs}
    for name, role in (given or {}).items():
        require_choice(
            "Potential", name, [key for key, x in model.named_vars.items() if x in labelled]
        )
        require_choice(f"label for the Potential {name!r}:", role, ["prior", "likelihood"])
    return {**getattr(model, _ATTRIBUTE, {}), **(given or {})}


def attach_lineage(model: pm.Model, lineage: str) -> pm.Model:
    setattr(model, _LINEAGE, lineage)
    return model


def lineage_of(model: pm.Model) -> str:
    """Models of one lineage mean the same by the improper priors that they share."""
    return getattr(model, _LINEAGE, None) or _USERS_LINEAGES.setdefault(model, uuid.uuid4().hex)
