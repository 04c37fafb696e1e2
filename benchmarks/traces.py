"""Seeded NUTS traces of the problems, 4 x 1,000 draws each, kept between runs."""

from pathlib import Path

import numpy as np
import xarray as xr

from benchmarks import more_problems, reference_problems

PROBLEMS = {**reference_problems.PROBLEMS, **more_problems.TUNED, **more_problems.HELD_OUT}
CACHE = Path(__file__).with_name(".cache")


def sampled(name: str, runs: int, make=None) -> list[Path]:
    import nutpie

    CACHE.mkdir(exist_ok=True)
    paths = [CACHE / f"{name}_{seed}.npz" for seed in range(runs)]
    if missing := [seed for seed, path in enumerate(paths) if not path.exists()]:
        compiled = nutpie.compile_pymc_model((make or PROBLEMS[name])().model)
        for seed in missing:
            trace = nutpie.sample(
                compiled,
                draws=1000,
                chains=4,
                seed=seed,
                progress_bar=False,
                store_unconstrained=True,
                save_warmup=False,
            )
            stats = trace.sample_stats
            np.savez(
                paths[seed],
                draws=stats["unconstrained_draw"].values.reshape(4000, -1),
                diverging=stats["diverging"].values,
            )
    return paths


def unconstrained_draws(name: str, runs: int) -> list[np.ndarray]:
    """One ``(4000, dim)`` array for each run."""
    return [np.load(path)["draws"] for path in sampled(name, runs)]


def as_stored(model, path: Path) -> xr.DataTree:
    """The trace as a user has it: constrained values, and which draws diverged."""
    from bfmodels.backend.density.space import Space
    from bfmodels.backend.draws.traces import as_trace

    saved = np.load(path)
    trace = as_trace(model, Space(model).constrain(saved["draws"]))
    trace["sample_stats"] = xr.Dataset({"diverging": (("chain", "draw"), saved["diverging"])})
    return trace
