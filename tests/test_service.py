"""Against the real server, in a process of its own."""

import csv
import gzip
import io
import shutil
import socket
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import pytest
from astropy.io import fits
from playwright.sync_api import expect

from radiomorph import classify, survey
from radiomorph.data.simulator.cutouts import write_simulated
from radiomorph.results.images import sky_header
from radiomorph.results.looks import open_looks
from radiomorph.results.saved import read_result
from radiomorph.service import feedback as feedbacks
from radiomorph.service import guard
from radiomorph.service.exports import write_survey
from radiomorph.service.intake import add_survey, add_upload
from radiomorph.service.store import RefusedError, Store
from radiomorph.service.versions import Versions
from radiomorph.training.finetune import recipe_for
from serving import TRICK, serving, upload
from support import ROOT, radiomorph


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("store")) as running:
        yield running


def test_a_worse_model_is_not_promoted(tmp_path, four_classes, classifier):
    with (
        closing(Store(tmp_path / "store.sqlite")) as store,
        closing(Versions(store, tmp_path, None, four_classes, "torch")) as versions,
    ):
        biased = replace(classifier.calibration, bias=(50, 0, 0, 0, 0))
        number = versions._keep(replace(classifier, calibration=biased), "")
        with pytest.raises(RefusedError, match="worse than the active one"):
            versions.promote(number)
        assert store.promotions() == [1]


def test_32_clients_and_a_kill_lose_nothing(tmp_path, four_classes):
    contents = [path.read_bytes() for path in sorted(four_classes.glob("*/*.fits"))]
    with serving(tmp_path) as running:

        def client(number):
            for turn in range(3):
                [source] = upload(
                    running.client, {f"{number}-{turn}.fits": contents[number]}
                ).json()
                feedback = {"label": "fr2", "comment": f"{number}-{turn}"}
                running.client.post(
                    f"/api/sources/{source['id']}/label", json=feedback
                ).raise_for_status()

        with ThreadPoolExecutor(32) as pool:
            list(pool.map(client, range(32)))
    with serving(tmp_path) as running:
        sources = running.client.get("/api/sources").json()
    assert len(sources) == 96
    assert all(
        (s["reviewed_label"], f"{s['comment']}.fits") == ("FRII", s["name"]) for s in sources
    )


def test_bad_files_are_named_and_text_stays_text(service, four_classes):
    good = (four_classes / "FRII/simulated-FRII-1.fits").read_bytes()
    huge = fits.Header(
        {"SIMPLE": True, "BITPIX": -32, "NAXIS": 2, "NAXIS1": 10**5, "NAXIS2": 10**5}
    )
    files = {
        f"{TRICK}.fits.gz": gzip.compress(good),
        "empty.png": b"",
        "huge.fits": huge.tostring().encode(),
        "bomb.fits.gz": gzip.compress(bytes(1 << 20)) * 200,
    }
    first, *others = upload(service.client, files).json()
    assert [source["error"].partition(":")[0] for source in others] == list(files)[1:]
    path = f"/api/sources/{first['id']}/label"
    assert service.client.post(path, json={"label": "ring"}).status_code == 422
    assert service.client.post("/api/sources/999/label", json={"label": "FRI"}).status_code == 404
    service.client.post(path, json={"label": "FRI", "comment": "@SUM(A1)"})
    row, *failed = csv.DictReader(io.StringIO(service.client.get("/api/results.csv").text))
    assert (row["source"][:2], row["comment"], row["label"]) == ("'=", "'@SUM(A1)", "FRII")
    assert [entry["source"] for entry in failed if entry["error"]] == list(files)[1:]
    assert "/api/classify" in service.client.get("/openapi.json").json()["paths"]
    assert "http" not in service.client.get("/docs").text


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 401),
        ({"Authorization": "Bearer guess"}, 401),
        ({"Origin": "http://example.org"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "example.org"}, 403),
    ],
)
def test_only_the_operator_operates(service, headers, status):
    for action in ("retrain", "1/promote", "rollback"):
        assert service.client.post(f"/api/models/{action}", headers=headers).status_code == status
    assert service.client.get("/api/sources", headers=headers).status_code == (
        403 if status == 403 else 200
    )
    assert service.client.post("/api/models/rollback", headers=service.operator).status_code == 409


def test_another_address_needs_a_token(tmp_path, page, four_classes):
    with serving(tmp_path, "--host", "0.0.0.0") as running:
        user = {"Authorization": f"Bearer {(tmp_path / 'user-token').read_text()}"}
        assert running.client.get("/api/sources").status_code == 401
        assert running.client.get("/api/sources", headers=user).status_code == 200
        assert running.client.post("/api/models/retrain", headers=user).status_code == 401
        assert running.client.get("/api/models", headers=user).json()["obstacles"] is None
        page.goto(running.link.replace(socket.gethostname(), "127.0.0.1").partition("#")[0])
        expect(page.locator("#message")).to_contain_text("needs a token")
        page.goto(f"{page.url}#token={user['Authorization'].split()[1]}")
        page.set_input_files("#files", four_classes / "FRI/simulated-FRI-1.fits")
        expect(page.locator("#name")).to_have_text("simulated-FRI-1.fits")
        expect(page.locator("#seen img")).to_have_js_property("naturalWidth", 48)
    assert (tmp_path / "operator-token").stat().st_mode & 0o077 == 0


def test_limits_are_met_before_any_body_is_sent(service):
    def begin(stack, length):
        connection = stack.enter_context(socket.create_connection(("127.0.0.1", service.port), 10))
        connection.sendall(
            b"POST /api/classify HTTP/1.1\r\nHost: localhost\r\n"
            b"Content-Type: multipart/form-data; boundary=x\r\nContent-Length: %d\r\n\r\n" % length
        )
        return connection

    with ExitStack() as stack:
        assert b" 413 " in begin(stack, guard.MAX_UPLOAD_BYTES + 1).recv(99)
        for _ in range(guard.MAX_WAITING):
            begin(stack, 100)
        service.client.get("/api/models")
        assert b" 503 " in begin(stack, 100).recv(99)
    deadline = time.monotonic() + 30
    while (reply := upload(service.client, {"a.png": b""})).status_code == 503:
        assert time.monotonic() < deadline
    assert reply.status_code == 200


def test_a_store_from_a_later_release_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "store.sqlite")) as database:
        database.execute("PRAGMA user_version = 3")
    done = radiomorph("serve", "--port", "0", "--store", tmp_path, check=False)
    assert (done.returncode, "has schema 3" in done.stderr) == (1, True)


def test_any_text_is_stored_or_refused_plainly(service, four_classes):
    [source] = upload(
        service.client, {"s.fits": (four_classes / "FRI/simulated-FRI-2.fits").read_bytes()}
    ).json()
    path, as_json = f"/api/sources/{source['id']}/label", {"Content-Type": "application/json"}
    reply = service.client.post(
        path, content=rb'{"label": "FRI", "comment": "a\ud800"}', headers=as_json
    )
    assert reply.json()["comment"] == "a?"
    assert (
        service.client.post(path, content=rb'{"revision": "\ud800"}', headers=as_json).status_code
        == 422
    )
    assert service.client.post(path, json={"label": "FRII"}).json()["comment"] == "a?"
    for name in ("x" * 70, "type ii", "Not a galaxy", " "):
        assert service.client.post("/api/classes", json={"name": name}).is_client_error


@pytest.fixture
def versions(tmp_path):
    with (
        closing(Store(tmp_path / "store.sqlite")) as store,
        closing(Versions(store, tmp_path, None, None, "torch")) as opened,
    ):
        yield opened


def test_the_held_out_set_grows_and_is_never_trained_on(
    tmp_path, versions, classifier, monkeypatch
):
    store, recipe = versions.store, recipe_for(classifier, classifier.labels)
    paths = write_simulated(tmp_path / "drawn", 16, labels=classifier.labels)

    def label(chosen, prefix=""):
        for path in chosen:
            number = add_upload(versions, prefix + path.name, path.read_bytes())["id"]
            store.add_feedback(number, path.parent.name, "")

    label(paths[::2])
    store.add_feedback(1, "not a galaxy", "")
    with monkeypatch.context() as patch:
        patch.setattr(
            "radiomorph.service.versions.train_on", lambda *_: (tmp_path / "gone").read_text()
        )
        versions._retrain()
    assert (versions.job["state"], any(s["held_out"] for s in store.sources())) == ("failed", False)

    training, held_out = map(feedbacks.numbers_of, versions.feedback.divided(recipe, print))
    assert (len(held_out), 1 in training + held_out) == (8, False)
    versions._keep(classifier, "", training, held_out)
    label(paths[1::2])
    label([next(p for p in paths if p.name == store.source(held_out[0])["name"])], "copy-")
    later, later_held = versions.feedback.divided(recipe, print)
    assert set(held_out) < set(feedbacks.numbers_of(later_held))
    assert len(later_held.sources) == 16
    assert not set(training) & set(feedbacks.numbers_of(later_held))
    assert not {s.position for s in later.sources} & {s.position for s in later_held.sources}


def test_a_surveys_galaxies_keep_their_beam_and_their_view(tmp_path, versions, real_data):
    field = real_data / "fields"
    galaxies = survey(field / "a2255.fits", field / "a2255.srl", tmp_path / "out.csv").galaxies
    for _ in range(2):
        add_survey(versions, tmp_path / "out.csv")
    assert [s["probability"] for s in versions.store.sources()] == list(galaxies["probability"])
    header = fits.getheader(io.BytesIO(versions.images.content(1)))
    assert 3600 * header["BMAJ"] == pytest.approx(galaxies["beam"][0], abs=0.01)
    with open_looks(tmp_path / "out.csv.looks") as looks:
        assert versions.store.files(3)["view"] == looks.get(3).view


def test_a_survey_of_the_first_release_opens(tmp_path, versions, monkeypatch, galaxy):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/released/survey", tmp_path / "old"))
    fits.writeto("m.fits", galaxy, sky_header(galaxy.shape, (5.0, 5.0)))
    assert add_survey(versions, Path("out.csv")) == 1
    assert versions.images.picture(1)[1:4] == b"PNG"


def test_a_result_of_classify_is_reviewed_as_a_surveys_is(tmp_path, versions, galaxy):
    fits.writeto(first := tmp_path / "a.fits", galaxy, sky_header(galaxy.shape, (1.0, 2.0)))
    again = shutil.copy(first, tmp_path / "b.fits")
    fits.writeto(bare := tmp_path / "no-wcs.fits", galaxy)
    classify([first, again, bare, tmp_path / "gone.fits"], output=tmp_path / "out.csv")
    assert add_survey(versions, tmp_path / "out.csv") == 2
    assert [source["label"] for source in versions.store.sources()] == ["FRII"] * 2
    assert all(versions.images.picture(number)[1:4] == b"PNG" for number in (1, 2))
    versions.store.add_feedback(1, "FRI", "")
    with (tmp_path / "back.zip").open("wb") as stream:
        write_survey(versions, 1, stream)
    shutil.unpack_archive(tmp_path / "back.zip", tmp_path)
    reviewed = read_result(tmp_path / "reviewed-out.csv").galaxies
    assert list(reviewed["reviewed_label"]) == ["FRI", "FRI", "", ""]
