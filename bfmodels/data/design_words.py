"""A design in a researcher's words."""

from collections.abc import Collection

from bfmodels.core.wording import counted, in_a_list
from bfmodels.data.frames import Terms
from bfmodels.data.terms import Term, term_name

_MOST_TERMS = 12


def _by_grouping(terms: Terms) -> dict[Term, list[Term]]:
    return {x: [slope for slope, own in terms.random if own == x] for _, x in terms.random}


def sample_in_words(terms: Terms) -> str:
    units = [
        f"{counted(len(terms.units(groups).levels), 'level')} of {term_name(groups)}"
        for groups in _by_grouping(terms)
    ]
    return counted(terms.rows, "observation") + (f" from {in_a_list(units)}" if units else "")


def terms_in_words(terms: Terms, outcome: str) -> str:
    """As in "y on a and b, with random intercepts by id"."""
    fixed = in_a_list(map(term_name, terms.fixed), _MOST_TERMS)
    random = []
    for groups, slopes in _by_grouping(terms).items():
        named = in_a_list((term_name(each) for each in slopes if each), _MOST_TERMS)
        parts = ["intercepts"] * (() in slopes) + [f"slopes of {named}"] * bool(named)
        random.append(f"random {in_a_list(parts)} by {term_name(groups)}")
    said = f"{outcome} on {fixed}" if fixed else outcome
    return f"{said}, with {', and '.join(random)}" if random else said


def assumptions_of(
    terms: Terms, correlated: Collection[tuple[tuple[Term, ...], Term]] = ()
) -> tuple[str, ...]:
    has_several = any(
        (len(slopes) > 1 or terms.slope_coding(slopes[0], groups).width > 1)
        and not any(own == groups and len(joint) == len(slopes) for joint, own in correlated)
        for groups, slopes in _by_grouping(terms).items()
    )
    which = "Random effects with no stated correlation" if correlated else "The random effects"
    return (f"{which} are assumed to be uncorrelated.",) * has_several
