"""The model index against JAGS, 10,000 draws each. Needs `jags` on the PATH.

JAGS gets the best pseudo-priors that a user could give it: the exact posteriors for the coins,
and for the turtles normals fitted to a long pilot, with the two correlated coefficients joint.
bfmodels gets nothing, and uses no closed form. Its pilot fits are timed apart, as JAGS's are
not timed at all. Beside its own estimate is the one from its index's counts, which is all that JAGS has.
"""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import special

import bfmodels as bf
from benchmarks.reference_problems import turtles
from bfmodels.backend.product.joint_model import INDEX

RUNS = 20
COINS = """model {
  m ~ dbern(0.5)
  for (k in 1:2) { p[k] ~ dbeta(a[k] + (m != k - 1) * z, b[k] + (m != k - 1) * (n - z)) }
  y ~ dbin(p[m + 1], n)
}"""
TURTLES = """model {
  m ~ dbern(0.5)
  for (k in 1:2) {
    alpha[k, 1:2] ~ dmnorm((m != k - 1) * centre[k, ], ifelse(m == k - 1, vague, precision[k, , ]))
  }
  u ~ dbeta(ifelse(m == 1, 1, shapes[1]), ifelse(m == 1, 1, shapes[2]))
  for (j in 1:31) { z[j] ~ dnorm((1 - m) * z_mean[j], ifelse(m == 1, 1, z_precision[j])) }
  for (i in 1:244) {
    y[i] ~ dbern(phi(alpha[m + 1, 1] + alpha[m + 1, 2] * x[i] + m * sqrt(u / (1 - u)) * z[clutch[i]]))
  }
}"""


def as_r(name, values):
    array = np.asarray(values, dtype=float)
    numbers = f"c({', '.join(map(str, array.ravel(order='F')))})"
    return f"`{name}` <- " + (
        numbers if array.ndim < 2 else f"structure({numbers}, .Dim = c{array.shape})"
    )


def jags(model, data, start, seed):
    """The log Bayes factor for the second model, from the index's counts."""
    script = 'model in "model"\ndata in "data"\ncompile\nparameters in "start"\ninitialize\n'
    files = {
        "model": model,
        "data": "\n".join(as_r(*item) for item in data.items()),
        "start": "\n".join(
            [
                '`.RNG.name` <- "base::Mersenne-Twister"',
                *(as_r(*x) for x in {".RNG.seed": seed + 1, **start}.items()),
            ]
        ),
        "script": script + "update 1000\nmonitor m\nupdate 10000\ncoda *\n",
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text + "\n")
        subprocess.run(["jags", "script"], cwd=folder, check=True, capture_output=True)
        return special.logit(np.loadtxt(Path(folder, "CODAchain1.txt"))[:, 1].mean())


def coins(heads, flips, modes, concentration):
    a, b = np.array([modes, np.subtract(1, modes)]) * (concentration - 2) + 1
    priors = (bf.Prior("Beta", mode=mode, concentration=concentration) for mode in modes)
    hypotheses = {
        str(n): bf.declare("Binomial", observed=heads, n=flips, p=p) for n, p in enumerate(priors)
    }
    truth = np.diff(special.betaln(a + heads, b + flips - heads) - special.betaln(a, b))[0]
    return hypotheses, truth, COINS, {"a": a, "b": b, "z": heads, "y": heads, "n": flips}, {}


def turtle_pair():
    null, full = turtles(clutch_effects=False), turtles()
    hypotheses = {"0": null.model, "1": full.model}
    pilot = bf.compare(hypotheses, random_seed=0)
    alphas = [pilot.posterior(name).posterior["alpha"].values.reshape(-1, 2) for name in hypotheses]
    u, z = (pilot.posterior("1").posterior[name].values.reshape(4000, -1) for name in "uz")
    centre, size = np.mean(alphas, axis=1), u.mean() * (1 - u.mean()) / u.var() - 1
    pseudo = {
        "centre": centre,
        "precision": [np.linalg.inv(np.cov(each.T)) for each in alphas],
        "vague": np.eye(2) / 10,
        "shapes": [size * u.mean(), size * (1 - u.mean())],
        "z_mean": z.mean(axis=0),
        "z_precision": 1 / z.var(axis=0),
    }
    return (
        hypotheses,
        full.log_evidence - null.log_evidence,
        TURTLES,
        full.data | pseudo,
        {"alpha": centre, "u": 0.1},
    )


def ours(hypotheses, seed):
    """The log factor by conditional probabilities and by counts, and the seconds of the pilots."""
    start = time.perf_counter()
    space = bf.product_space(hypotheses, random_seed=seed)
    pilots, result = time.perf_counter() - start, space.sample()
    working = result.idata["sample_stats"]["log_working_prior"].values
    counted = special.logit(result.idata["posterior"][INDEX].values.mean()) - np.diff(working)[0]
    return result.log_bf("1", "0"), counted, pilots


def repeated(estimate):
    start = time.perf_counter()
    found = np.transpose([estimate(run) for run in range(RUNS)])
    return found, (time.perf_counter() - start) / RUNS


def report(label, hypotheses, truth, model, data, start):
    (estimated, counted, pilots), seconds = repeated(lambda run: ours(hypotheses, run))
    theirs, their_seconds = repeated(lambda run: jags(model, data, start, run))
    rmse = np.sqrt(np.mean((np.array([estimated, counted, theirs]) - truth) ** 2, axis=1))
    print(
        f"{label:10} bfmodels RMSE {rmse[0]:.4f}, by counts {rmse[1]:.3f}, in "
        f"{seconds - pilots.mean():.2f} s after pilots of {pilots.mean():.2f} s; "
        f"JAGS {rmse[2]:.3f} in {their_seconds:.2f} s",
        flush=True,
    )


if __name__ == "__main__":
    report("6/9", *coins(6, 9, (0.25, 0.75), 12))
    report("17/30", *coins(17, 30, (0.1, 0.9), 52))
    report("170/300", *coins(170, 300, (0.1, 0.9), 52))
    report("turtles", *turtle_pair())
