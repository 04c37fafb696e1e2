"""Models with many discrete latent variables, each beside its marginal form."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

import bfmodels as bf

CHAINS = ("logp", "potential", "scan", "variables")


def mixture(*, labels, rows=1_000, count=3):
    rng = np.random.default_rng(0)
    y = rng.normal(3.5 * rng.integers(count, size=rows) - 3, 1)
    with pm.Model() as model:
        w = pm.Dirichlet("w", np.ones(count))
        mu, sigma = pm.Normal("mu", 0, 5, shape=count), pm.HalfNormal("sigma", 2, shape=count)
        if labels:
            z = pm.Categorical("z", w, shape=rows)
            pm.Normal("y", mu[z], sigma[z], observed=y)
        else:
            pm.NormalMixture("y", w, mu, sigma, observed=y)
    return bf.Hypothesis(model)


def chain_data(steps, count):
    rng, states = np.random.default_rng(1), [0]
    for _ in range(steps - 1):
        states.append(states[-1] if rng.random() < 0.85 else rng.integers(count))
    return rng.normal(2.5 * np.array(states), 1)


def _forward(y, moves, mu, sigma, _):
    rows = pm.logp(pm.Normal.dist(mu, sigma), y[:, None])
    logs = pytensor.scan(
        lambda row, last, moves: row + pt.logsumexp(last[:, None] + moves, axis=0),
        sequences=[rows[1:]],
        outputs_info=[rows[0] - pt.log(mu.shape[0].astype("float64"))],
        non_sequences=[pt.log(moves)],
        return_updates=False,
    )
    return pt.logsumexp(logs[-1])


def _states(form, moves, steps, count):
    even = np.ones(count) / count
    if form == "logp":

        def logp(z, moves, _):
            return pt.log(moves[z[:-1], z[1:]]).sum() - np.log(count)

        options = {"signature": "(k,k),(t)->(t)", "dtype": "int64"}
        return pm.CustomDist("z", moves, np.zeros(steps), logp=logp, **options)
    if form == "potential":
        z = pm.Categorical("z", even, shape=steps)
        pm.Potential("steps", pt.log(moves[z[:-1], z[1:]]).sum())
        return z
    states = [pm.Categorical("z0", even)]
    if form == "variables":
        for step in range(1, steps):
            states.append(pm.Categorical(f"z{step}", moves[states[-1]]))
        return pt.stack(states)

    def step(last, rng, moves):
        rng, state = pm.Categorical.dist(moves[last], rng=rng, return_next_rng=True)
        return state, rng

    def chain(moves, first, size):
        starts = [first, pytensor.shared(np.random.default_rng())]
        return pytensor.scan(step, None, starts, [moves], steps - 1, return_updates=False)[0]

    return pt.concatenate([states[0][None], pm.CustomDist("z", moves, states[0], dist=chain)])


def hidden_markov(form, steps=500, count=2):
    """``form`` is one of `CHAINS`, or "marginal"."""
    y = chain_data(steps, count)
    with pm.Model() as model:
        moves = pm.Dirichlet("moves", np.ones((count, count)))
        mu, sigma = pm.Normal("mu", 2.5 * np.arange(count), 0.5), pm.HalfNormal("sigma", 2)
        if form == "marginal":
            parts, signature = (moves, mu, sigma, np.zeros(steps)), "(k,k),(k),(),(t)->(t)"
            pm.CustomDist("y", *parts, logp=_forward, signature=signature, observed=y)
        else:
            pm.Normal("y", mu[_states(form, moves, steps, count)], sigma, observed=y)
    return bf.Hypothesis(model, potentials={"steps": "prior"} if form == "potential" else None)
