"""A regression's priors, as lines of notation and as clauses for a paragraph."""

import math
from dataclasses import dataclass, field

from bfmodels.core.prior import Prior
from bfmodels.core.wording import distribution_in_words
from bfmodels.data.terms import Coding
from bfmodels.hypotheses.bell_prior import BellPrior
from bfmodels.hypotheses.glm.family import Family


@dataclass
class Statement:
    family: Family
    effect_prior: BellPrior
    lines: list[str] = field(default_factory=list)
    _of_effects: list[str] = field(default_factory=list)
    _of_others: list[str] = field(default_factory=list)

    @property
    def clauses(self) -> tuple[str, ...]:
        return (*dict.fromkeys(self._of_effects), *self._of_others)

    def add(self, name: str, prior: Prior, meaning: str, *, is_default: bool = False) -> None:
        """A default's numbers come from the data, so three digits of them are quoted."""
        self.lines.append(f"{name} ~ {prior}")
        if is_default:
            prior = Prior(
                prior.family, **{k: float(f"{x:.3g}") for k, x in prior.parameters.items()}
            )
        self._of_others.append(f"{meaning} had {distribution_in_words(prior)}")

    def add_correlations(self, name: str, eta: float, group: str) -> None:
        self.lines.append(f"{name} ~ LKJCorr(eta={eta:g})")
        self._of_others.append(f"the correlations across {group} had an LKJ({eta:g}) prior")

    def add_default_effect(self, name: str, coding: Coding, width: str) -> None:
        prior = self.effect_prior
        kind = "ZeroSum" * bool(coding.factors and coding.is_crossed) + prior.stated.family
        degrees = f"nu={prior.df:g}, " * ("nu" in prior.stated.parameters)
        self.lines.append(
            f"{name} ~ {kind}({degrees}{'sigma' if prior.df == math.inf else 'scale'}={width})"
        )
        unit = "in residual sds" if self.family.effect_unit else f"on the {self.family.scale} scale"
        self._of_effects.append(f"the standardised effects ({unit}) each had {prior.in_words}")
