"""Plots and reports."""

import numpy as np
import pymc as pm
import pytest
from scipy import sparse

import bfmodels as bf
from tests.default_tests.test_values import X
from tests.support.helpers import QUIET, smart_drug
from tests.support.results import ODD, RESULTS, drawn_texts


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
        "Cauchy prior with location 0 and scale 0.7071",
        "BF+0 = 1.19",
        "anecdotal evidence for H+",
        "numerical integration",
        "below 0.001%",
        "standardised difference (SmartDrug - Placebo) was 0.3",
        "mean difference (SmartDrug - Placebo) was 1.",
    ):
        assert part in text


def test_a_report_states_a_models_priors_once_and_in_full():
    with pm.Model() as model:
        rate, shift = pm.Gamma("rate", 2, 0.25), pm.Normal("shift", 0, 1.2345)
        pm.Poisson("y", rate * pm.math.exp(shift), observed=[3, 5, 4])
    full = bf.Hypothesis(model)
    text = bf.compare({"H1": full, "H0": full.where("shift = 0")}, **QUIET).report("H1", "H0")
    assert text.count("shape 2 and scale 4") == text.count("standard deviation 1.23") == 1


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
    assert all(
        part in text
        for part in ("<sparse matrix>", "a=[1, 2.5]", "n=<19 numbers>, p=<function of p>")
    )
