import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from hypothesis import given
from hypothesis import strategies as st

from radiomorph import RadiomorphError
from radiomorph.read.tables import read_positions
from support import ROOT


def positions(folder, text):
    (folder / "list.csv").write_text(text, encoding="utf-8", newline="")
    return read_positions(folder / "list.csv")


@pytest.mark.parametrize(
    "text",
    [
        "ra,dec\n150.5,-0.5\n",
        "\ufeffRA;Dec\r\n150,5;-0,5\r\n;\r\n",
        "My sources\n\nName\tRA (deg)\tDEC (deg)\n3C 1\t150.5\t-0.5\n",
        "# ra dec\n150.5   -0.5\n",
        "# A list by ra and dec\nra, dec\n150.5, −0.5\n",
        'name,dec,ra\n"a, b",-00:30:00,10:02:00\n',
        "RAJ2000|DEJ2000\nh:m:s|d:m:s\n---|---\n10 02 00.0|-00 30 00\n",
        "ra,dec\n10h02m00s,-0d30m00s",
    ],
)
def test_lists_as_people_save_them(tmp_path, text):
    assert positions(tmp_path, text) == [pytest.approx((150.5, -0.5))]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("150.5,-0.5,7\n", "no header"),
        ("ra,dec\n", "no rows"),
        ("ra,dec\n1,2\n3,\n", "line 3: '' is not a valid dec"),
        ("ra,dec\n400,2\n", "line 2: '400' is not a valid ra"),
        ("ra,dec\n150,5,-0,5\n", "line 2 has more cells"),
        ("ra,RAJ2000,dec\n1,2,3\n", "two columns for ra"),
    ],
)
def test_doubtful_lists_are_refused(tmp_path, text, cause):
    with pytest.raises(RadiomorphError, match=f"list.csv: .*{cause}"):
        positions(tmp_path, text)


@given(st.floats(0, 359.99), st.floats(-90, 90), st.sampled_from([":", " ", "hms"]))
def test_sexagesimal_agrees_with_astropy(tmp_path_factory, ra, dec, separator):
    sky = SkyCoord(ra, dec, unit="deg")
    typed_ra = sky.ra.to_string("hourangle", sep=separator, precision=4)
    typed_dec = sky.dec.to_string(sep=separator.replace("h", "d"), precision=3)
    found = positions(tmp_path_factory.getbasetemp(), f"ra,dec\n{typed_ra},{typed_dec}\n")
    assert found == [pytest.approx((ra, dec), abs=1e-6)]


@pytest.mark.parametrize("name", ["validation.csv", "validation-vizier.tsv"])
def test_committed_holdout_is_the_papers_list(real_data, name):
    ours = read_positions(ROOT / "data/holdout/paper-validation.csv")
    np.testing.assert_allclose(ours, read_positions(real_data / "paper" / name), atol=1e-4)
