"""What the judges of association learn from, and their training."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radiomorph import survey
from radiomorph.data.simulator.backgrounds import background_of
from radiomorph.data.simulator.fields import Field
from radiomorph.data.simulator.truths import patch_of
from radiomorph.data.truth.vlass import is_for_testing, read_epochs
from radiomorph.models.judges import judges_of, read_judges
from radiomorph.models.schema import parse_text
from radiomorph.training.torch_engine.fitting import fit_examples
from skies import blob, double, observed, safe
from support import ROOT, radiomorph

SHAPE = (200, 200)


@settings(max_examples=15)
@given(st.integers(0, 1000))
def test_a_background_keeps_the_stripes_and_loses_the_sources(seed):
    field = Field(SHAPE, random := np.random.default_rng(seed))
    field.sky += 200 * blob(SHAPE, 60, 50) - 3 * blob(SHAPE, 100, 150, 80, 1.5)
    background = background_of(patch_of(field.observed()), random)
    heights = background.heights.astype(float)
    assert [place for place, _ in background.casters] == [60 + 50j]
    assert np.abs(heights[40:60, 50:70]).max() < 5
    assert heights[150, 60:140].mean() > 1.5


def test_a_refinement_starts_from_the_weights_that_it_is_given():
    net, random = read_judges(ROOT / "models/association")["whole"], np.random.default_rng(0)
    rows = random.normal(3, 2, (64, 15)).astype("f4")
    examples = {"rows": rows, "truths": rows[:, 0] > 3, "weights": np.ones(64)}
    solver = parse_text("Solver", (ROOT / "prototxt/judge_solver.prototxt").read_bytes())
    solver.max_iter, solver.base_lr = 2, 0
    weights = fit_examples(net.definition, solver, examples, 16, net.weights)
    assert np.float32(1e-38) / 100 > 0  # denormal numbers are back
    for name, blobs in net.weights.items():
        for ours, given_blob in zip(weights[name], blobs, strict=True):
            assert ours == pytest.approx(given_blob, abs=1e-4)


def test_real_stripes_are_not_ok(real_data):
    """Of the long galaxies in fields that the judges never saw, none is in one epoch alone."""
    named = 0
    for epoch in filter(is_for_testing, read_epochs(real_data / "vlass")):
        found = survey(epoch.path).galaxies
        named += (found["status"] == "sidelobe").sum()
        assert not ((found["status"] == "ok") & (found["size"] > 120) & (found["snr"] < 8)).any()
    assert named >= 5


def test_the_shipped_judges_carry_emus_terms():
    manifest = json.loads((ROOT / "models/association/manifest.json").read_text())
    assert manifest["training"]["material"]["emu"] > 0
    assert manifest["licence"] == "CC-BY-NC-SA-4.0"
    assert "Gupta" in manifest["credit"]


def test_the_judges_can_be_trained_again(tmp_path, four_classes, monkeypatch):
    folder = tmp_path / "judges"
    radiomorph("train-association", "--data", four_classes, "--output", folder, "--scale", 0.02)
    assert "licence" not in json.loads((folder / "manifest.json").read_text())
    judges = judges_of(read_judges(folder))
    monkeypatch.setattr("radiomorph.galaxies.association.shipped_judges", lambda: judges)
    hdu = observed(double(SHAPE, 100, 100) + 30 * blob(SHAPE, 20, 30))
    assert sorted(safe(survey(hdu).galaxies)["label"]) == ["Compact", "FRII"]
