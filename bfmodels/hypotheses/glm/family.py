"""What a row of the table of families holds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from bfmodels.core.prior import Prior
from bfmodels.hypotheses.glm.outcomes import Outcome, OutcomeKind


@dataclass(frozen=True)
class Parameter:
    """One of a family's own parameters: its default prior, and further options for PyMC."""

    name: str
    meaning: str
    prior: Callable[[Outcome], Prior]
    options: Callable[[Outcome], Mapping[str, Any]] = lambda _: {}


@dataclass(frozen=True)
class Predictor:
    """What a likelihood is made from: the linear predictor and the family's own parameters."""

    linear: Any
    parameters: Mapping[str, Any]
    outcome: Outcome


@dataclass(frozen=True)
class ResidualSd:
    """On the link scale, from the family's parameters. ``text`` has their names in braces."""

    text: str
    value: Callable[[Mapping[str, Any]], Any]


@dataclass(frozen=True)
class Family:
    """A likelihood with its link.

    Attributes
    ----------
    name, aliases
        In lower case. Hyphens, underscores and spaces do not matter in what the user writes.
    title
        In a paragraph's words.
    link
        As ``link=`` names it.
    ratio
        What the exponential of an effect is; None if it has no such meaning.
    outcome
        How the formula's left side is read and checked.
    distribution, arguments
        The PyMC distribution, and its keyword arguments.
    mean
        The expected outcome, for the marginal means.
    parameters
        Those beside the linear predictor. ``priors=`` can replace their priors by name.
    effect_unit
        In which the effects are standardised; None for the link scale's own.
    has_intercept
        False if the family's own parameters take its place.
    """

    name: str
    title: str
    outcome: OutcomeKind
    distribution: Any
    arguments: Callable[[Predictor], Mapping[str, Any]]
    mean: Callable[[Predictor], Any]
    parameters: tuple[Parameter, ...] = ()
    effect_unit: ResidualSd | None = None
    link: str = "identity"
    ratio: str | None = None
    has_intercept: bool = True
    aliases: tuple[str, ...] = ()

    @property
    def scale(self) -> str:
        """That of the linear predictor, in a paragraph's words."""
        return {"identity": "outcome's", "logit": "log-odds"}.get(self.link, self.link)
