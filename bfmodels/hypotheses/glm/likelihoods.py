"""Likelihoods that PyMC lacks, or takes many times as long over."""

import math
from typing import Any

import pymc as pm
import pytensor.tensor as pt


def _normal_tails(x: Any) -> tuple[Any, Any]:
    """The masses below and above, each with all its digits, from one error function."""
    smaller = pt.erfc(pt.switch(x < 0, -x, x) / math.sqrt(2)) / 2
    return pt.switch(x < 0, smaller, 1 - smaller), pt.switch(x < 0, 1 - smaller, smaller)


def normal_log_odds(x: Any) -> Any:
    below, above = _normal_tails(x)
    return pt.log(below / above)


def ordered_probit(name: str, eta: Any, cutpoints: Any, observed: Any, **_: Any) -> Any:
    """Each category's mass is a difference within the nearer tail."""
    below, above = _normal_tails(cuts := cutpoints - pt.atleast_1d(eta)[:, None])
    inner = pt.switch(cuts[:, :-1] > 0, above[:, :-1] - above[:, 1:], below[:, 1:] - below[:, :-1])
    p = pt.concatenate([below[:, :1], inner, above[:, -1:]], axis=1)
    return pm.Categorical(name, p=p, observed=observed)


class ShiftedLogNormal:
    """Has the two calls of a PyMC distribution."""

    def __call__(self, name: str, mu: Any, sigma: Any, shift: Any, observed: Any) -> Any:
        return pm.CustomDist(name, mu, sigma, shift, dist=_shifted, observed=observed)

    def dist(self, mu: Any, sigma: Any, shift: Any, shape: Any) -> Any:
        return pm.CustomDist.dist(mu, sigma, shift, dist=_shifted, shape=shape)


def _shifted(mu: Any, sigma: Any, shift: Any, size: Any) -> Any:
    return shift + pm.LogNormal.dist(mu, sigma, size=size)
