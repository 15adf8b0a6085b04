"""Against the real server, in a process of its own."""

import csv
import gzip
import io
import re
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from types import SimpleNamespace

import httpx
import pytest
from astropy.io import fits
from playwright.sync_api import expect

from radiomorph import survey
from radiomorph.data.sample import list_sources
from radiomorph.service import guard
from radiomorph.service.store import Store
from radiomorph.service.versions import RefusedError, Versions
from support import radiomorph

TRICK = "=<img src=x onerror=alert(1)>"


@contextmanager
def serving(store, *flags):
    command = [sys.executable, "-m", "radiomorph", "serve", "--port", "0", "--store", store, *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            link = next(line for line in process.stdout if line.startswith("Operator")).split()[1]
            port, token = re.search(r":(\d+)/#token=(.+)", link).groups()
            with httpx.Client(
                base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False
            ) as client:
                operator = {"Authorization": f"Bearer {token}"}
                yield SimpleNamespace(
                    client=client, link=link, port=int(port), operator=operator, process=process
                )
        finally:
            process.kill()


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("store")) as running:
        yield running


def upload(client, files, **options):
    return client.post(
        "/api/classify", files=[("files", file) for file in files.items()], **options
    )


def test_the_whole_loop_in_a_browser(tmp_path, four_classes, page):
    files = [
        {"name": f"{TRICK} {path.name}", "mimeType": "image/fits", "buffer": path.read_bytes()}
        for path in sorted(four_classes.glob("*/*-[1-7].fits"))
    ]
    keys = {"FRI": "1", "FRII": "2", "Bent-tail": "4", "Compact": "3"}  # two classes are swapped
    with serving(tmp_path / "store") as running:
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(running.link)
        page.set_input_files("#files", files)
        expect(page.locator("#uploads figure")).to_have_count(28, timeout=30_000)
        page.click("#retrain")
        expect(page.locator("#message")).to_contain_text("too few labels")
        doubts = []
        for number in range(28):
            expect(page.locator("#counts")).to_have_text(
                f"{28 - number} waiting, {number} reviewed"
            )
            doubts.append(max(map(float, page.locator("#current dd").all_inner_texts())))
            truth = re.search(r"simulated-(.+)-\d", page.inner_text("#current b"))[1]
            is_right = truth in ("FRI", "FRII") and page.inner_text("#current span").startswith(
                f"{truth} "
            )
            page.keyboard.press("Enter" if is_right else keys[truth])
        assert doubts == sorted(doubts)
        expect(page.locator("#counts")).to_have_text("0 waiting, 28 reviewed")
        assert page.locator("#uploads img").first.evaluate("image => image.naturalWidth") == 150
        assert page.locator("img[src=x]").count() == 0

        def answer_for_a_point():
            point = {"p.fits": (four_classes / "Compact/simulated-Compact-10.fits").read_bytes()}
            return upload(running.client, point).json()[0]["label"]

        page.click("#retrain")
        expect(page.locator("#progress")).to_contain_text("Version 2 is ready", timeout=400_000)
        assert answer_for_a_point() == "Compact"
        page.get_by_text("Promote").click()
        expect(page.locator("#versions li").nth(1)).to_contain_text("Active")
        assert answer_for_a_point() == "Bent-tail"
        page.click("#rollback")
        expect(page.locator("#versions li").nth(0)).to_contain_text("Active")
        assert answer_for_a_point() == "Compact"
        with page.expect_download() as download:
            page.get_by_text("Export labels").click()
        download.value.save_as(tmp_path / "labels.zip")
    exported = list_sources(tmp_path / "labels.zip", None)
    assert sum(s.label == "Compact" and "Bent-tail" in s.name for s in exported) == 7
    assert len(exported) == 28
    assert all(url.startswith(("http://127.0.0.1", "blob:", "data:")) for url in requested)


def test_a_worse_model_is_not_promoted(tmp_path, four_classes, classifier):
    with (
        closing(Store(tmp_path / "store.sqlite")) as store,
        closing(Versions(store, tmp_path, None, four_classes, "torch")) as versions,
    ):
        biased = replace(classifier.calibration, bias=(50, 0, 0, 0))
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
    [row] = csv.DictReader(io.StringIO(service.client.get("/api/results.csv").text))
    assert (row["source"][:2], row["comment"], row["label"]) == ("'=", "'@SUM(A1)", "FRII")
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


def test_another_address_needs_a_token(tmp_path):
    with serving(tmp_path, "--host", "0.0.0.0") as running:
        user = {"Authorization": f"Bearer {(tmp_path / 'user-token').read_text()}"}
        assert running.client.get("/api/sources").status_code == 401
        assert running.client.get("/api/sources", headers=user).status_code == 200
        assert running.client.post("/api/models/retrain", headers=user).status_code == 401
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
        assert b" 413 " in begin(stack, guard.MOST_UPLOAD_BYTES + 1).recv(99)
        for _ in range(guard.MOST_WAITING):
            begin(stack, 100)
        service.client.get("/api/models")
        assert b" 503 " in begin(stack, 100).recv(99)
    deadline = time.monotonic() + 30
    while (reply := upload(service.client, {"a.png": b""})).status_code == 503:
        assert time.monotonic() < deadline
    assert reply.status_code == 200


def test_a_surveys_galaxies_are_queued(tmp_path, real_data):
    field = real_data / "fields"
    galaxies = survey(field / "a2255.fits", field / "a2255.srl", tmp_path / "out.csv").galaxies
    with serving(tmp_path / "store", "--queue", tmp_path / "out.csv") as running:
        queue = running.client.get("/api/queue?limit=100").json()
        assert (
            running.client.get(f"/api/sources/{queue[0]['id']}/picture.png").content[1:4] == b"PNG"
        )
    assert [source["probability"] for source in queue] == sorted(galaxies["probability"])


def test_a_store_from_a_later_release_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "store.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    done = radiomorph("serve", "--port", "0", "--store", tmp_path, check=False)
    assert (done.returncode, "has schema 2" in done.stderr) == (1, True)
