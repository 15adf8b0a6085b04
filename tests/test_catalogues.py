import numpy as np
import pytest
from astropy.table import Table

from radiomorph import RadiomorphError
from radiomorph.read.catalogue import read_catalogue
from radiomorph.write.tables import csv_text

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
    has_flux = maker in ("PyBDSF", "Aegean", "Selavy", "VizieR", "spreadsheet")
    np.testing.assert_allclose(found.fluxes, [0.002, 0.004] if has_flux else np.nan)


@pytest.mark.parametrize("suffix", [".fits", ".vot", ".ecsv", ".parquet"])
def test_tables_with_their_own_units(tmp_path, suffix):
    ra, dec = np.transpose(POSITIONS)
    names, units = ("id", "RA", "DEC", "Total_flux"), (None, "rad", "deg", "mJy")
    table = Table([["a", "b"], np.radians(ra), dec, [2, 4]], names=names, units=units)
    table.write(tmp_path / f"t{suffix}", format="votable" if suffix == ".vot" else None)
    found = read_catalogue(tmp_path / f"t{suffix}")
    np.testing.assert_allclose(found.positions, POSITIONS)
    np.testing.assert_allclose(found.fluxes, [0.002, 0.004])
    assert list(found.table["id"]) == ["a", "b"]


def test_an_unreadable_flux_loses_no_other(tmp_path):
    (tmp_path / "list.csv").write_text("ra,dec,Fint\n1,2,n/a\n3,4,5\n")
    np.testing.assert_allclose(read_catalogue(tmp_path / "list.csv").fluxes, [np.nan, 0.005])


def test_cells_come_back_as_they_were_and_formulas_as_text(tmp_path):
    lines = ["id,ra,dec,n,note", "007,00:42:00,-00:30:00,1,=1+1", "1_0,nowhere,+30 00 00,,-A1"]
    (tmp_path / "list.csv").write_text("\n".join(lines))
    found = read_catalogue(tmp_path / "list.csv")
    assert np.isnan(found.positions[1, 0])
    expected = [line.replace(",=", ",'=").replace(",-A", ",'-A") for line in lines]
    assert csv_text(found.table).splitlines() == expected


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "x,y\n1,2\n", "no header with the columns ra and dec"),
        ("a.csv", "ra,dec,RAJ2000\n1,2,3\n", "two columns for ra"),
        ("a.csv", "ra,dec\n400,2\n", "no valid position"),
        ("a.fits", "no", "not a table"),
        ("a.vot", "no", "not a table"),
    ],
)
def test_refusals(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(RadiomorphError, match=f"{name}: .*{cause}"):
        read_catalogue(tmp_path / name)
