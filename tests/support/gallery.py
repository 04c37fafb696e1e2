"""Ordinary models in the style of PyMC's example gallery, on simulated data. None may be refused."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

GALLERY = {}
ORDERED = pm.distributions.transforms.ordered


def listed(build):
    def make():
        with pm.Model() as model:
            build(np.random.default_rng(len(build.__name__)))
        return model

    GALLERY[build.__name__] = make
    return make


@listed
def robust_regression(rng):
    x = rng.normal(size=60)
    mu = pm.Normal("a", 0, 10) + pm.Normal("b", 0, 10) * x
    pm.StudentT(
        "y",
        pm.Gamma("nu", 2, 0.1),
        mu=mu,
        sigma=pm.HalfCauchy("s", 5),
        observed=1 + x + rng.standard_t(3, 60),
    )


@listed
def logistic_on_raw_scales(rng):
    age, income = rng.normal(50, 10, 200), rng.normal(4e4, 1e4, 200)
    b = pm.Normal("b", 0, [10, 1, 1e-3])
    pm.Bernoulli(
        "y", logit_p=b[0] + b[1] * age + b[2] * income, observed=age + rng.normal(0, 15, 200) > 50
    )


@listed
def negative_binomial_with_exposure(rng):
    x, exposure = rng.normal(size=80), rng.uniform(1, 5, 80)
    mu = exposure * pt.exp(pm.Normal("a") + pm.Normal("b") * x)
    pm.NegativeBinomial(
        "y",
        mu=mu,
        alpha=pm.Exponential("alpha", 0.5),
        observed=rng.poisson(exposure * rng.gamma(2, 1, 80)),
    )


@listed
def zero_inflated_poisson(rng):
    y = rng.poisson(3, 100) * (rng.random(100) < 0.7)
    pm.ZeroInflatedPoisson("y", pm.Beta("psi", 1, 1), pm.Gamma("mu", 2, 0.1), observed=y)


@listed
def hurdle_gamma(rng):
    y = rng.gamma(2, 1, 80) * (rng.random(80) < 0.6)
    pm.HurdleGamma("y", pm.Beta("psi", 2, 2), pm.LogNormal("a"), pm.LogNormal("b"), observed=y)


@listed
def ordinal_regression(rng):
    x = rng.normal(size=120)
    cuts = pm.Normal("cuts", [-1, 0, 1], 2, transform=ORDERED, initval=[-1, 0, 1])
    pm.OrderedLogistic(
        "y",
        pm.Normal("b") * x,
        cuts,
        observed=np.digitize(x + rng.logistic(size=120), [-1, 0, 1.5]),
    )


@listed
def multinomial_logit(rng):
    x = np.column_stack([np.ones(90), rng.normal(size=90)])
    y = np.argmax(x @ [[0, 0, 0], [1, 0, -1]] + rng.gumbel(size=(90, 3)), axis=1)
    pm.Categorical(
        "y", pm.math.softmax(x @ pm.ZeroSumNormal("b", 2, shape=(2, 3)), axis=1), observed=y
    )


@listed
def dirichlet_multinomial(rng):
    y = rng.multinomial(40, rng.dirichlet([6, 3, 2, 1], 12))
    pm.DirichletMultinomial(
        "y", 40, pm.LogNormal("size", 1, 1) * pm.Dirichlet("p", np.ones(4)), observed=y
    )


@listed
def censored_survival(rng):
    x, limit = rng.normal(size=70), rng.uniform(1, 3, 70)
    times = pm.Weibull.dist(pm.Gamma("shape", 2, 1), pt.exp(pm.Normal("a") + pm.Normal("b") * x))
    pm.Censored(
        "y", times, None, limit, observed=np.minimum(rng.weibull(1.5, 70) * np.exp(0.5 * x), limit)
    )


@listed
def truncated_regression(rng):
    x = rng.uniform(-2, 2, 150)
    y = x + rng.normal(size=150)
    kept = np.abs(y) < 1.5
    pm.TruncatedNormal(
        "y",
        pm.Normal("b") * x[kept],
        pm.HalfNormal("s", 2),
        lower=-1.5,
        upper=1.5,
        observed=y[kept],
    )


@listed
def discrete_change_point(rng):
    switch = pm.DiscreteUniform("switch", 0, 59)
    rate = pm.math.switch(
        np.arange(60) < switch, pm.Exponential("early", 1), pm.Exponential("late", 1)
    )
    pm.Poisson("y", rate, observed=rng.poisson(np.repeat([3, 1], [25, 35])))


@listed
def smooth_change_point(rng):
    t = np.arange(50)
    step = pm.Normal("step", 0, 3) * pm.math.sigmoid(t - pm.Uniform("when", 0, 50))
    pm.Normal(
        "y",
        pm.Normal("level") + step,
        pm.HalfNormal("s"),
        observed=2.0 * (t > 20) + rng.normal(size=50),
    )


@listed
def variable_selection(rng):
    x = rng.normal(size=(50, 3))
    effects = pm.Bernoulli("included", 0.5, shape=3) * pm.Normal("b", shape=3)
    pm.Normal("y", x @ effects, pm.HalfNormal("s"), observed=x @ [1, 0.3, 0] + rng.normal(size=50))


@listed
def mixture_with_label_switching(rng):
    y = rng.normal(rng.choice([-4, 0, 4], 150), 1)
    pm.NormalMixture(
        "y",
        pm.Dirichlet("w", np.ones(3)),
        pm.Normal("mu", 0, 5, shape=3),
        pm.LogNormal("s", 0, 0.5, shape=3),
        observed=y,
    )


@listed
def ordered_mixture(rng):
    means = pm.Normal("mu", 0, 4, shape=2, transform=ORDERED, initval=[-1, 1])
    pm.NormalMixture(
        "y",
        pm.Dirichlet("w", [2, 2]),
        means,
        pm.HalfNormal("s", 2),
        observed=rng.normal(rng.choice([-2, 1.5], 100)),
    )


@listed
def marginal_gaussian_process(rng):
    x = np.sort(rng.uniform(0, 6, 30))
    cov = pm.HalfNormal("eta", 2) ** 2 * pm.gp.cov.Matern52(1, pm.Gamma("length", 2, 1))
    pm.gp.Marginal(cov_func=cov).marginal_likelihood(
        "y", x[:, None], np.sin(x) + rng.normal(0, 0.3, 30), sigma=pm.HalfNormal("s")
    )


@listed
def latent_gaussian_process(rng):
    x = np.linspace(0, 5, 20)
    cov = pm.HalfNormal("eta") ** 2 * pm.gp.cov.ExpQuad(1, pm.InverseGamma("length", 5, 5))
    pm.Poisson(
        "y",
        pt.exp(1 + pm.gp.Latent(cov_func=cov).prior("f", x[:, None])),
        observed=rng.poisson(np.exp(1 + np.sin(x))),
    )


@listed
def hilbert_space_process(rng):
    x = np.linspace(0, 10, 80)
    cov = pm.HalfNormal("eta", 2) ** 2 * pm.gp.cov.Matern52(1, pm.InverseGamma("length", 4, 6))
    f = pm.gp.HSGP(m=[15], c=1.5, cov_func=cov).prior("f", x[:, None])
    pm.Normal("y", f, pm.HalfNormal("s"), observed=np.sin(x) + rng.normal(0, 0.5, 80))


@listed
def autoregression(rng):
    y = np.convolve(rng.normal(size=120), 0.6 ** np.arange(20))[:120]
    pm.AR(
        "y",
        pm.Normal("rho", shape=3),
        pm.HalfNormal("s", 2),
        constant=True,
        init_dist=pm.Normal.dist(0, 3),
        observed=y,
    )


@listed
def state_space_with_scan(rng):
    y = np.cumsum(rng.normal(0, 0.4, 40)) + rng.normal(0, 0.5, 40)

    def kalman(observation, mean, variance, drift, noise):
        gain = variance / (variance + noise)
        return mean + gain * (observation - mean), (1 - gain) * variance + drift

    drift, noise, start = (
        pm.HalfNormal("drift") ** 2,
        pm.HalfNormal("noise") ** 2,
        [pt.zeros(()), pt.ones(())],
    )
    states = pytensor.scan(
        kalman, pt.as_tensor(y[:-1]), start, [drift, noise], return_updates=False
    )
    mean, variance = (
        pt.concatenate([first[None], rest]) for first, rest in zip(start, states, strict=True)
    )
    pm.Normal("y", mean, pt.sqrt(variance + noise), observed=y)


@listed
def stochastic_volatility(rng):
    h = pm.GaussianRandomWalk(
        "h", sigma=pm.Gamma("step", 4, 15), init_dist=pm.Normal.dist(), shape=60
    )
    pm.Normal("y", 0, pt.exp(h), observed=rng.normal(0, np.exp(np.cumsum(rng.normal(0, 0.25, 60)))))


@listed
def lkj_slopes(rng):
    group, x = np.repeat(np.arange(15), 10), rng.normal(size=150)
    truth = rng.multivariate_normal([1, 0.5], [[1, 0.3], [0.3, 0.4]], 15)[group]
    chol, _, _ = pm.LKJCholeskyCov("chol", n=2, eta=2, sd_dist=pm.Exponential.dist(1))
    own = (pm.Normal("mean", 0, 3, shape=2) + pm.Normal("z", shape=(15, 2)) @ chol.T)[group]
    pm.Normal(
        "y",
        own[:, 0] + own[:, 1] * x,
        pm.HalfNormal("s"),
        observed=rng.normal(truth[:, 0] + truth[:, 1] * x),
    )


@listed
def centred_multilevel(rng):
    county = rng.integers(25, size=200)
    level = pm.Normal("level", pm.Normal("mean", 0, 5), pm.Exponential("spread", 1), shape=25)
    pm.Normal(
        "y",
        level[county],
        pm.Exponential("s", 1),
        observed=rng.normal(rng.normal(1, 0.3, 25)[county], 0.8),
    )


@listed
def item_response(rng):
    y = rng.normal(size=(30, 1)) - rng.normal(size=8) + rng.logistic(size=(30, 8)) > 0
    gap = pm.Normal("ability", shape=(30, 1)) - pm.Normal("difficulty", 0, 2, shape=8)
    pm.Bernoulli("y", logit_p=pm.LogNormal("slope", 0, 0.3, shape=8) * gap, observed=y)


@listed
def horseshoe_regression(rng):
    x = rng.normal(size=(60, 8))
    b = pm.Normal("z", shape=8) * pm.HalfCauchy("local", 1, shape=8) * pm.HalfNormal("overall", 0.5)
    pm.Normal("y", x @ b, pm.HalfNormal("s"), observed=x[:, 0] * 1.5 + rng.normal(size=60))


@listed
def missing_predictor(rng):
    x = rng.normal(size=40)
    seen = pm.Normal("x", pm.Normal("centre"), 1, observed=np.where(np.arange(40) < 5, np.nan, x))
    pm.Normal("y", pm.Normal("b") * seen, pm.HalfNormal("s"), observed=x + rng.normal(0, 0.7, 40))


@listed
def circular_data(rng):
    pm.VonMises(
        "y",
        pm.VonMises("direction", 0, 0.5),
        pm.HalfNormal("kappa", 5),
        observed=rng.vonmises(3.1, 3, 40),
    )


@listed
def spatial_counts(rng):
    ring = np.roll(np.eye(12), 1, 0) + np.roll(np.eye(12), -1, 0)
    field = pm.HalfNormal("spread") * pm.ICAR("field", ring.astype(int))
    pm.Poisson(
        "y",
        pt.exp(pm.Normal("level", 2) + field),
        observed=rng.poisson(np.exp(2 + 0.6 * np.sin(np.arange(12) / 2))),
    )
