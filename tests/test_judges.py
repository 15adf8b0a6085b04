"""What the judges of association learn from, and their training."""

import json

import numpy as np
import pytest
from astropy.io import fits
from hypothesis import given, settings
from hypothesis import strategies as st

from radiomorph import survey
from radiomorph.data.simulator.backgrounds import background_of
from radiomorph.data.simulator.close_calls import listed_at_its_peak
from radiomorph.data.simulator.fields import Field
from radiomorph.data.simulator.shapes import POINT
from radiomorph.data.simulator.truths import STRANGER, Scene, patch_of
from radiomorph.data.truth.vlass import is_for_testing, read_epochs
from radiomorph.models.judges import judges_of, read_judges, shipped_judges
from radiomorph.models.schema import parse_text
from radiomorph.results.images import sky_header
from radiomorph.training.lessons import Lessons
from radiomorph.training.torch_engine.fitting import fit_examples
from skies import blob, double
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


def lobes_of(owners):
    """Two like lobes that the judges join. The left one is the brighter."""
    field = Field(SHAPE, np.random.default_rng(0))
    field.sky += double(SHAPE, 100, 100) * np.where(np.arange(200) < 100, 1.3, 1)
    of_pixels = np.where(np.indices(SHAPE)[1] < 100, *owners)
    return Scene(patch_of(field.observed()), np.empty(0, complex), of_pixels)


@pytest.mark.parametrize(
    ("owners", "truths"),
    [((0, 0), [True]), ((0, STRANGER), [False]), ((STRANGER, 0), [False]), ((STRANGER,) * 2, [])],
)
def test_a_wrong_join_is_learned_from_whichever_side_is_the_brighter(owners, truths):
    lessons = Lessons(vars(shipped_judges()), np.random.default_rng(0))
    lessons.add_wholes(lobes_of(owners), 1)
    assert [truth for part in lessons.gathered["whole"] for truth in part["truths"]] == truths


def test_a_scene_can_be_listed_at_the_peak_of_its_own_galaxy():
    [place] = listed_at_its_peak(lobes_of((STRANGER, 0))).listed
    assert place == pytest.approx(115 + 100j, abs=1.5)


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
    field = Field(SHAPE, np.random.default_rng(0))
    field.add_galaxy("FRII", field.centre, 12, 80, textbook=True)
    field.add_shape(POINT, 20 + 30j, 30)
    hdu = fits.PrimaryHDU(field.observed(), sky_header(SHAPE, (40.0, 0.0)))
    assert sorted(survey(hdu).galaxies["label"]) == ["Compact", "FRII"]
