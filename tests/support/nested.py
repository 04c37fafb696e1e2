"""Small models to restrict with `where`."""

import pymc as pm
from scipy import stats

import bfmodels as bf
from bfmodels import Prior

STANDARD = Prior("Normal", mu=0, sigma=1)


def built(build, idata=None, coords=None, **options):
    with pm.Model(coords=coords) as model:
        build()
    return bf.Hypothesis(model, idata, **options)


def cut(full, **texts):
    return {"full": full} | {name: full.where(text) for name, text in texts.items()}


def normal_logpdf(y, cov, mean=None):
    return stats.multivariate_normal(mean, cov).logpdf(y)


def by_hand(successes, trials, idata=None):
    return built(lambda: pm.Binomial("y", trials, pm.Beta("p", 1, 1), observed=successes), idata)


def means(y, sigma=0.1, prior=STANDARD):
    return bf.declare("Normal", observed=y, by={"mu": range(len(y))}, mu=prior, sigma=sigma)
