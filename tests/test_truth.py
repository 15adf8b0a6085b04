"""The real truth that association is measured against."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiomorph import RadiomorphError
from radiomorph.data.simulator.fields import Field
from radiomorph.data.simulator.truths import STRANGER
from radiomorph.data.truth.emu import emu_scene, read_emu
from radiomorph.data.truth.material import Material
from radiomorph.data.truth.vlass import read_epochs, vlass_scene
from radiomorph.data.truth.zoo import ZooSource, read_zoo
from radiomorph.sky.beam import BEAM_SIGMA, beam_area
from radiomorph.sky.islands import pixels_at, plain_islands


@given(st.floats(0, 180), st.floats(-30, 30))
def test_a_zoo_row_is_painted_with_its_flux_place_and_angle(tmp_path_factory, degrees, east):
    folder = tmp_path_factory.getbasetemp()
    (folder / "sources.csv").write_text("source,ra,dec,islands\n1,10.0,60.0,1\n")
    row = f"1,{10 + 2 * east / 3600:.9f},60.0,15,20,0,{degrees:.3f},0.0,1"
    header = "source,ra,dec,flux,major,minor,angle,p_sidelobe,member"
    (folder / "components.csv").write_text(f"{header}\n{row}\n")
    [source], field = read_zoo(folder), Field((200, 200), np.random.default_rng(0))
    source.paint(field, 100 + 100j)
    assert field.sky.sum() / beam_area() == pytest.approx(15 / 0.15, rel=0.01)
    y, x = np.indices(field.shape)
    north_and_east = 1.8 * (y - 100) + 1j * (1.8 * (100 - x) - east)
    assert np.average(north_and_east, weights=field.sky) == pytest.approx(0, abs=0.02)
    stretch = np.average(north_and_east**2, weights=field.sky)
    assert stretch / abs(stretch) == pytest.approx(np.exp(2j * np.radians(degrees)), abs=0.01)


@given(st.integers(0, 1000), st.floats(0.8, 2.2))
def test_a_varied_zoo_source_keeps_its_lobes_in_line(seed, zoom):
    axes, angles = np.full((2, 2), [4, BEAM_SIGMA]), np.zeros(2)
    flags = np.ones(2, bool), np.zeros(2, bool)
    source = ZooSource((0, 0), 2, np.array([0, 30j]), np.ones(2), axes, angles, *flags)
    varied = source.varied(zoom, np.random.default_rng(seed))
    assert varied.places[1] / (30j * zoom) == pytest.approx(np.exp(1j * varied.angles[0]), abs=0.5)
    assert abs(varied.places[1]) == pytest.approx(30 * zoom)
    assert varied.axes[:, 1] == pytest.approx(BEAM_SIGMA, abs=1e-3)


def test_an_emu_scene_has_its_outlined_galaxy_at_the_centre(real_data):
    fields, random = read_emu(real_data / "emu-train.npz"), np.random.default_rng(0)
    peaked = [set(field.islands[field.is_member & (field.heights >= 5)]) for field in fields]
    in_parts = [field for field, islands in zip(fields, peaked, strict=True) if len(islands) > 1]
    assert len(in_parts) == 217
    assert all(field.has_several_islands for field in in_parts)
    for field in fields[:40]:
        scene = emu_scene(field, random)
        is_own = scene.owners == 0
        middle = np.mean(np.nonzero(is_own), axis=1) / is_own.shape
        assert middle == pytest.approx([0.5, 0.5], abs=0.2)
        assert np.median(scene.patch.pixels[is_own]) > 1


def test_calibration_has_real_groups_that_no_judge_learns():
    zoo = [SimpleNamespace(position=(ra + 0.5, 0)) for ra in range(360)]
    learning, reserved = Material(emu=range(60), zoo=zoo).parted()
    assert sorted([*learning.emu, *reserved.emu]) == list(range(60))
    assert sorted([*learning.zoo, *reserved.zoo], key=lambda each: each.position) == zoo
    assert (len(reserved.emu), len(reserved.zoo)) == (10, 60)


def test_bright_vlass_sources_are_in_the_same_place_in_the_other_epoch(real_data):
    heights, owners = [], []
    for epoch in read_epochs(real_data / "vlass")[:20]:
        scene = vlass_scene(epoch)
        pieces = plain_islands(scene.patch, np.empty((0, 2)))
        summits = pieces.summits[pieces.peaks > 20 * pieces.noises]
        heights += pixels_at(epoch.heights_in_other(), summits).tolist()
        owners += pixels_at(scene.owners, summits).tolist()
    assert len(heights) > 10
    assert min(heights) > 5
    assert set(owners) == {STRANGER}


def test_a_folder_without_epochs_is_refused(tmp_path):
    with pytest.raises(RadiomorphError, match="has no file named"):
        read_epochs(tmp_path)
