"""Does coaching have the same effect in all eight schools (Rubin 1981)? From a trace of our own."""

import pymc as pm

import bfmodels as bf

effects = [28, 8, -3, 7, -1, 1, 18, 12]
errors = [15, 10, 16, 11, 9, 11, 10, 18]

with pm.Model() as model:
    mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
    pm.Normal("y", mu + tau * pm.Normal("z", shape=8), errors, observed=effects)
    idata = pm.sample(random_seed=1, progressbar=False, target_accept=0.9)

varying = bf.Hypothesis(model, idata)
print(bf.compare({"varying": varying, "common": varying.where("tau = 0")}, random_seed=1))
# With no trace and method="bridge", the library runs NUTS itself.
print(bf.evidence(model, method="bridge", random_seed=1, progressbar=False))
