"""Plots, reports and saved files."""

import h5py
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import sparse

import bfmodels as bf
from tests.default_tests.test_values import X, repeated
from tests.support.helpers import QUIET, ROOT, factory, smart_drug, trace_of
from tests.support.nested import by_hand

ODD = ("<script>", "$x_", "_a/$b$")


def odd_names():
    full = by_hand(9, 10, trace_of(p=np.random.default_rng(0).beta(10, 2, 400)))
    return dict(zip(ODD, (full, full.where("p = 0.5"), full.where("p > 0.6")), strict=True))


def mass_test():
    values = np.random.default_rng(0).normal(0.4, 1, (9, 2, 5))
    return bf.ttest(
        xr.DataArray(
            values,
            dims=("id", "site", "time"),
            coords={"site": ["$a", "b"], "area": ("site", [1, 2])},
        ),
        dim="id",
    )


RESULTS = {
    "models": lambda: bf.compare(
        odd_names(), method="bridge", prior_probabilities=[1, 2, 0], **QUIET
    ),
    "index": lambda: bf.product_space(odd_names(), **QUIET).sample(200),
    "t test": lambda: bf.ttest("IQ ~ Group", data=smart_drug(), interval=(-0.1, 0.1)),
    "table": lambda: bf.contingency_test([[12, 5], [4, 14]], sampling="rows"),
    "curve": lambda: bf.ttest(X).sequential(),
    "many": mass_test,
    "regression": lambda: bf.regression("y ~ age + cue", repeated()),
    "anova": lambda: bf.anova("y ~ cue * load", repeated()),
}


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def drawn_texts(ax):
    figure = np.ravel(ax)[0].figure
    figure.canvas.draw()
    return " ".join(text.get_text() for text in figure.findobj(plt.Text)).replace(r"\$", "$")


@pytest.mark.parametrize("make", RESULTS.values(), ids=RESULTS)
def test_a_saved_result_is_the_same_and_still_plots(make, tmp_path):
    result = make()
    loaded = bf.load(result.save(tmp_path / "result.nc"))
    pd.testing.assert_frame_equal(loaded.table(), result.table(), check_exact=True)
    assert (repr(loaded), loaded._repr_html_()) == (repr(result), result._repr_html_())
    assert loaded.diagnostics == result.diagnostics
    assert drawn_texts(loaded.plot())
    assert bf.load(loaded.save(tmp_path / "result.nc")).table().equals(result.table())
    assert [path.name for path in tmp_path.iterdir()] == ["result.nc"]


def test_saved_draws_serve_summaries_reports_and_averages(tmp_path):
    result = RESULTS["models"]()
    loaded = bf.load(result.save(tmp_path / "result.nc"))
    assert loaded.summary(ODD[2]).equals(result.summary(ODD[2]))
    assert loaded.report(*ODD[:2]) == result.report(*ODD[:2])
    assert loaded.average("p").equals(result.average("p"))
    with pytest.raises(bf.InputError, match="no models to vary"):
        loaded.sensitivity(scale=[1])


def test_a_saved_evidence_remembers_its_data(tmp_path):
    saved = bf.load(
        bf.evidence(factory(6, 9, 0.25, 12), method="quadrature").save(tmp_path / "tail.nc")
    )
    assert bf.compare({"tail": saved, "head": factory(6, 9, 0.75, 12)}).bf(
        "tail", "head"
    ) == pytest.approx(0.2135266)
    with pytest.raises(bf.ModelError, match="not about the same data"):
        bf.compare({"tail": saved, "head": factory(5, 9, 0.75, 12)})


def test_the_file_of_format_1_opens_whole():
    loaded = bf.load(ROOT / "tests" / "data" / "exam_format_1.nc")
    assert (loaded.bf10, loaded.bf("H+", "H0")) == pytest.approx((9.309091, 18.509091))
    assert loaded.summary("H1").loc["p", "mean"] == pytest.approx(10 / 12, abs=0.01)
    assert "p > 0.5" in loaded.report("H+", "H0")


@pytest.mark.parametrize("version", [1, 2])
def test_an_evidence_of_each_format_opens_whole(version):
    saved = bf.load(ROOT / "tests" / "data" / f"coin_format_{version}.nc")
    head = bf.declare("Binomial", observed=6, n=9, p=bf.Prior("Beta", mode=0.75, concentration=12))
    assert bf.compare({"tail": saved, "head": head}).bf("head", "tail") == pytest.approx(
        4.6833, 1e-4
    )
    with pytest.raises(bf.ModelError, match="trials"):
        bf.compare({"tail": saved, "head": bf.declare("Binomial", observed=6, n=10, p=0.5)})


def change_a_number(path):
    with h5py.File(path, "r+") as file:
        file["scores/log_evidence"][1] += 1e-9


def raise_the_version(path):
    with h5py.File(path, "r+") as file:
        file.attrs["bfmodels_format"] += 1


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "damaged"),
        (lambda path: path.write_text("text"), "damaged"),
        (change_a_number, "damaged"),
        (
            lambda path: trace_of(p=np.ones(8)).to_netcdf(path, engine="h5netcdf"),
            "not a file that bfmodels saved",
        ),
        (raise_the_version, "newer"),
        (lambda path: path.unlink(), "no file"),
    ],
)
def test_bad_files_are_named(harm, message, tmp_path):
    harm(path := bf.binomial_test(9, 10).save(tmp_path / "exam.nc"))
    with pytest.raises(bf.InputError, match=message):
        bf.load(path)


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    path = bf.binomial_test(9, 10).save(tmp_path / "exam.nc")

    def full_disk(tree, draft, **options):
        draft.write_text("half")
        raise OSError(28, "full")

    monkeypatch.setattr(xr.DataTree, "to_netcdf", full_disk)
    with pytest.raises(bf.InputError, match="No space left"):
        bf.binomial_test(1, 10).save(path)
    assert bf.load(path).bf10 == pytest.approx(9.309091)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    "kind", ["prior_posterior", "prior_predictive", "probabilities", "model_index", "pseudo_priors"]
)
def test_names_stay_text_in_plots(kind):
    result = RESULTS["index"]()
    assert ODD[2] in drawn_texts(result.plot(kind, a=ODD[2], b=ODD[1]))
    assert "<script>" not in result._repr_html_()


def test_labels_follow_the_direction_of_the_factor():
    curve = bf.ttest(X).sensitivity(scale=[0.5, 1])
    forward, backward = curve.plot(a="H1", b="H0"), curve.plot(a="H0", b="H1")
    assert "↑ evidence for H1" in drawn_texts(forward)
    assert "↑ evidence for H0" in drawn_texts(backward)
    np.testing.assert_allclose(forward.lines[0].get_ydata(), -backward.lines[0].get_ydata())


def test_the_report():
    text = bf.ttest("IQ ~ Group", data=smart_drug(), reference="Placebo").report("H+", "H0")
    for part in (
        "SmartDrug > Placebo",
        "SmartDrug = Placebo",
        "Cauchy(alpha=0, beta=0.707107)",
        "was 1.189",
        "anecdotal evidence for H+",
        "numerical integration",
        "<0.001%",
        "of delta was 0.3",
        "of difference was 1.",
    ):
        assert part in text


def test_a_report_states_a_models_priors_once_and_in_full():
    with pm.Model() as model:
        rate, shift = pm.Gamma("rate", 2, 0.25), pm.Normal("shift", 0, 1.2345)
        pm.Poisson("y", rate * pm.math.exp(shift), observed=[3, 5, 4])
    full = bf.Hypothesis(model)
    text = bf.compare({"H1": full, "H0": full.where("shift = 0")}, **QUIET).report("H1", "H0")
    assert text.count("rate ~ Gamma(alpha=2, scale=4)") == text.count("sigma=1.2345") == 1


def test_tests_of_rates_have_prior_predictions():
    exam = bf.binomial_test(9, 10)
    predicted = exam.prior("H1")["prior_predictive/y"]
    assert float((predicted == 9).mean()) == pytest.approx(1 / 11, abs=0.02)
    assert exam.plot("prior_predictive").get_xlabel() == "y"
    arms = bf.ab_test([3, 9], [10, 30]).prior("H0")
    assert arms["observed_data/y"].values.tolist() == [3, 9]
    np.testing.assert_allclose(
        arms["prior_predictive/y"].mean(("chain", "draw")), [5, 15], rtol=0.04
    )


def test_arrays_in_a_description():
    with pm.Model() as model:
        pm.CAR("field", np.zeros(2), W=sparse.csr_matrix([[0, 1], [1, 0]]), alpha=0.5, tau=1.0)
        pm.Binomial("y", np.arange(1, 20), pm.Dirichlet("p", [1, 2.5])[0], observed=np.ones(19))
    text = bf.Hypothesis(model).description
    assert all(part in text for part in ("<sparse matrix>", "a=[1, 2.5]", "n=<19 numbers>, p=f(p)"))
