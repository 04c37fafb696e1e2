"""Spellings of discrete latent variables, against PyMC's own density summed over all their values."""

import warnings
from itertools import product

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy.special import logsumexp

import bfmodels as bf
from bfmodels.backend.density.log_density import Density
from bfmodels.backend.discrete.summed_density import summed
from tests.support.labelled import CHAINS, hidden_markov


def data(n):
    return np.random.default_rng(n).normal(size=n)


def labels(n):
    z = pm.Categorical("z", pm.Dirichlet("w", np.ones(3)), shape=n)
    pm.Normal("y", pm.Normal("m", shape=3)[z], pm.HalfNormal("s", shape=3)[z], observed=data(n))


def outliers(n):
    z = pm.Bernoulli("z", pm.Beta("p", 1, 5), shape=n)
    pm.StudentT(
        "y", 4, pm.Normal("m"), sigma=pm.math.switch(z, 5, pm.HalfNormal("s")), observed=data(n)
    )


def occupancy(n):
    z = pm.Bernoulli("z", pm.Beta("psi", 1, 1), shape=n)
    pm.Bernoulli("y", z[:, None] * pm.Beta("p", 1, 1), observed=data(3 * n).reshape(n, 3) > 0.8)


def abundance(n):
    z = pm.Truncated("z", pm.Poisson.dist(pm.Gamma("rate", 2, 1)), upper=2, shape=n)
    pm.Binomial("y", z, pm.Beta("p", 1, 1), observed=(data(2 * n).reshape(2, n) > 0).astype(int))


def classes_of_people(n):
    z, person = pm.DiscreteUniform("z", 1, 2, shape=n), np.arange(3 * n) % n
    slopes = pm.Normal("b", shape=(2, 2))[z[person] - 1]
    pm.Normal("y", (slopes * data(6 * n).reshape(-1, 2)).sum(axis=1), observed=data(3 * n))


def indicators_by_matrix(n):
    z = pm.Bernoulli("z", 0.3, shape=n)
    pm.Normal("y", np.repeat(np.eye(n), 2, axis=0) @ (z * pm.Normal("b")), observed=data(2 * n))


def spike_and_slab(n):
    b = pm.Normal("b", 0, pt.as_tensor([0.1, 2.0])[pm.Bernoulli("z", 0.5, shape=n)])
    pm.Normal("y", b.sum(), observed=data(3))


def missing_categories(n):
    given = np.ma.masked_array(np.arange(2 * n) % 3, np.arange(2 * n) % 2)
    x = pm.Categorical("x", pm.Dirichlet("w", np.ones(3)), observed=given)
    pm.Normal("y", pm.Normal("m", shape=3)[x], observed=data(2 * n))


def raters(n):
    z = pm.Categorical("z", [0.3, 0.7], shape=n)
    confusion, item = pm.Dirichlet("c", np.ones((2, 2, 2))), np.arange(2 * n) // 2
    pm.Categorical("y", confusion[np.arange(2 * n) % 2, z[item]], observed=1 * (data(2 * n) > 0))


def vectors(n):
    z, root = pm.Bernoulli("z", 0.5, shape=n), np.array([[1, 0], [0.5, 1]])
    pm.MvNormal("y", pm.Normal("m", shape=(2, 2))[z], chol=root, observed=data(2 * n).reshape(n, 2))


def nested_labels(n):
    hub, z = pm.Bernoulli("hub", 0.5), pm.Bernoulli("z", 0.4, shape=n)
    pm.Normal("y", pm.Normal("m", shape=(2, 2))[hub, z], observed=data(n))


def censored(n):
    z = pm.Bernoulli("z", 0.4, shape=n)
    pm.Censored(
        "y", pm.Normal.dist(pm.Normal("m") * z, 1 + z), upper=0.5, observed=np.minimum(data(n), 0.5)
    )


def weighted_potential(n):
    z, logs = pm.Bernoulli("z", 0.4, shape=n), pm.logp(pm.Normal.dist(pm.Normal("m")), data(n))
    pm.Potential("y", 2 - 0.5 * (pt.dot(z, -logs) + pt.mean((1 - z) * data(n) ** 2)))


def bounded_by_a_label(n):
    pm.Normal("y", pm.Uniform("b", 0, 1 + pm.Bernoulli("z", 0.4, shape=n)), observed=data(n))


def second_order(n):
    z = pm.Bernoulli("z", 0.5, shape=n)
    pm.Potential("y", pm.Normal("m", shape=(2, 2, 2))[z[:-2], z[1:-1], z[2:]])


def model_of(build, n):
    if isinstance(build, str):
        return hidden_markov(build, n).model
    with pm.Model() as model, warnings.catch_warnings(action="ignore"):
        build(n)
    return model


SPELLINGS = [
    labels,
    outliers,
    occupancy,
    abundance,
    classes_of_people,
    indicators_by_matrix,
    spike_and_slab,
    missing_categories,
    raters,
    vectors,
    nested_labels,
    censored,
    weighted_potential,
    bounded_by_a_label,
    second_order,
    *CHAINS,
]


def by_pymc(model, space, points):
    values = [model.rvs_to_values[x.rv] for x in (*space.blocks, *space.labels)]
    logp = pytensor.function(values, model.logp(), mode=pytensor.compile.Mode("py", None))
    lows = np.repeat(
        [space.whole.discrete[x.rv].low for x in space.labels], [x.size for x in space.labels]
    )

    def at(point, states):
        own = [point[x.columns].reshape(x.value_shape) for x in space.blocks]
        return logp(*own, *((lows + states)[x.columns].reshape(x.shape) for x in space.labels))

    with np.errstate(all="ignore"):
        return [logsumexp([at(x, z) for z in product(*map(range, space.counts))]) for x in points]


@pytest.mark.parametrize("build", SPELLINGS, ids=lambda x: getattr(x, "__name__", x))
def test_the_sum_and_its_gradient(build):
    model, rng = model_of(build, 4), np.random.default_rng(0)
    density = summed(Density.of(model))
    points = rng.normal(size=(2, density.space.dim))
    values, slopes = density.target.value_and_gradient(points)
    if build is not abundance:  # PyMC gives it a transform
        assert values == pytest.approx(by_pymc(model, density.space, points))
    steps = 1e-6 * np.eye(density.space.dim)
    differences = [(density.values(points + x) - density.values(points - x)) / 2e-6 for x in steps]
    assert slopes == pytest.approx(np.transpose(differences), abs=1e-5)
    many = summed(Density.of(model_of(build, 14)))
    many.confirm(rng.normal(size=(8, many.space.dim)), rng)
    assert many.values.work < 8 * density.values.work


def test_a_dependence_that_was_not_read_is_refused(monkeypatch):
    def own_label_only(self, left, right):
        return [(right, scopes.picking(np.arange(3), 3))]

    from bfmodels.backend.graph import scopes

    monkeypatch.setattr(scopes.Scopes, "_multiplied", own_label_only)
    with pm.Model() as model:
        pm.Normal("y", np.ones((3, 3)) @ pm.Bernoulli("z", 0.5, shape=3), observed=[1, 2, 1])
    with pytest.raises(bf.EstimationError, match="depend on each other"):
        bf.evidence(model, random_seed=0)


def test_a_range_that_is_guessed_must_hold_all_the_mass():
    with pm.Model() as model:
        table = pt.log(pt.as_tensor([0.3, 0.3, 0.2]))
        z = pm.CustomDist("z", logp=lambda z: table[z], dtype="int64")
        pm.Normal("y", z, observed=1)
    with pytest.raises(bf.ModelError, match="'z' does not sum to 1 over the values 0 to 2"):
        bf.evidence(model)
