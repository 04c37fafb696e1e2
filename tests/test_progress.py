"""Long work shows one line of progress, and short or quiet work none."""

import time

import pytest

import bfmodels as bf
from bfmodels.core import progress
from tests.default_tests.test_values import repeated
from tests.support.helpers import noise_models


def test_the_outermost_call_and_loop_are_shown(monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY", 0.02)
    with progress.working("Outer"):
        for _ in progress.counted(range(2), 2):
            with progress.working("Inner"):
                for _ in progress.counted(range(3), 3):
                    time.sleep(0.2)
    shown = capsys.readouterr().err
    assert "Outer: 1 of 2" in shown
    assert "Inner" not in shown
    assert "of 3" not in shown


def test_quick_work_prints_nothing(capsys):
    with progress.working("Quick"):
        pass
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("shown", [True, False])
@pytest.mark.parametrize(
    "call",
    [
        lambda **options: bf.compare(noise_models(), **options),
        lambda **options: bf.anova("y ~ cue * load", repeated(), subject="id", **options),
    ],
)
def test_a_result_keeps_the_choice_of_its_call(call, shown, monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY", 0.001)
    result = call(progressbar=shown)
    assert ("Comparing" in capsys.readouterr().err) == shown
    result.sequential(n=[30, 31, 32, 33, 34])
    assert ("Adding observations" in capsys.readouterr().err) == shown
