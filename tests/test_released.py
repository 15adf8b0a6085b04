"""Files that 0.1.0 made, in released/, and 0.2.0, in released/0.2.0/, from simulated cutouts."""

import json
import shutil
from contextlib import closing

import numpy as np
import pytest
from astropy.table import Table

from radiomorph import RadiomorphError, classify, fuse, load_model, similar
from radiomorph.models.model import save_model
from radiomorph.results.saved import read_result
from radiomorph.service.intake import complete_old_sources
from radiomorph.service.store import Store
from radiomorph.service.versions import Versions
from support import ROOT

RELEASED = ROOT / "tests/released"


def test_a_fovea_of_format_1_keeps_its_checksum_and_its_answers(tmp_path):
    assert json.loads((RELEASED / "store/models/1/manifest.json").read_text())["format"] == 1
    then, model = Table.read(RELEASED / "classified.csv"), load_model(RELEASED / "store/models/1")
    save_model(model, tmp_path)
    assert then["model"][0] == model.checksum == load_model(tmp_path).checksum
    now = classify(RELEASED / "cutouts", model)
    assert list(now["label"]) == list(then["label"])
    np.testing.assert_allclose(now["probability"], then["probability"], atol=0.07)


def test_a_vote_of_format_1_keeps_its_answers():
    now = [result.confidence for result in fuse(RELEASED / "cutouts", RELEASED / "vote")]
    np.testing.assert_allclose(now, Table.read(RELEASED / "fused.csv")["confidence"], atol=0.006)


def test_a_store_of_schema_1_opens_whole(tmp_path):
    folder = shutil.copytree(RELEASED / "store", tmp_path / "store")
    for _ in range(2):
        with (
            closing(Store(folder / "store.sqlite")) as store,
            closing(
                Versions(store, folder, str(RELEASED / "store/models/1"), None, "torch")
            ) as versions,
        ):
            complete_old_sources(versions)
            first, second, *others = store.sources()
            assert (first["reviewed_label"], first["comment"]) == ("Bent-tail", "swept back, Zoë")
            assert [entry["comment"] for entry in store.history(1)] == [
                "first thought",
                first["comment"],
            ]
            assert (second["held_out"], len(others), store.counts()["waiting"]) == (1, 2, 2)
            assert first["probability"] == pytest.approx(
                Table.read(RELEASED / "classified.csv")["probability"][0]
            )
            assert versions.images.content(1) == (RELEASED / "cutouts/Bent-tail.fits").read_bytes()
            assert versions.images.view(1)[1:4] == versions.images.picture(1)[1:4] == b"PNG"
            assert store.details(1)["embedding"] and first["size"] > 20


def test_results_open():
    assert list(read_result(RELEASED / "survey/out.csv").galaxies["label"]) == ["FRII"]
    assert list(read_result(RELEASED / "classified.csv").galaxies["galaxy"]) == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("name", "like"), [("classified.csv", "FRI.fits"), ("out.fits", 1), ("out.galaxies.fits", 1)]
)
def test_results_open_with_their_looks(name, like):
    assert len(similar(RELEASED / "0.2.0" / name, like)) == 3


def test_a_result_is_replaced_only_if_it_has_a_seal(tmp_path):
    sealed = shutil.copy(RELEASED / "0.2.0/classified.csv", tmp_path / "sealed.csv")
    classify(RELEASED / "cutouts", output=sealed)
    assert "radiomorph 0.2.0" not in sealed.read_text()
    unsealed = shutil.copy(RELEASED / "classified.csv", tmp_path / "unsealed.csv")
    with pytest.raises(RadiomorphError, match="--overwrite"):
        classify(RELEASED / "cutouts", output=unsealed)
