"""Against a local server that behaves as the FIRST cutout server and Sesame are documented to."""

import io
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs

import numpy as np
import pytest
from astropy.coordinates.name_resolve import sesame_url
from astropy.io import fits

from radiomorph import classify, fetch
from radiomorph.data.simulator.cutouts import simulate
from radiomorph.data.sources import list_sources
from radiomorph.results.images import sky_header
from support import radiomorph


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if "dropped" in self.path:
            return
        self.reply(
            200, b"%J 122.515 +42.468 = here" if "3C194" in self.path else b"#! Nothing found"
        )

    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.server.requests.append((time.monotonic(), form))
        hours, dec = map(float, form["RA"][0].split())
        if len(self.server.requests) <= self.server.outages:
            return self.reply(503, b"busy")
        if dec < -12:
            return self.reply(200, b"<html><b>No FIRST coverage</b></html>")
        side = round(float(form["ImageSize"][0]) * 60 / 1.8)
        pixels = simulate("FRII", np.random.default_rng(1))[:side, :side]
        header = sky_header(pixels.shape, (15 * hours, dec))
        header.update(CTYPE3="FREQ", CRVAL3=1.4e9, CTYPE4="STOKES", CRVAL4=1)  # over 2-D data
        fits.PrimaryHDU(pixels, header).writeto(content := io.BytesIO())
        self.reply(200, content.getvalue())

    def reply(self, status, content):
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as local:
        local.requests, local.outages, local.url = [], 0, f"http://127.0.0.1:{local.server_port}/"
        threading.Thread(target=local.serve_forever, args=[0.02], daemon=True).start()
        with sesame_url.set([local.url]):
            yield local
        local.shutdown()


def test_a_training_sample_is_rebuilt_politely_and_once(tmp_path, server):
    (tmp_path / "list.csv").write_text("ra,dec,label\n150,20,FRII\n10,-50,FRI\n30,5,BT\n")
    server.outages = 2
    command = ("fetch", "list.csv", "--server", server.url, "--pause", 0.05)
    done = radiomorph(*command, cwd=tmp_path, check=False)
    assert (done.returncode, "No FIRST coverage" in done.stderr) == (1, True)
    times, forms = zip(*server.requests, strict=True)
    assert (np.diff(times) >= [0.1, 0.2, 0.05, 0.05]).all()
    assert (forms[0]["ImageType"], forms[0]["Equinox"]) == (["FITS File"], ["J2000"])
    sources = list_sources(tmp_path / "cutouts/cutouts.csv")
    assert [(s.label, s.position) for s in sources] == [("Bent-tail", (30, 5)), ("FRII", (150, 20))]
    np.testing.assert_allclose(classify(tmp_path / "cutouts")["ra"], [30, 150], atol=1e-3)
    radiomorph(*command, cwd=tmp_path, check=False)
    assert len(server.requests) == 6


def test_names(tmp_path, server):
    (tmp_path / "names.txt").write_text("3C194\n../unheard of\n")
    table = fetch(tmp_path / "names.txt", tmp_path / "out", server.url, 0)
    assert list(table["file"]) == ["3C194.fits", ""]
    assert "does not know" in table["error"][1]
    assert fits.getval(tmp_path / "out/3C194.fits", "CRVAL1") == pytest.approx(122.515)


def test_a_server_that_is_down_is_left_alone(tmp_path, server):
    (tmp_path / "list.txt").write_text("".join(f"{ra} 10\n" for ra in range(20)))
    server.outages = 1000
    table = fetch(tmp_path / "list.txt", tmp_path / "out", server.url, 0)
    assert (len(table), all(table["error"]), len(server.requests)) == (20, True, 12)


def test_a_dropped_connection_loses_only_that_name(tmp_path, server):
    (tmp_path / "names.txt").write_text("dropped\n3C194\n")
    table = fetch(tmp_path / "names.txt", tmp_path / "out", server.url, 0)
    assert list(table["file"]) == ["", "3C194.fits"]


def test_a_second_list_keeps_the_firsts_labels(tmp_path, server):
    for text in ("ra,dec,label\n150,20,FRII\n", "ra,dec,label\n30,5,FRI\n", "ra,dec\n150,20\n"):
        (tmp_path / "list.csv").write_text(text)
        fetch(tmp_path / "list.csv", tmp_path / "out", server.url, 0)
    index = tmp_path / "out/cutouts.csv"
    assert radiomorph("classify", index.parent, "-o", index, check=False).returncode == 1
    assert [source.label for source in list_sources(index)] == ["FRI", "FRII"]
