"""Run PyMC's samplers."""

import inspect
from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr

from bfmodels.backend.draws.interrupts import interruptible
from bfmodels.backend.draws.traces import as_trace
from bfmodels.backend.graph.private_copy import original_of, private_copy
from bfmodels.backend.reductions.noncentring import noncentred
from bfmodels.backend.snapshot import Snapshot
from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError, refusing, require_choice, require_count
from bfmodels.core.progress import paused
from bfmodels.core.threads import WARNINGS_LOCK
from bfmodels.estimators.integral import finite_rows
from bfmodels.estimators.modes.peaks import climb, natural_scale

# Each retry of a troubled fit takes smaller steps after a longer warm-up.
_STRICTER: tuple[dict[str, Any], ...] = (
    {},
    {"target_accept": 0.95, "tune": 1_500},
    {"target_accept": 0.99, "tune": 2_000, "draws": 2_500},
)
# With any of these the user has chosen the sampler or its starts.
_OWN_CHOICES = frozenset(
    {"step", "init", "initvals", "nuts_sampler", "callback", "trace", "backend"}
)
_NUTPIE_OPTIONS = ("draws", "tune", "chains", "target_accept")
_CANDIDATES, _STARTS, _STEPS_UPHILL = 64, 16, 12


def require_sampler_options(options: Mapping[str, Any]) -> None:
    """A misspelt option is refused even if the route never samples."""
    known = {*inspect.signature(pm.sample).parameters, "target_accept", "max_treedepth", "nuts"}
    for name in options:
        require_choice("option", name, sorted(known - {"kwargs", "model", "return_inferencedata"}))
    for name in ("draws", "chains"):
        require_count(name, options.get(name, 1))


def sample_posterior(
    snapshot: Snapshot,
    options: Mapping[str, Any],
    attempt: int,
    progressbar: bool,
    rng: np.random.Generator,
) -> xr.DataTree:
    """By nutpie, with any discrete variables summed out, unless the options choose a sampler."""
    settings, is_chosen = _settings(options, attempt), bool(_OWN_CHOICES & options.keys())
    settings.setdefault("quiet", not progressbar)
    if snapshot.space.discrete and not is_chosen:
        run = partial(_sample_summed, snapshot, settings, progressbar, rng)
    else:
        model = original_of(snapshot.model) if "step" in options else _without_idle_checks(snapshot)
        settings |= {} if is_chosen else _starting(snapshot, settings, rng)
        run = partial(pm.sample, model=model, progressbar=progressbar, random_seed=rng, **settings)
    with (
        WARNINGS_LOCK,
        interruptible(),
        paused() if progressbar else nullcontext(),
        refusing(
            EstimationError,
            "The sampler failed",
            "Check the options, or give initvals= at which the data are possible.",
        ),
    ):
        idata = run()
    sizes = idata["posterior"].sizes
    if sizes["draw"] < settings["draws"] or sizes["chain"] < settings["chains"]:
        raise KeyboardInterrupt  # raised by a callback, or in a worker
    return idata


def _sample_summed(
    snapshot: Snapshot, settings: Mapping[str, Any], progressbar: bool, rng: np.random.Generator
) -> xr.DataTree:
    """NUTS on our own density. PyMC would evaluate the whole model again for each label."""
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    density, starts = snapshot.summed, _good_starts(snapshot, rng)

    def with_slope(point: Array) -> tuple[float, Array]:
        values, slopes = density.target.with_slope(point[None])
        return float(values[0]), slopes[0]

    compiled = from_pyfunc(
        density.space.dim,
        lambda: with_slope,
        lambda *_: lambda point: {"position": point.copy()},
        [np.dtype(float)],
        [(density.space.dim,)],
        ["position"],
        make_initial_point_fn=lambda seed: np.random.default_rng(seed).choice(starts),
    )
    chosen = {name: settings[name] for name in _NUTPIE_OPTIONS if name in settings}
    chosen["maxdepth"] = settings["nuts"].get("max_treedepth", 10)
    sampled = nutpie.sample(
        compiled, cores=1, seed=int(rng.integers(2**31)), progress_bar=progressbar, **chosen
    )
    points = sampled["posterior"]["position"].values
    values = snapshot.space.constrain(density.completed(np.concatenate(points), rng))
    idata = as_trace(snapshot.model, values, chains=len(points))
    idata["sample_stats"] = sampled["sample_stats"].to_dataset()
    return idata


def _settings(options: Mapping[str, Any], attempt: int) -> dict[str, Any]:
    settings = {"draws": 1_000, "chains": 4, "compute_convergence_checks": False, **options}
    if isinstance(settings.get("initvals"), Mapping):  # the copy's variables have the same names
        settings["initvals"] = {getattr(x, "name", x): v for x, v in settings["initvals"].items()}
    if "step" in options:
        return settings
    nuts = settings["nuts"] = dict(options.get("nuts") or {})
    if "target_accept" in nuts:
        settings["target_accept"] = nuts.pop("target_accept")
    if "max_treedepth" in settings:
        nuts["max_treedepth"] = settings.pop("max_treedepth")
    return settings | {
        name: max(x, settings.get(name) or 0) for name, x in _STRICTER[attempt].items()
    }


def _without_idle_checks(snapshot: Snapshot) -> pm.Model:
    """They would fail in large units."""
    if not snapshot.mass.has_idle_checks:
        return snapshot.model
    model = private_copy(snapshot.model)
    model.check_bounds = False
    return model


def _starting(
    snapshot: Snapshot, settings: Mapping[str, Any], rng: np.random.Generator
) -> dict[str, Any]:
    """Options that start each chain at one of `_good_starts`.

    PyMC's own jitter of 1 ignores units: on a slope it can mean exp(60), where a chain sticks.
    """
    space = snapshot.space
    values = space.constrain(_good_starts(snapshot, rng), derived=False)
    count = len(next(iter(values.values())))
    is_smooth = len(space.blocks) == len(space.model.free_RVs)
    if not (is_smooth and snapshot.density.is_differentiable):
        rows = np.arange(settings["chains"]) % count
        return {
            "initvals": [{name: x[row] for name, x in values.items()} for row in rows],
            "init": "adapt_diag",
        }
    # nutpie takes one expression for all chains, and seeds it anew for each.
    row = pm.DiscreteUniform.dist(0, count - 1)
    return {
        "initvals": {name: pt.as_tensor(x)[row] for name, x in values.items()},
        "compile_kwargs": {"jitter_rvs": set(), **(settings.get("compile_kwargs") or {})},
        "nuts_sampler": "nutpie",
    }


def _good_starts(snapshot: Snapshot, rng: np.random.Generator) -> Array:
    """The best of points from the prior's centre outwards, a few steps uphill.

    They climb in non-centred coordinates, since in centred ones uphill leads into the neck.
    """
    space = snapshot.summed.space
    density = noncentred(space, None) or snapshot.summed
    central = snapshot.prior_points.overdispersed(_CANDIDATES, rng, -1)[:, space.columns]
    candidates = np.concatenate([central, snapshot.starts(_STARTS, rng)])
    points = finite_rows(density.space.converted(space, candidates))
    heights = density.target(points)
    best = np.argsort(-heights)[: min(_STARTS, int(np.sum(heights > heights.max() - 1e9)))]
    scale = natural_scale(density.target, points[best])
    ends, heights, _ = climb(density.target, points[best], scale, _STEPS_UPHILL)
    return space.converted(density.space, ends[heights >= np.median(heights)])
