"""Under which hypothesis, and of which quantities, a comparison of two is best told."""

from bfmodels.core.errors import InputError
from bfmodels.core.model_names import ModelNames
from bfmodels.data.readouts import Role
from bfmodels.results.details import Details
from bfmodels.results.quantities import Quantity
from bfmodels.results.scores import Scores


def free_and_other(scores: Scores, details: Details, a: str, b: str) -> tuple[str, str]:
    """The one that leaves the tested quantities free. If both cut them, that is their parent."""
    names, entries = scores.names, details.entries
    if isinstance(names, ModelNames):
        first, second = (len(names.terms_of(scores.position(name))) for name in (a, b))
        return (b, a) if second > first else (a, b)
    for free, other in ((a, b), (b, a)):
        if entries[other].is_point_in(entries[free]):
            return free, other
    if not (entries[a].wording.tested or entries[b].wording.tested):
        return (a, b) if scores.log_bf(scores.position(a), scores.position(b)) >= 0 else (b, a)
    for name in (a, b, *names):
        own = entries[name].wording
        if not own.tested and own.model == entries[a].wording.model:
            return name, b if name == a else a
    return a, b


def tested_keys(scores: Scores, details: Details, a: str, b: str) -> list[str]:
    """The terms and labels in which they differ."""
    if isinstance(scores.names, ModelNames):
        first, second = (scores.names.terms_of(scores.position(name)) for name in (a, b))
        return [term for term in scores.names.terms if (term in first) != (term in second)]
    one, other = details.entries[a], details.entries[b]
    fixed = [x for x in (*one.fixed, *other.fixed) if one.fixed.get(x) != other.fixed.get(x)]
    fixed *= one.is_point_in(other) or other.is_point_in(one)
    return list(dict.fromkeys([*one.wording.tested, *other.wording.tested, *fixed]))


def quantities_of(details: Details, name: str, *roles: Role) -> list[Quantity]:
    """Those that vary; none if only the evidence is known."""
    try:
        found = [x for role in roles for x in details.entries[name].posterior.quantities(role)]
    except InputError:
        return []
    return [each for each in found if each.marginal.point is None]


def tested_quantities(details: Details, free: str, keys: list[str]) -> list[Quantity]:
    """The contrasts that were named; without any, the elements; without those, the terms' effects."""
    if contrasts := [x for x in quantities_of(details, free, Role.CONTRAST) if x.label in keys]:
        return contrasts
    found = quantities_of(details, free, Role.EFFECT, Role.SPREAD)
    narrowed = {
        x.term for x in found if x.label in keys and x.label != x.term and x.measure == "parameter"
    }
    return [x for x in found if x.label in keys or (x.term in keys and x.term not in narrowed)]
