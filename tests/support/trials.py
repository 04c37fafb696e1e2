"""Simulated trials of subjects by items, with an outcome of every family."""

import numpy as np
import pandas as pd
from scipy.special import expit

# The outcome, and the arguments of glm, of each family and link.
KINDS = {
    "exgaussian": ("exgaussian", {"family": "exgaussian"}),
    "shifted_lognormal": ("shifted", {"family": "shifted_lognormal"}),
    "gamma": ("gamma", {"family": "gamma"}),
    "weibull": ("weibull", {"family": "weibull"}),
    "beta": ("share", {"family": "beta"}),
    "zero_inflated_poisson": ("zip", {"family": "zero_inflated_poisson"}),
    "zero_inflated_negativebinomial": ("zinb", {"family": "zero_inflated_negativebinomial"}),
    "probit": ("correct", {"family": "bernoulli", "link": "probit"}),
    "ordinal probit": ("rating", {"family": "cumulative", "link": "probit"}),
    "censored lognormal": ("censored(cut, status)", {"family": "lognormal"}),
    "censored weibull": ("censored(cut, status)", {"family": "weibull"}),
    "correlated": ("rt", {"family": "lognormal", "correlated": True}),
}


def trials(subjects=40, items=40, effect=0.25, seed=0, slopes=0.4):
    rng = np.random.default_rng(seed)
    subject, item = np.divmod(np.arange(subjects * items), items)
    sign, size = (subject + item) % 2 - 0.5, len(subject)
    linear = effect * sign
    for unit, count in ((subject, subjects), (item, items)):
        linear = (
            linear + rng.normal(0, 0.6, count)[unit] + sign * rng.normal(0, slopes, count)[unit]
        )
    correct = (linear + 0.8 + rng.logistic(size=size) > 0).astype(int)
    rt, mean = np.exp(6.3 + 0.25 * (linear + rng.normal(size=size))), np.exp(0.25 * linear)
    kept, share = rng.random(size) < 0.75, expit(0.5 * linear)
    return pd.DataFrame(
        {
            "subject": subject,
            "item": item,
            "cue": np.where(sign > 0, "valid", "invalid"),
            "correct": correct,
            "rt": rt,
            "cut": rt.clip(max=800),
            "status": np.where(rt > 800, "right", "none"),
            "exgaussian": 500 + 60 * (linear + rng.normal(size=size)) + rng.exponential(120, size),
            "shifted": 200 + rt,
            "gamma": 30 * mean * rng.gamma(16, size=size),
            "weibull": 600 * mean * rng.weibull(4, size),
            "share": rng.beta(12 * share, 12 * (1 - share)),
            "zip": kept * rng.poisson(4 * mean**2),
            "zinb": kept * rng.poisson(mean**2 * rng.gamma(4, size=size)),
            "rating": np.digitize(linear + rng.normal(size=size), [-1.2, -0.3, 0.4, 1.3]),
        }
    )
