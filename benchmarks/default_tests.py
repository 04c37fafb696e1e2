"""The default tests beside R's BayesFactor and pingouin. With --quick, R's long jobs are skipped.

R computes only the two-sided factor here, while bfmodels also gives both directions.
"""

import sys
import timeit

import numpy as np
import pandas as pd

import bfmodels as bf
from benchmarks.evidence import HERE, rscript
from benchmarks.processes import in_process, peak_megabytes


def seconds(call, times=1):
    return min(timeit.repeat(call, number=times, repeat=3)) / times


def wide(predictors, rows=200):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(rows, predictors))).add_prefix("x")
    return data.assign(
        y=data["x0"] * 0.4 + data["x1"] * 0.2 + rng.normal(size=rows)
    ), "y ~ " + " + ".join(data)


def within_design(subjects, missing=0.0):
    rng = np.random.default_rng(0)
    cells = pd.MultiIndex.from_product(
        [range(subjects), range(2), range(3), range(2)], names=["id", *"abc"]
    ).to_frame(index=False)
    own = rng.normal(size=(subjects, 2))[cells["id"]]
    y = (
        own[:, 0]
        + (0.3 + 0.4 * own[:, 1]) * cells["a"]
        + 0.1 * cells["b"]
        + rng.normal(size=len(cells))
    )
    data = cells.astype(str).assign(
        y=y, age=y * 0.1 + rng.normal(size=len(y)), size=rng.normal(size=len(y))
    )
    return data[rng.random(len(data)) >= missing]


def million_models():
    data, formula = wide(20)
    start = timeit.default_timer()
    result = bf.regression(formula, data)
    middle = timeit.default_timer()
    repr(result), result.inclusion()
    reading = timeit.default_timer() - middle
    return (
        f"{middle - start:.1f} s, printing and inclusion {reading:.1f} s, {peak_megabytes():.0f} MB"
    )


def main(full):
    import pingouin

    rng = np.random.default_rng(0)
    x, y, long = rng.normal(0.3, 1, 50), rng.normal(size=50), rng.normal(0.03, 1, 5000)
    table, (data, formula), design = [[12, 5], [4, 14]], wide(12), within_design(40)
    job = {"x": list(x), "y": list(y), "long": list(long), "table": table, "full": full}
    peer = rscript(
        HERE / "bayesfactor.R",
        job | {"wide": data.to_dict("list"), "design": design.to_dict("list")},
    )
    ours = {
        "ttest": seconds(lambda: bf.ttest(x, y), 200),
        "correlation": seconds(lambda: bf.correlation_test(x, y), 200),
        "binomial": seconds(lambda: bf.binomial_test(36, 60), 200),
        "contingency": seconds(lambda: bf.contingency_test(table, sampling="joint"), 200),
        "regression": seconds(lambda: bf.regression(formula, data)),
        "anova": seconds(lambda: bf.anova("y ~ a * b * c + (1|id)", design)),
    }
    ours["growing"] = seconds(lambda: bf.ttest(long).sequential())
    ours["planning"] = seconds(
        lambda: bf.design_analysis(
            "ttest", effect=0.5, n=50, n_simulations=10_000, progressbar=False
        )
    )
    peer["planning"] = 10_000 * peer["ttest"]
    for name, time in ours.items():
        theirs = peer.get(name, np.nan)
        print(
            f"{name:12} {1e3 * time:9.3f} ms; BayesFactor {1e3 * theirs:10.2f} ms; "
            f"{theirs / time:7.1f} times as fast"
        )
    runs = [
        bf.anova("y ~ a * b * c + (1|id)", design, random_seed=seed).table()[1:]
        for seed in range(10)
    ]
    spread = np.median(np.std([run["log_bf"] for run in runs], axis=0, ddof=1))
    print(
        f"ANOVA error, median: {spread:.3%} over seeds, {runs[0]['mcse'].median():.3%} stated; "
        f"BayesFactor {np.median(peer.get('anova_errors', np.nan)):.1%}"
    )
    if full:
        slopes = bf.anova("y ~ a + b", design[design["c"] == "0"], subject="id").log_bf(
            "a + b", "H0"
        )
        ancova = bf.anova("y ~ b + age + size", design).log_bf("b + age + size", "H0")
        for name, value in (("slopes", slopes), ("ancova", ancova)):
            print(f"{name}: log BF {value:.4f}; lmBF {peer[name][0]:.4f} ± {peer[name][1]:.4f}")
    t = rng.normal(1, 2, 100_000)
    theirs = seconds(lambda: [pingouin.bayesfactor_ttest(each, 30) for each in t[:1000]]) * 100
    for label, sizes in (("one n", 30), ("190 different n", rng.integers(10, 200, len(t)))):
        time = seconds(lambda sizes=sizes: bf.ttest_from_stats(t, sizes))
        print(
            f"100,000 t statistics, {label}: {time:.3f} s; pingouin {theirs:.1f} s; "
            f"{theirs / time:.0f} times as fast"
        )
    print("20 predictors:", in_process(million_models))


if __name__ == "__main__":
    main("--quick" not in sys.argv)
