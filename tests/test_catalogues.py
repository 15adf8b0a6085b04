import gzip

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import Table

from radiomorph import RadiomorphError
from radiomorph.read.catalogue import Columns, read_catalogue
from radiomorph.results.formats import write_table
from radiomorph.results.guard import Guard

POSITIONS = [[10.5, -0.5], [200.25, 30.0]]
TEXTS = {
    "PyBDSF": "# Source list for RA and DEC\n\n# Source_id RA E_RA DEC Total_flux S_Code\n"
    "  0 10.5 0.1 -0.5 0.002 S\n  1 200.25 0.1 30 0.004 M\n",
    "Aegean": "source,ra_str,dec_str,ra,dec,int_flux\n"
    "0,00:42:00,-00:30:00,10.5,-0.5,2e-3\n1,13:21:00,+30:00:00,200.25,30,4e-3\n",
    "Selavy": "#  component_id ra_hms_cont dec_dms_cont ra_deg_cont dec_deg_cont flux_int comment\n"
    "#    --     [deg] [deg] [mJy]\n"
    "  1a 00:42:00 -00:30:00 10.5 -0.5 2\n  2a 13:21:00 +30:00:00 200.25 30 4\n",
    "VizieR": "#Column RAJ2000 and DEJ2000 (A12)\n\n_RAJ2000|_DEJ2000|FIRST|RAJ2000|DEJ2000|Fint\n"
    'deg|deg||"h:m:s"|"d:m:s"|mJy\n---|---|---|---|---|---\n'
    "10.5|-0.5|J1|00 42 00.0|-00 30 00|2\n200.25|30|J2|13 21 00.0|+30 00 00|4\n",
    "spreadsheet": "My sources;;\n;;\nName;RA (deg);Dec (deg);Fint\n"
    "a;10,5;-0,5;2,0\n;;\nb;200,25;30;4\n",
    "Aegean's text": "#isl,src RA DEC RA err DEC err\n"
    "(1,0) 00:42:00 -00:30:00 10.5 0.1 -0.5 0.1\n(2,0) 13:21:00 +30:00:00 200.25 0.1 30 0.1\n",
    "hash in a cell": "name,ra,dec\n#N/A,10.5,-0.5\n# a comment, with, commas\n#2,200.25,30\n",
    "note on the columns": "name,ra,dec,note\nA,10.5,-0.5,checked ra and dec\nB,200.25,30,x\n",
    "note of two lines": 'ra,dec,note\n10.5,-0.5,"one\ntwo"\n200.25,30,x\n',
    "header again": "ra,dec\n10.5,-0.5\nRA,Dec\n200.25,30\n",
    "no header": "10.5 -0.5\n\n200.25,30\n",
    "no header, sexagesimal": "00 42 00 -00 30 00\n13:21:00\t+30:00:00\n",
    "no header, names": "3C 31 00h42m00s -00d30m00s\nNGC 7, 200.25, 30\n",
    "spaces within angles": "ra dec\n00 42 00 -00 30 00\n13 21 00 +30 00 00\n",
}


@pytest.mark.parametrize("maker", TEXTS)
def test_text(tmp_path, maker):
    (tmp_path / "list.txt").write_text(TEXTS[maker])
    found = read_catalogue(tmp_path / "list.txt")
    np.testing.assert_allclose(found.positions, POSITIONS)


@pytest.mark.parametrize("suffix", [".fits", ".vot", ".vo", ".votable", ".ecsv", ".parquet"])
def test_tables_with_their_own_units(tmp_path, suffix):
    ra, dec = np.transpose(POSITIONS)
    names, units = ("id", "RA", "DEC", "Total_flux"), (None, "rad", "deg", "mJy")
    table = Table([["a", "b"], np.radians(ra), dec, [2, 4]], names=names, units=units)
    table.write(tmp_path / f"t{suffix}", format="votable" if ".vo" in suffix else None)
    found = read_catalogue(tmp_path / f"t{suffix}")
    np.testing.assert_allclose(found.positions, POSITIONS)
    assert list(found.table["id"]) == ["a", "b"]


def test_cells_come_back_as_they_were_and_formulas_as_text(tmp_path):
    lines = ["id,ra,dec,n,note", "007,00:42:00,-00:30:00,1,=1+1", "1_0,nowhere,+30 00 00,,-A1"]
    (tmp_path / "list.csv").write_text("\n".join(lines))
    found = read_catalogue(tmp_path / "list.csv")
    assert np.isnan(found.positions[1, 0])
    expected = [line.replace(",=", ",'=").replace(",-A", ",'-A") for line in lines]
    write_table(Table(found.table, meta={}), tmp_path / "out.csv", Guard())
    written = (tmp_path / "out.csv").read_text().splitlines()
    assert [line[: len(start)] for line, start in zip(written, expected, strict=True)] == expected


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "x,y\n1,2\n", "no header with the columns ra and dec"),
        ("a.csv", "ra,dec,RAJ2000\n1,2,3\n", "two columns for ra"),
        ("a.csv", "ra,dec\n400,2\n", "no valid position"),
        ("a.csv", "ra,dec\n10:75:99,2\n", "no valid position"),
        ("a.csv", 'ra,dec,note\n1,2,"bent? see\n3,4,x\n5,6,x\n', "quote .* is not closed"),
        (
            "a.txt",
            "# Name | RA (h,m,s) | DEC (d,m,s) | I | Q\ng 15 4 59 +26 0 13 1 0\n",
            "position",
        ),
        ("a.txt", "# Name RA (h m s) DEC (d m s) I\ng 15 4 59 +26 0 13\n", "told apart"),
        ("a.txt", "# Equinox : 1975\n# RA DEC\n1 2\n", "equinox 1975"),
        ("a.fits", "no", "not a table"),
        ("a.vot", "no", "not a table"),
    ],
)
def test_refusals(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(RadiomorphError, match=f"{name}: .*{cause}"):
        read_catalogue(tmp_path / name)


def test_gzipped_and_with_named_columns(tmp_path):
    (path := tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"alpha,delta,ra\n10.5,-0.5,7\n"))
    assert read_catalogue(path, Columns("Alpha", "delta")).positions.tolist() == POSITIONS[:1]


def test_b1950_is_converted(tmp_path):
    (tmp_path / "a.srl").write_text(
        "# Equinox : 1950.0\n\n# Source_id RA DEC\n0 123.442606 9.118301\n"
    )
    np.testing.assert_allclose(
        read_catalogue(tmp_path / "a.srl").positions, [[124.12, 8.96352]], 1e-5
    )


def test_python_objects():
    sky = SkyCoord(POSITIONS, unit="deg")
    table = Table(np.array(POSITIONS), names=("RA", "Dec"))
    for given in (sky.galactic, table.to_pandas(), Table({"where": sky})):
        np.testing.assert_allclose(read_catalogue(given).positions, POSITIONS)
