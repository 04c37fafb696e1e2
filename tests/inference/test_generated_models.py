"""Generated models are answered within the stated error, or refused if they are unsound."""

from collections import Counter

import pytest

from tests.support.generated import generate, outcome

QUICK = range(60)
BLOCKS = [range(start, start + 250) for start in range(1000, 3000, 250)]


def test_a_seed_always_gives_the_same_case():
    for seed in range(10):
        first, second = generate(seed), generate(seed)
        assert (first.recipe, first.log_evidence) == (second.recipe, second.log_evidence)


@pytest.mark.parametrize("seed", QUICK)
def test_generated_model(seed):
    result = outcome(seed)
    assert result.passed, str(result)


@pytest.mark.slow
@pytest.mark.parametrize("seeds", BLOCKS, ids=lambda seeds: f"{seeds[0]}-{seeds[-1]}")
def test_many_generated_models(seeds):
    results = [outcome(seed) for seed in seeds]
    sound = Counter(result.verdict for result in results if result.sound)
    unsound = Counter(result.verdict for result in results if not result.sound)
    print(f"sound: {dict(sound)}, unsound: {dict(unsound)}")
    print(*(result for result in results if not result.passed), sep="\n")
    assert [result.seed for result in results if result.verdict == "wrong"] == []
    assert [result.seed for result in results if result.verdict == "raw"] == []
    assert sound["right"] >= 0.95 * sound.total()
