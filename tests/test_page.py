"""The service's page, in a real browser."""

import io
import shutil
import zipfile

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS
from playwright.sync_api import expect

from radiomorph import survey
from radiomorph.data.simulator.fields import Field
from radiomorph.data.sources import list_sources
from radiomorph.results.images import sky_header
from radiomorph.service.store import Store
from radiomorph.service.versions import Versions
from serving import TRICK, serving, upload

expect.set_options(timeout=30_000)
LOOK_MS = 450


@pytest.fixture
def running(tmp_path, four_classes):
    with serving(tmp_path / "store") as server:
        upload(
            server.client, {p.name: p.read_bytes() for p in sorted(four_classes.glob("*/*-1.fits"))}
        )
        yield server


def show(page, link):
    page.goto(link)
    page.select_option("[name=review]", "")
    page.select_option("[name=order]", "oldest")
    expect(page.locator("#name")).to_have_text("simulated-Bent-tail-1.fits")
    settle(page)


def settle(page):
    expect(page.locator("#panel")).to_have_attribute("aria-busy", "false")


def press(page, key):
    settle(page)
    page.wait_for_timeout(LOOK_MS)
    page.keyboard.press(key)


def reviews(running):
    return [(s["reviewed_label"], s["comment"]) for s in running.client.get("/api/sources").json()]


def test_a_correction_survives_enter_and_can_be_undone(page, running):
    show(page, running.link)
    page.fill("#comment", TRICK)
    page.keyboard.press("Enter")
    press(page, "2")
    expect(page.locator("#name")).to_contain_text("Compact")
    press(page, "ArrowLeft")
    expect(page.locator("#choices")).to_contain_text("keep FRII")
    expect(page.locator("#comment")).to_have_value(TRICK)
    press(page, "Enter")
    expect(page.locator("#name")).to_contain_text("Compact")
    assert reviews(running)[0] == ("FRII", TRICK)
    assert page.locator("img[src=x]").count() == 0
    press(page, "x")
    expect(page.locator("#counts")).to_have_text("2 waiting, 2 reviewed")
    assert not list_labels(running, "not a galaxy")
    for waiting in (3, 4):
        press(page, "u")
        expect(page.locator("#counts")).to_contain_text(f"{waiting} waiting")
    assert reviews(running)[:2] == [(None, TRICK), (None, "")]


def list_labels(running, word):
    names = zipfile.ZipFile(io.BytesIO(running.client.get("/api/labels.zip").content)).namelist()
    return [name for name in names if word in name or "Compact" in name]


def test_a_second_reviewer_is_told_and_overwrites_nothing(page, running):
    show(page, running.link)
    running.client.post(
        "/api/sources/1/label", json={"label": "FRI", "comment": "first", "reviewer": "A"}
    )
    press(page, "4")
    expect(page.locator("#message")).to_contain_text("someone else")
    expect(page.locator("#history")).to_contain_text("A: FRI")
    expect(page.locator("#comment")).to_have_value("first")
    assert reviews(running)[0] == ("FRI", "first")


def test_a_comment_stays_with_its_source_and_uploads_report(page, running, four_classes):
    show(page, running.link)
    page.fill("#comment", "only a comment")
    good = (four_classes / "FRI/simulated-FRI-2.fits").read_bytes()
    files = {"good.fits": good, "bad.fits": good[:5000]}
    page.set_input_files(
        "#files", [{"name": n, "mimeType": "x/y", "buffer": b} for n, b in files.items()]
    )
    expect(page.locator("#summary")).to_have_text("2 of 2 files: 1 FRI, 1 failed")
    expect(page.locator("#rows tr")).to_have_count(5)
    expect(page.locator("#name")).to_contain_text("Bent-tail")
    page.locator("#rows tr").nth(2).click()
    expect(page.locator("#comment")).to_have_value("")
    assert reviews(running)[:3] == [(None, "only a comment"), (None, None), (None, None)]
    with page.expect_file_chooser() as chooser:
        page.locator("#failures li", has_text="bad.fits").get_by_text("Try again").click()
    chooser.value.set_files({"name": "bad.fits", "mimeType": "x/y", "buffer": good})
    expect(page.locator("#failures li")).to_have_count(0)
    page.fill("[name=search]", "ONLY a")
    expect(page.locator("#rows tr")).to_have_count(1)


def test_a_double_tap_labels_one_source(page, running):
    show(page, running.link)
    press(page, "1")
    page.wait_for_timeout(100)
    page.keyboard.press("1")
    expect(page.locator("#name")).to_contain_text("Compact")
    page.wait_for_timeout(LOOK_MS)
    assert [label for label, _ in reviews(running)] == ["FRI", None, None, None]
    assert not page.locator("#retrain").is_visible()


def test_a_double_click_undoes_one_promotion(tmp_path, page, classifier):
    store = Store(tmp_path / "store.sqlite")
    versions = Versions(store, tmp_path, None, None, "torch")
    for _ in range(2):
        store.promote(versions._keep(classifier, "A copy."))
    versions.close()
    store.close()
    with serving(tmp_path) as server:
        page.goto(server.link)
        page.dblclick("#rollback", delay=100)
        expect(page.locator("#versions li").nth(1)).to_contain_text("Active")
        assert (
            server.client.post("/api/models/rollback?active=3", headers=server.operator).status_code
            == 409
        )
        assert server.client.get("/api/models").json()["active"] == 2


def test_a_failed_retraining_blocks_nothing_and_left_out_labels_are_named(
    tmp_path, page, four_classes
):
    files = {path.name: path.read_bytes() for path in sorted(four_classes.glob("*/*-[1-7].fits"))}
    pixels, header = fits.getdata(four_classes / "FRI/simulated-FRI-8.fits", header=True)
    header.update(CDELT1=-4 / 3600, CDELT2=4 / 3600, BMAJ=12 / 3600, BMIN=12 / 3600)
    for name, values in (("coarse-FRI-8.fits", pixels), ("empty-FRI-9.fits", 0 * pixels)):
        fits.PrimaryHDU(values, header).writeto(content := io.BytesIO())
        files[name] = content.getvalue()
    with serving(tmp_path) as server:
        for source in upload(server.client, files).json():
            label = source["name"].partition("-")[2].rpartition("-")[0]
            server.client.post(f"/api/sources/{source['id']}/label", json={"label": label})
        (tmp_path / "work").touch()  # where it needs a folder
        page.goto(server.link)
        page.click("#retrain")
        expect(page.locator("#progress")).to_contain_text("Not a directory")
        (tmp_path / "work").unlink()
        page.click("#retrain")
        expect(page.locator("#progress")).to_contain_text("Version 2 is ready", timeout=400_000)
    with serving(tmp_path) as server:
        page.goto(server.link)
        expect(page.locator("#versions")).to_contain_text("empty-FRI-9.fits: holds no source")
        assert "coarse" not in page.inner_text("#versions")


def test_a_survey_is_reviewed_searched_retrained_with_a_new_class_and_exported(tmp_path, page):
    field = Field((800, 800), np.random.default_rng(0))
    places = [x + 1j * y for x in range(50, 800, 100) for y in range(50, 800, 100)]
    kinds = ["ring", "FRII", "FRI", "Bent FRI"] * 16
    for kind, place in zip(kinds, places, strict=True):
        field.add_galaxy(kind, place, 10, 100, textbook=True)
    header = sky_header(field.shape, (20.0, 10.0))
    fits.writeto(tmp_path / "m.fits", field.observed(), header)
    listed = Table(
        WCS(header).pixel_to_world_values(np.real(places), np.imag(places)), names=("ra", "dec")
    )
    listed["name"] = [f"{kind} {number}" for number, kind in enumerate(kinds)]
    survey(tmp_path / "m.fits", listed, tmp_path / "out.fits")
    with serving(tmp_path / "store", "--queue", tmp_path / "out.fits") as server:
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(server.link)
        page.fill("[name=title]", "Ring")
        page.keyboard.press("Enter")
        page.fill("[name=search]", "ring 0")
        expect(page.locator("#name")).to_contain_text("ring 0")
        expect(page.locator("#choices")).to_contain_text("5: Ring")
        page.click("#similar")
        expect(page.locator("#unlike")).to_contain_text("ring 0")
        settle(page)
        nearest = page.locator("#rows td:first-child").all_inner_texts()[:10]
        assert sum(name.startswith("ring") for name in nearest) >= 8
        for name in nearest:
            expect(page.locator("#name")).to_have_text(name)
            page.fill("#comment", f"seen {name}")
            page.keyboard.press("Enter")
            press(page, "5" if name.startswith("ring") else "ArrowRight")
        page.click("#retrain")
        expect(page.locator("#progress")).to_contain_text("Version 2 is ready", timeout=400_000)
        page.get_by_role("button", name="Promote").click()
        expect(page.locator("#versions li").nth(1)).to_contain_text("Active")

        for kind, label in (("ring", "Ring"), ("FRII", "FRII"), ("FRI", "FRI")):
            fresh = Field((120, 120), np.random.default_rng(7))
            fresh.add_galaxy(kind, fresh.centre, 10, 100, textbook=True)
            fits.PrimaryHDU(fresh.observed(), sky_header(fresh.shape, (1.0, 1.0))).writeto(
                content := io.BytesIO()
            )
            assert (
                upload(server.client, {"new.fits": content.getvalue()}).json()[0]["label"] == label
            )
        for text, name in (("Reviewed out.fits", "survey.zip"), ("Export labels", "labels.zip")):
            with page.expect_download() as download:
                page.get_by_text(text).click()
            download.value.save_as(tmp_path / name)
    shutil.unpack_archive(tmp_path / "survey.zip", tmp_path / "back")
    rows, galaxies = (
        Table.read(tmp_path / f"back/reviewed-out{end}.fits") for end in ("", ".galaxies")
    )
    rings = rows[rows["reviewed_label"].filled("") == "Ring"]
    assert all(row["comment"].startswith(f"seen {row['name']} ") for row in rings)
    assert len(rings) == (galaxies["reviewed_label"].filled("") == "Ring").sum() >= 8
    assert len(list_sources(tmp_path / "labels.zip", None)) == len(rings)
    assert all(url.startswith(("http://127.0.0.1", "blob:", "data:")) for url in requested)
