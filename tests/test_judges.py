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
from radiomorph.data.truth.vlass import is_for_testing, read_epochs, vlass_scene
from radiomorph.data.truth.zoo import ZooSource
from radiomorph.models.judges import judges_of, read_judges
from radiomorph.sky.beam import BEAM_SIGMA, beam_area
from radiomorph.sky.islands import plain_islands
from skies import blob, double, observed, safe
from support import ROOT, radiomorph

SHAPE = (200, 200)


@given(st.floats(0, 180), st.floats(0, 1))
def test_a_zoo_row_is_painted_with_its_flux_place_and_angle(degrees, offset):
    axes, angles = np.array([[5, BEAM_SIGMA]]), np.radians([degrees])
    row = np.array([offset + 0j]), np.array([15.0]), axes, angles, np.ones(1), np.zeros(1)
    field = Field(SHAPE, np.random.default_rng(0))
    ZooSource((0, 0), 1, *row).paint(field, 100 + 100j)
    assert field.sky.sum() / beam_area() == pytest.approx(100, rel=0.01)
    y, x = np.indices(SHAPE)
    north_and_east = (y - 100) - 1j * (x - 100 - offset)
    assert np.average(north_and_east, weights=field.sky) == pytest.approx(0, abs=0.01)
    stretch = np.average(north_and_east**2, weights=field.sky)
    assert stretch / abs(stretch) == pytest.approx(np.exp(2j * angles[0]), abs=0.01)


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


def test_bright_vlass_sources_are_seen_in_the_other_epoch(real_data):
    owners = []
    for epoch in read_epochs(real_data / "vlass")[:20]:
        scene = vlass_scene(epoch)
        islands = plain_islands(scene.patch, np.empty((0, 2)))
        summits = islands.summits[islands.peaks > 20 * islands.noises]
        owners += scene.owners[summits.imag.astype(int), summits.real.astype(int)].tolist()
    assert len(owners) > 10
    assert set(owners) == {-3}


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
