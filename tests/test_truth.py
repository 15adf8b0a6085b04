"""The real truth that association is measured against."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiomorph import RadiomorphError
from radiomorph.data.simulator.fields import Field
from radiomorph.data.simulator.truths import STRANGER
from radiomorph.data.truth.vlass import read_epochs, vlass_scene
from radiomorph.data.truth.zoo import read_zoo
from radiomorph.sky.beam import beam_area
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
