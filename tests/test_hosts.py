"""Hosts, redshifts, and the probabilities of hosts and of groups."""

import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st

from radiomorph import RadiomorphError, classify, survey
from radiomorph.read.catalogue import Columns, read_catalogue
from skies import blob, double, listed, observed
from support import radiomorph

SHAPE = (121, 121)
HDU = observed(double(SHAPE, 60, 60) + 40 * blob(SHAPE, 60, 60))
NONE = st.sampled_from([np.nan, 0, -1, -99, -999, 9.99, 99, 99.99])


def redshifts_in(named=None, **columns):
    count = len(next(iter(columns.values())))
    table = Table({"ra": np.ones(count), "dec": np.ones(count), **columns})
    found = read_catalogue(table, Columns(redshift=named)).redshifts
    return [(z, found.names[n]) if n >= 0 else None for z, _, n in found.rows.tolist()]


@given(
    st.permutations(["zphot", "z_best", "Z_SPEC", "z"]),
    st.lists(st.tuples(*[NONE | st.floats(0.001, 7)] * 4), min_size=1, max_size=6),
)
def test_each_row_takes_its_best_kind_in_any_order_of_columns(names, rows):
    best_first = ["Z_SPEC", "z_best", "z", "zphot"]
    columns = dict(zip(best_first, np.transpose(rows).astype(float), strict=True))
    offers = (zip(row, best_first, strict=True) for row in rows)
    expected = [next((pair for pair in own if 0.001 <= pair[0] <= 7), None) for own in offers]
    assert redshifts_in(**{name: columns[name] for name in names}) == expected


@pytest.mark.parametrize(
    "columns",
    [
        {"z": [17.3, -999, -999]},
        {"z": [17.3, 19.0, 8.5, 21.2]},
        {"z": Table.Column([7.5], unit="mag")},
        {"z": [9.99]},
        {"x": [-0.814], "y": [0.470], "z": [0.342]},
    ],
)
def test_what_is_no_redshift(columns):
    assert not any(redshifts_in(**columns))


def test_what_is_one():
    assert redshifts_in(x=[310.5], y=[12.0], z=[0.3]) == [(0.3, "z")]
    assert redshifts_in(z=[17.3], z_phot_median=[0.4]) == [(0.4, "z_phot_median")]
    assert redshifts_in("mine", z_spec=[0.1], mine=[0.2]) == [(0.2, "mine")]


def test_a_galaxy_takes_the_best_of_its_rows_and_its_host_and_says_which():
    rows = listed(HDU, [(45, 60), (75, 60)], zphot=[0.4, 0.5], z_best=[np.nan, 0.3])
    chosen = []
    for name in ("z_spec", "z_best", "z_phot"):
        [galaxy] = survey(HDU, rows, hosts=listed(HDU, [(60, 60)], **{name: [0.15]})).galaxies
        chosen.append((galaxy["redshift"], galaxy["redshift_source"]))
    assert chosen == [(0.15, "host_z_spec"), (0.3, "z_best"), (0.3, "z_best")]


def host_of(places, **columns):
    return classify(HDU, hosts=listed(HDU, places, **columns))[0]


def test_a_hosts_probability_falls_with_its_offset_and_with_rivals():
    on, off, rivalled = (
        host_of(places)["host_probability"]
        for places in ([(60, 60)], [(60, 61.7)], [(60, 60.5), (60, 59.5)])
    )
    assert on > 0.98 > 0.9 > off > 0.05
    assert rivalled == pytest.approx(0.5, abs=0.03)


def test_a_host_that_is_listed_twice_is_one_host():
    row = host_of([(60, 60)] * 3, z_phot=[0.4, 0.4, 0.4], z_spec=[np.nan, 0.15, np.nan])
    assert (row["host_probability"] > 0.98, row["redshift"]) == (True, 0.15)


@pytest.mark.parametrize("run", [classify, lambda *given, **how: survey(*given, **how).galaxies])
def test_a_host_with_no_valid_position_is_named_and_the_others_serve(run, capsys):
    hosts = listed(HDU, [(9, 9), (20, 20), (60, 60)], name=["A", "B", "C"])
    run(HDU, hosts=hosts)
    assert not capsys.readouterr().err
    hosts["dec"][1] = 95
    assert "C" in list(run(HDU, hosts=hosts)["host_name"])
    said = capsys.readouterr().err
    assert "left out 1 of 3 rows" in said
    assert "row 2." in said


def test_a_group_is_sure_only_where_its_pieces_leave_no_doubt():
    def chance_of(sky):
        return classify(observed(sky))["group_probability"][0]

    pair = 30 * blob(SHAPE, 60, 60, 2) + 25 * blob(SHAPE, 90, 60, 2)  # lobes, or two discs
    assert chance_of(double(SHAPE, 60, 60)) > 0.95
    assert chance_of(30 * blob(SHAPE, 60, 60)) > 0.95
    assert 0.05 < chance_of(pair) < 0.9


@pytest.mark.parametrize("name", ["hosts.tbl", "hosts.txt"])
def test_irsas_format(tmp_path, name):
    hosts = listed(HDU, [(60, 60), (9, 9)], name=["A", "B"], w1=np.ma.masked_invalid([14, np.nan]))
    hosts.meta["comments"] = ["from a query"]
    hosts.write(tmp_path / name, format="ascii.ipac")
    assert tuple(classify(HDU, hosts=tmp_path / name)["host_name", "host_w1"][0]) == ("A", 14)


@pytest.mark.parametrize("suffix", [".fits", ".vot", ".ecsv", ".csv"])
def test_an_empty_list_of_hosts_is_refused(tmp_path, suffix):
    path = tmp_path / f"hosts{suffix}"
    listed(HDU, [(1, 1)])[:0].write(path, format="votable" if suffix == ".vot" else None)
    with pytest.raises(RadiomorphError, match=f"hosts{suffix}: has no rows"):
        survey(HDU, hosts=path)


def test_a_negative_seed_is_refused(tmp_path):
    HDU.writeto(tmp_path / "m.fits")
    done = radiomorph("assess", "m.fits", "--seed", -1, cwd=tmp_path, check=False)
    assert (done.returncode, "give a seed from 0" in done.stderr) == (1, True)
