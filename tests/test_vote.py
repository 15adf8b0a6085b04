import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiomorph.core.labels import PAIRS
from radiomorph.predict.vote import vote


def nets(*first_probabilities):
    pairs = zip(PAIRS.values(), first_probabilities, strict=True)
    return [{first: p, second: 1 - p} for (first, second), p in pairs]


@pytest.mark.parametrize(
    ("probabilities", "label", "confidence"),
    [
        ((0.95, 0.4, 0.99), "FRI", 77.5),
        ((0.2, 0.99, 0.3), "FRII?", 70),
        ((0.9, 0.1, 0.5), "FRI?", 90),
        ((0.9000004, 0.1, 0.5), "FRI?", 90),  # rounded to four places before the comparison
        ((0.900001, 0.1, 0.5), "FRI", 90.00005),
        ((0.5, 0.99, 0.97), "Bent-tail", 98),
        ((0.99, 0.99, 0.01), "Strange", 0),
    ],
)
def test_published_rules(probabilities, label, confidence):
    verdict = vote(nets(*probabilities))
    assert (verdict.label, verdict.confidence) == (label, pytest.approx(confidence))


@given(st.tuples(*[st.floats(0, 1)] * 3), st.permutations(range(3)))
def test_the_answer_won_both_its_nets_in_any_order(probabilities, order):
    outputs = nets(*probabilities)
    verdict = vote(outputs)
    assert vote([outputs[n] for n in order]) == verdict
    if verdict.label != "Strange":
        winner = verdict.label.removesuffix("?")
        assert [net[winner] >= 0.5 for net in outputs if winner in net] == [True, True]
        assert 50 <= verdict.confidence <= (90 if "?" in verdict.label else 100)
