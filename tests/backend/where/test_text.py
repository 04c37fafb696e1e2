"""What the text of a restriction may say, and how a mistake in it is pointed at."""

import pymc as pm
import pytest
from scipy import stats

import bfmodels as bf
from tests.support.helpers import assert_evidence
from tests.support.nested import built


def test_odd_names():
    full = built(
        lambda: pm.Normal(
            "y", pm.Normal("lambda") + pm.Normal("a:b") + pm.Normal("x-1"), 1, observed=0
        )
    )
    assert_evidence(
        bf.evidence(full.where("lambda = 0 and a:b = 0 and `x-1` = 1")), stats.norm.logpdf(1)
    )


def mixed():
    a, s = pm.Normal("alpha", dims="g"), pm.HalfNormal("sigma")
    pm.Deterministic("gap", a[0] - a[1])
    pm.Normal("y", a + pm.Normal("child", pm.Normal("parent")), s, observed=[0, 1, 2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sgima > 1", "Did you mean 'sigma'"),
        ("alpha['bb'] > 0", "Did you mean 'b'"),
        ("alpha[7] > 0", "7"),
        ("alpha[0, 1] > 0", "shape"),
        ("alpha = [1, 2]", "shapes"),
        ("alpha[:2] < alpha", "shapes"),
        ("sigma >", "Cannot read"),
        ("sigma", "not a comparison"),
        ("", "text such as"),
        ("1 < 2", "both numbers"),
        ("__import__('os').getcwd() > 0", "Unknown function"),
        ("sigma.real > 0", "not part of"),
        ("sigma = -1", "outside the support"),
        ("sigma = 0", "scale of the observed"),
        ("sigma < 0", "impossible"),
        ("2 < sigma < 1", "impossible"),
        ("alpha[0] < alpha[1] < alpha[2] < alpha[0]", "impossible"),
        ("sigma = 1 and sigma > 2", "impossible"),
        ("sigma = 1 and sigma = 2", "conflict"),
        ("alpha[0] = alpha[1] and alpha[1] = alpha[0]", "cycle"),
        ("parent = child", "cycle"),
        ("gap * sigma = 1 + sigma ** 2", "is not linear.*Tie one parameter"),
        ("parent ** 2 = 1", "several values"),
        ("sigma = 1 or sigma = 2", "'or'"),
        pytest.param("sigma > 0 and " * 1000, "longer than", id="too long"),
        pytest.param("-" * 500 + "sigma > 0", "deep|Cannot read", id="too deep"),
    ],
)
def test_bad_text_is_pointed_at(text, message):
    with pytest.raises(bf.InputError, match=message):
        built(mixed, coords={"g": list("abc")}).where(text)
