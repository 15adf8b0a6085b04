"""Results in every format: what describes them, what is never overwritten, what goes together."""

import io
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from astropy.io import votable
from astropy.io.votable.ucd import check_ucd
from astropy.table import Table
from PIL import Image

from radiomorph import RadiomorphError, classify, similar, survey
from radiomorph.read.catalogue import read_table
from radiomorph.results.saved import read_result
from radiomorph.results.schema import SCHEMA
from radiomorph.scoring.catalogues import score_result
from skies import blob, cropped, double, listed, observed
from support import ROOT, radiomorph

SHAPE = (161, 241)
HDU = observed(double(SHAPE, 60, 80) + 60 * blob(SHAPE, 180, 80))
CUTOUTS = [cropped(HDU, right=121), cropped(HDU, left=120)]
HOSTS = listed(HDU, [(60, 80)], z=[0.15], flag=[False], code=np.uint8([63]), n=np.int16([16959]))
SUFFIXES = [".csv", ".ecsv", ".fits", ".vot", ".parquet"]
ROWS = listed(HDU, [(45, 80), (75, 80), (180, 80)], flux=[1.0, 2.0, 3.0])


def by_survey(output, hdu=HDU, **options):
    return survey(hdu, ROWS, output, hosts=HOSTS, **options).galaxies


def by_classify(output, **options):
    return classify(CUTOUTS, output=output, hosts=HOSTS, **options)


COMMANDS = [by_survey, by_classify]


def cells(column):
    return [None if cell in ("", None) or cell != cell else cell for cell in column.tolist()]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("command", COMMANDS)
def test_every_column_comes_back_the_same_and_described(tmp_path, command, suffix):
    made = command(path := tmp_path / f"out{suffix}")
    saved = read_result(path)
    assert saved.galaxies.colnames == made.colnames
    assert saved.galaxies.meta == made.meta
    stored = read_table(saved.files.galaxies)
    for name in set(made.colnames) - {f"host_{name}" for name in HOSTS.colnames}:
        assert cells(saved.galaxies[name]) == cells(made[name]), name
        kind = SCHEMA[name]
        for column in (made[name], *([] if suffix == ".csv" else [stored[name]])):
            assert (column.unit, column.meta["ucd"]) == (kind.unit, kind.ucd)
            assert column.description == kind.description
    assert re.findall(r'data-label="(\w+)"', (tmp_path / "out.html").read_text()) == [
        "FRII",
        "Compact",
    ]
    assert (tmp_path / "out.reg").read_text().count("circle(") == 2
    assert list(similar(path, 1)["label"]) == ["Compact"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_hosts_columns_are_empty_only_where_there_is_no_host(tmp_path, suffix):
    by_classify(path := tmp_path / f"out{suffix}")
    if suffix == ".parquet":
        from pyarrow import parquet

        found = parquet.read_table(path).to_pydict()
    else:
        found = {name: cells(column) for name, column in Table.read(path).columns.items()}
    assert found["host_flag"] == ["False" if suffix == ".csv" else False, None]
    assert (found["host_code"], found["host_n"]) == ([63, None], [16959, None])


def test_every_ucd_is_in_the_vocabulary():
    assert [name for name, kind in SCHEMA.items() if not check_ucd(kind.ucd, True)] == []


@pytest.mark.parametrize("name", ["out.vot", "out.galaxies.vot", "cutouts.vot", "found.vot"])
def test_a_votable_validates_and_names_its_frame(tmp_path, name):
    by_survey(tmp_path / "out.vot")
    by_classify(tmp_path / "cutouts.vot")
    survey(HDU, output=tmp_path / "found.vot")
    assert votable.validate(str(tmp_path / name), report := io.StringIO()), report.getvalue()
    document = votable.parse(tmp_path / name, verify="exception")
    [frame], fields = document.iter_coosys(), document.get_first_table().fields
    placed = {field.name: field.ucd for field in fields if field.ref == frame.ID}
    assert frame.system == "ICRS"
    if name == "out.vot":  # the user's own columns are left as they were
        assert (placed, fields[2].name, fields[2].unit, fields[2].ucd) == ({}, "flux", None, None)
    else:
        assert (placed["ra"], placed["dec"]) == ("pos.eq.ra;meta.main", "pos.eq.dec;meta.main")


def test_the_docs_table_is_current():
    made = subprocess.check_output([sys.executable, ROOT / "docs/make_columns.py"], text=True)
    assert made == (ROOT / "docs/columns.md").read_text()


def without_first_row(path):
    header, _, *rest = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join([header, *rest]))


def with_a_column(path):
    table = Table.read(path)
    del table["host_flag", "host_code", "host_n"]  # astropy cannot write Parquet's nulls back
    table["mine"] = 1
    table.write(path, overwrite=True, format="votable" if path.suffix == ".vot" else None)


def replacing(old, new):
    return lambda path: path.write_bytes(path.read_bytes().replace(old, new))


EDITS = [
    ("out.csv", without_first_row),
    ("out.galaxies.csv", replacing(b",FRII,", b",FRI,")),
    ("out.reg", replacing(b"color=red", b"color=blue")),
    ("out.html", replacing(b"</h1>", b"</h1>my note")),
    (
        "out.csv",
        lambda path: path.write_text("a,status,creator,model\r\n,,radiomorph 0.1.0,"),
    ),
    *((f"out.galaxies{suffix}", with_a_column) for suffix in SUFFIXES),
]


@pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")
@pytest.mark.parametrize(("name", "edit"), EDITS)
def test_an_edited_result_is_replaced_only_on_request(tmp_path, name, edit):
    suffix = (tmp_path / name).suffix
    output = tmp_path / f"out{suffix if suffix in SUFFIXES else '.csv'}"
    by_survey(output)
    first = (tmp_path / name).read_bytes()
    by_survey(output)
    edit(tmp_path / name)
    edited = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(RadiomorphError, match=f"{name}: exists.*--overwrite"):
        by_survey(output)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == edited
    by_survey(output, overwrite=True)
    assert (tmp_path / name).read_bytes() == first


@pytest.mark.parametrize(
    "command",
    [
        "classify a.fits --plot out.svg",
        "classify . --plot out.png -o table.fits",
        "assess a.fits --galaxies 2 --plot out.pdf",
        "evaluate --data labelled --plot out.png",
        "fuse a.fits --csv out.csv",
        "similar result.csv --like 1 -o out.csv",
        "survey a.fits -o out.csv",
    ],
)
def test_each_command_repeats_over_its_own_output_but_not_an_edited_one(tmp_path, command):
    hdu = observed(double(SHAPE, 120, 80), CDELT1=-5e-4, CDELT2=5e-4)
    (tmp_path / "labelled/FRII").mkdir(parents=True)
    for path in (tmp_path / "a.fits", tmp_path / "labelled/FRII/b.fits"):
        hdu.writeto(path)
    by_classify(tmp_path / "result.csv")
    for _ in range(2):
        radiomorph(*command.split(), cwd=tmp_path)
    path = tmp_path / re.search(r"out\.\w+", command)[0]
    if path.suffix == ".png":
        with Image.open(path) as picture:
            picture.verify()  # which checks each chunk's CRC
    path.write_bytes(edited := path.read_bytes() + b"\n<!-- mine -->")
    done = radiomorph(*command.split(), cwd=tmp_path, check=False)
    assert (done.returncode, "--overwrite" in done.stderr, path.read_bytes()) == (1, True, edited)
    radiomorph(*command.split(), "--overwrite", cwd=tmp_path)
    assert path.read_bytes() != edited


@pytest.mark.parametrize("command", [survey, classify])
def test_not_even_overwrite_replaces_an_input(tmp_path, command):
    HDU.writeto(path := tmp_path / "m.fits")
    for given in (path, tmp_path):
        with pytest.raises(RadiomorphError, match="is also an input"):
            command(given, output=path, overwrite=True)


def test_a_result_that_quotes_anothers_seal_can_be_repeated(tmp_path):
    survey(HDU, ROWS, tmp_path / "first.csv")
    for _ in range(2):
        survey(HDU, tmp_path / "first.csv", tmp_path / "second.csv")
    first, second = (Table.read(tmp_path / f"{name}.csv") for name in ("first", "second"))
    assert second["seal_input"][0] == first["seal"][0] != second["seal"][0]
    assert len(similar(tmp_path / "second.csv", 1)) == 1


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("stale", ["out.galaxies{}", "out{}.looks"])
def test_another_runs_file_is_never_used(tmp_path, suffix, stale):
    by_survey(tmp_path / f"old/out{suffix}", observed(double(SHAPE, 60, 80), 1))
    by_survey(tmp_path / f"out{suffix}")
    shutil.copy(tmp_path / "old" / stale.format(suffix), tmp_path)
    with pytest.raises(RadiomorphError, match=f"{stale.format(suffix)}: does not belong"):
        similar(tmp_path / f"out{suffix}", 1)


def test_a_surveys_leftovers_do_not_stand_in_for_a_later_result(tmp_path):
    by_survey(tmp_path / "out.csv")
    by_classify(tmp_path / "out.csv")
    assert list(read_result(tmp_path / "out.csv").galaxies["source"]) == ["image 0", "image 1"]


@pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_table_that_the_user_saved_again_still_belongs(tmp_path, suffix):
    by_survey(tmp_path / f"out{suffix}")
    with_a_column(tmp_path / f"out.galaxies{suffix}")
    assert list(similar(tmp_path / f"out{suffix}", 1)["mine"]) == [1]


def test_a_full_disk_mixes_no_old_and_new_outputs(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    survey(HDU, output=tmp_path / "out.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr("radiomorph.results.files.write_looks", full)
    with pytest.raises(RadiomorphError, match="No space left"):
        survey(CUTOUTS[0], output=tmp_path / "out.csv")
    assert {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()} == before


KILLED_WRITING = """
import os, radiomorph
from radiomorph.results import files
files.write_looks = lambda *_: os.kill(os.getpid(), 9)
radiomorph.survey("m.fits", output="out.csv")
"""


def test_a_run_that_was_killed_while_writing_leaves_nothing_once_repeated(tmp_path):
    HDU.writeto(tmp_path / "m.fits")
    subprocess.run([sys.executable, "-c", KILLED_WRITING], cwd=tmp_path)
    assert len(list(tmp_path.glob(".*.part"))) == 4
    survey(tmp_path / "m.fits", output=tmp_path / "out.csv")
    assert not list(tmp_path.glob(".*"))


def test_a_result_is_all_right_against_its_own_labels(tmp_path):
    hdu = observed(double(SHAPE, 120, 80, half=40) + 60 * blob(SHAPE, 120, 92))
    rows = listed(hdu, [(80, 80), (160, 80), (120, 92)], mine=[1, 1, 2])
    galaxies = survey(hdu, rows, tmp_path / "out.fits", group_column="mine").galaxies
    galaxies["ra", "dec", "label"].write(tmp_path / "labels.csv")
    scores, unmatched = score_result(tmp_path / "out.fits", tmp_path / "labels.csv")
    assert (scores.summary()["right"], unmatched, len(set(galaxies["label"]))) == (2, 0, 2)
