import csv

import pytest

from radiomorph.scoring.metrics import score
from support import ROOT


def test_doubt_counts_as_its_class_and_strange_as_wrong():
    scores = score(["FRI"] * 4 + ["FRII"], ["FRI", "FRI?", "Strange", None, "FRI"])
    assert scores.confusion.tolist() == [[0, 0, 0, 0], [0, 2, 0, 2], [0, 1, 0, 0]]
    assert scores.summary()["balanced_accuracy"]["value"] == 0.25
    assert "counted as their class): 1 (20.0%)" in scores.vote_rates()
    assert "Strange (counted as wrong): 1 (20.0%)" in scores.vote_rates()


def test_the_papers_own_answers_give_its_table_3():
    lines = (ROOT / "data/holdout/paper-validation.csv").read_text().splitlines()
    rows = list(csv.DictReader(line for line in lines if not line.startswith("#")))
    summary = score([row["label"] for row in rows], [row["paper_label"] for row in rows]).summary()
    assert summary["right"] == 161
    printed = {"Bent-tail": (95, 79, 87), "FRI": (91, 91, 91), "FRII": (75, 91, 83)}
    for label, figures in printed.items():
        ours = [100 * summary["classes"][label][name] for name in ("precision", "recall", "f1")]
        assert ours == pytest.approx(figures, abs=0.51)
    assert summary["accuracy"]["interval"] == pytest.approx([0.81, 0.91], abs=0.01)
