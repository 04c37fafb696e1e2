"""The EPRV3 evidence challenge (Nelson et al. 2020, arXiv 1806.04683): how many planets?

The data in examples/planets are the challenge's own (MIT licence, (c) 2017 EPRV3EvidenceChallenge): time,
radial velocity and its error. The likelihood and priors are those that the challenge prescribed.
"""

from pathlib import Path

import numpy as np

DATA = Path(__file__).parents[2] / "examples" / "planets"
BROAD = (1.25, 1e4)


def load(data_set):
    """Times, the noise's eigenvectors and eigenvalues without jitter, and the velocities."""
    t, v, sd = np.loadtxt(DATA / f"rvs_{data_set:04}.txt").T
    lag = t[:, None] - t
    kernel = 3 * np.exp(-(np.sin(np.pi * lag / 20) ** 2 / 0.25 + lag**2 / 50**2) / 2)
    variances, axes = np.linalg.eigh(kernel + np.diag(sd**2))
    return t, axes, variances, v


def period_bounds(data_set, planets, narrow):
    if not narrow:
        return np.tile(BROAD, (planets, 1))
    return np.loadtxt(DATA / f"prior_bounds_{data_set:04}.txt", delimiter=",", usecols=(2, 3))[
        :planets
    ]


def velocity(t, period, amplitude, e, omega, phase, xp=np):
    """The sum over planets, which run along the last axis of each parameter."""
    period, amplitude, e, omega, phase = (
        x[..., None] for x in (period, amplitude, e, omega, phase)
    )
    mean = phase + 2 * np.pi * (t - 300) / period
    anomaly = mean + e * xp.sin(mean) / xp.sqrt(1 - 2 * e * xp.cos(mean) + e**2)
    for _ in range(3):  # Newton's method for Kepler's equation
        anomaly = anomaly - (anomaly - e * xp.sin(anomaly) - mean) / (1 - e * xp.cos(anomaly))
    cos, sin = xp.cos(anomaly), xp.sin(anomaly)
    along = (cos - e) * xp.cos(omega) - xp.sqrt(1 - e**2) * sin * xp.sin(omega)
    return (amplitude * (along / (1 - e * cos) + e * xp.cos(omega))).sum(-2)


def model(data_set, planets, narrow=False):
    import pymc as pm
    import pytensor.tensor as pt

    t, axes, variances, v = load(data_set)
    with pm.Model() as built:
        jitter = pt.expm1(pm.Uniform("log1p_jitter", 0, np.log(100)))
        mean = pm.Uniform("offset", -1000, 1000) * np.ones(len(t))
        if planets:
            low, high = np.log(period_bounds(data_set, planets, narrow)).T
            mean = mean + velocity(
                t,
                pt.exp(pm.Uniform("log_period", low, high, shape=planets)),
                pt.expm1(pm.Uniform("log1p_amplitude", 0, np.log(1000), shape=planets)),
                pm.Truncated("e", pm.Weibull.dist(2, 0.2 * np.sqrt(2)), upper=1, shape=planets),
                pm.Uniform("omega", 0, 2 * np.pi, shape=planets),
                pm.Uniform("phase", 0, 2 * np.pi, shape=planets),
                pt,
            )
        pm.Normal("v", mean @ axes, pt.sqrt(variances + jitter**2), observed=v @ axes)
    return built


def on_unit_cube(data_set, planets, narrow=False):
    """The number of parameters, and the log likelihood of (n, dim) points, for nested samplers."""
    t, axes, variances, v = load(data_set)
    low, high = np.log(period_bounds(data_set, planets, narrow)).T

    def log_likelihood(u):
        mean = (2000 * u[:, 1:2] - 1000) * np.ones(len(t))
        if planets:
            p, k, e, omega, phase = np.split(u[:, 2:], 5, axis=1)
            e = 0.2 * np.sqrt(-2 * np.log1p(-e * (1 - np.exp(-12.5))))
            mean = mean + velocity(
                t,
                np.exp(low + (high - low) * p),
                1000**k - 1,
                e,
                2 * np.pi * omega,
                2 * np.pi * phase,
            )
        spread = variances + (100 ** u[:, :1] - 1) ** 2
        return -(((v - mean) @ axes) ** 2 / spread + np.log(2 * np.pi * spread)).sum(1) / 2

    return 2 + 5 * planets, log_likelihood
