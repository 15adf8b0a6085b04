"""What is on the sky comes back the same through every form of WCS. astropy paints it."""

import numpy as np
import pytest
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.nddata import Cutout2D
from astropy.table import Table
from astropy.wcs import WCS

from radiomorph import RadiomorphError, classify, survey
from radiomorph.data.simulator.fields import beam_noise
from radiomorph.results.images import sky_header
from radiomorph.sky.beam import FWHM_IN_SIGMAS
from skies import NOISE, blob, double, observed, safe

pytestmark = pytest.mark.filterwarnings("ignore::astropy.wcs.FITSFixedWarning")
SHAPE = (241, 241)
SIP = {"CTYPE1": "RA---TAN-SIP", "CTYPE2": "DEC--TAN-SIP", "A_ORDER": 2, "B_ORDER": 2}
SIP |= {"A_2_0": 8e-6, "B_2_0": -5e-6, "CRPIX1": 1100.0}
FORMS = {
    "plain": {},
    "turned": {"CROTA2": 35.0},
    "mirrored": {"CDELT1": 2 / 3600},
    "CD, mirrored and turned": {"CD1_1": 4e-4, "CD1_2": -3e-4, "CD2_1": 3e-4, "CD2_2": 4e-4},
    "oblong pixels": {"CDELT2": 1.4 / 3600},
    "declination first": {"CTYPE1": "DEC--SIN", "CTYPE2": "RA---SIN", "CRVAL1": 20, "CRVAL2": 150},
    "LONPOLE": {"LONPOLE": 120.0},
    "NCP": {"CTYPE1": "RA---NCP", "CTYPE2": "DEC--NCP"},
    "CAR": {"CTYPE1": "RA---CAR", "CTYPE2": "DEC--CAR", "CRVAL2": 0.0},
    "galactic": {"CTYPE1": "GLON-SIN", "CTYPE2": "GLAT-SIN"},
    "B1950": {"RADESYS": "FK4", "EQUINOX": 1950.0},
    "SIP": SIP,
    "TPV": {"CTYPE1": "RA---TPV", "CTYPE2": "DEC--TPV", "PV1_1": 1.0, "PV2_1": 1.0, "PV1_4": 0.02}
    | {"PV1_0": 0.0, "PV2_0": 0.0, "PV2_4": 0.01, "CRPIX1": 1100.0}
    | {"CD1_1": -2 / 3600, "CD2_2": 2 / 3600},  # wcslib applies TPV before any CDELT
    "near the pole": {"CRVAL2": 89.9},
}


def header_of(form, **cards):
    header = sky_header(SHAPE, (150.0, 20.0), 2.0, 6.0)
    header.update(FORMS[form], **cards)
    if "CD1_1" in header:
        del header["CDELT?"]
    return header


def gaussian(header, place, major, minor, angle, frame="icrs"):
    """Of unit peak, with FWHMs in arcsec and an angle east of that frame's north."""
    sky = WCS(header).pixel_to_world(*np.indices(SHAPE)[::-1]).transform_to(frame)
    centre = WCS(header).pixel_to_world(*place).transform_to(frame)
    radii, turns = centre.separation(sky).arcsec, centre.position_angle(sky).rad - np.radians(angle)
    squares = (radii * np.cos(turns) / major) ** 2 + (radii * np.sin(turns) / minor) ** 2
    return np.exp(-squares * FWHM_IN_SIGMAS**2 / 2)


def noisy(pixels, header):
    noise = beam_noise(SHAPE, np.random.default_rng(0))
    return fits.PrimaryHDU((NOISE * (pixels + noise)).astype("f4"), header)


def turn_between(first, second):
    return abs((first - second + 90) % 180 - 90)


@pytest.mark.parametrize("form", FORMS)
def test_a_point_under_a_tilted_beam_is_compact_and_keeps_its_flux(form):
    header = header_of(form, BMAJ=15 / 3600, BMIN=6 / 3600, BPA=35.0)
    frame = WCS(header).pixel_to_world(0, 0).frame.replicate_without_data()
    [row] = classify(noisy(300 * gaussian(header, (120, 120), 15, 6, 35, frame), header))
    assert (row["label"], row["size"]) == ("Compact", 0)
    assert row["flux"] == pytest.approx(300 * NOISE, rel=0.05)


@pytest.mark.parametrize("form", FORMS)
def test_positions_and_angles_away_from_the_centre(form):
    header, places = header_of(form), [(45, 190), (195, 55)]
    small, large = (
        gaussian(header, place, major, 6, angle)
        for place, major, angle in zip(places, (11.5, 40), (25, 140), strict=True)
    )
    truth = WCS(header).pixel_to_world(*np.transpose(places)).icrs
    far = SkyCoord([0, 153], [-80, 22], unit="deg")  # which a distortion must not trip over
    listed = SkyCoord([*far.ra, *truth.ra], [*far.dec, *truth.dec])
    galaxies = survey(noisy(300 * (small + large), header), listed, grouping=False).galaxies
    assert (SkyCoord(galaxies["ra"], galaxies["dec"]).separation(truth).arcsec < [0.3, 6]).all()
    assert (turn_between(galaxies["position_angle"], [25, 140]) < [2, 4]).all()


def test_a_double_that_points_north_at_the_side_of_a_wide_southern_mosaic():
    header = sky_header((100, 1600), (150.0, -75.0), 9.0, 27.0)
    middle = WCS(header).pixel_to_world(1540, 50)
    sky = np.zeros((100, 1600))
    for arcsec in np.linspace(-180, 180, 25):
        there = middle.directional_offset_by(0 * units.deg, arcsec * units.arcsec)
        sky += (20 + abs(arcsec)) * blob(sky.shape, *WCS(header).world_to_pixel(there))
    [galaxy] = safe(survey(fits.PrimaryHDU(observed(sky).data, header)).galaxies)
    assert turn_between(galaxy["position_angle"], 0) < galaxy["position_angle_error"] < 3


def test_a_cutout_object_keeps_its_distortion():
    header = header_of("SIP")
    hdu = noisy(300 * gaussian(header, (120, 120), 6, 6, 0), header)
    [row] = classify(Cutout2D(hdu.data, (120, 120), 101, WCS(header)), beam=6)
    truth = WCS(header).pixel_to_world(120, 120)
    assert SkyCoord(row["ra"], row["dec"], unit="deg").separation(truth).arcsec < 0.3


def test_a_distortion_by_a_table_is_refused():
    with pytest.raises(RadiomorphError, match="distortion"):
        survey(observed(blob(SHAPE, 9, 9), CPDIS1="LOOKUP"))


@pytest.mark.parametrize("step", [{"CDELT3": 1e6}, {"CDELT3": 2e6, "PC3_3": 0.5}, {"CD3_3": 1e6}])
def test_kelvin_in_a_plane_that_was_cut_from_a_cube(step):
    hdu = observed(200 * blob(SHAPE, 120, 120), BUNIT="K", CTYPE3="FREQ", CRVAL3=1e9, CRPIX3=-399.0)
    hdu.header.update(step)
    [row] = classify(fits.PrimaryHDU(hdu.data[None] * 1.222e6 / 1.4**2 / 6**2, hdu.header))
    assert row["flux"] == pytest.approx(200 * NOISE, rel=0.03)


@pytest.mark.parametrize("is_named_by_user", [False, True])
@pytest.mark.parametrize(
    ("name", "declination", "major", "minor"),
    [
        ("TGSS", -40, 48.54, 25),
        ("TGSS", 40, 25, 25),
        ("FIRST", 0, 6.4, 5.4),
        ("FIRST", 9, 5.4, 5.4),
    ],
)
def test_a_surveys_beam_lengthens_in_the_south(name, declination, major, minor, is_named_by_user):
    header = sky_header(SHAPE, (150.0, declination), minor / 4, None)
    if not is_named_by_user:
        header["SURVEY"] = f"{name} ADR1"
    hdu = noisy(500 * gaussian(header, (120, 120), major, minor, 0), header)
    [row] = classify(hdu, beam=name if is_named_by_user else None)
    assert (row["size"], row["flux"]) == (0, pytest.approx(500 * NOISE, rel=0.03))


def test_real_southern_first_fluxes_agree_with_the_catalogue(real_data):
    rows = Table.read(real_data / "first-raw/components.csv")
    names = [name for name in np.unique(rows["file"]) if "-" in name][:30]
    paths = [real_data / "first-raw" / name for name in names]
    result = survey(paths, rows[np.isin(rows["file"], names)])
    published = np.bincount(result.rows["galaxy"], result.rows["Fint"] / 1000)[1:]
    ratios = (result.galaxies["flux"] / published)[result.galaxies["snr"] > 20]
    assert np.ma.median(ratios) == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize(
    ("axis", "advice"),
    [("SPECLNMF", "first plane"), ("STOKES", "first plane"), ("FREQ", "or its mean")],
)
def test_a_cube_is_refused_with_advice_that_suits_it(axis, advice):
    hdu = observed(double(SHAPE, 120, 120), CTYPE3=axis)
    [error] = classify(fits.PrimaryHDU(np.stack([hdu.data] * 3), hdu.header))["error"]
    assert advice in error
    assert ("mean" in error) == (axis == "FREQ")
