"""Inputs that once gave a wrong answer in silence, each built here from a simulated galaxy."""

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS
from hypothesis import given
from hypothesis import strategies as st
from reproject import reproject_interp

from radiomorph import classify, survey
from radiomorph.data.simulator.fields import Field, beam_noise
from radiomorph.read.inputs import as_image
from radiomorph.results.images import sky_header
from radiomorph.sky.regrid import central_cut

POSITION, NOISE, SIDE = (124.12, 8.96), 1.5e-4, 201
SKY = SkyCoord(*POSITION, unit="deg")
FIELD = Field((SIDE, SIDE), np.random.default_rng(1))
FLUX = FIELD.add_galaxy("FRII", FIELD.centre, 9, 200, textbook=True).flux * NOISE
PIXELS = FIELD.observed() * np.float32(NOISE)
Y, X = np.indices(PIXELS.shape) - SIDE // 2
BEAM_AREA = 1.1331 * 5.4**2  # square arcsec


def image(pixels=PIXELS, beam=5.4, **cards):
    header = sky_header(pixels.shape, POSITION, 1.8, beam)
    header.update(cards)
    return fits.PrimaryHDU(pixels, header)


NOISES = {
    "small": PIXELS[70:131, 70:131],
    "padded with zeros": np.pad(PIXELS[60:141, 60:141], 90),
    "padded with NaN": np.pad(PIXELS[60:141, 60:141], 90, constant_values=np.nan),
    "zeroed": PIXELS * (PIXELS > 3 * NOISE),
    "subtracted": (PIXELS - 3 * NOISE).clip(0),
    "noiseless": FIELD.sky * NOISE,
    "rounded": (PIXELS / (4 * NOISE)).round() * 4 * NOISE,
    "offset": PIXELS + 5 * NOISE,
}


@pytest.mark.parametrize("case", NOISES)
def test_noise(case):
    galaxies = survey(image(NOISES[case])).galaxies
    [galaxy] = galaxies[galaxies["status"] != "faint"]  # the noise has one peak of nearly 5σ
    assert len(galaxies) <= 2
    assert (galaxy["label"], galaxy["flux"]) == ("FRII", pytest.approx(FLUX, rel=0.06))
    if case not in ("noiseless", "rounded"):
        assert galaxy["noise"] == pytest.approx(NOISE, rel=0.3)


@given(st.integers(0, 10_000))
def test_noise_follows_a_primary_beam(seed):
    gain = 2 ** ((X**2 + Y**2) / 58**2)
    pixels = np.where(gain < 8, gain * beam_noise(gain.shape, np.random.default_rng(seed)), np.nan)
    patch = central_cut(as_image(image(pixels)), SIDE).read()
    for ring in (gain < 1.5, (gain > 6) & (gain < 8)):
        assert np.median((patch.noise / gain)[ring]) == pytest.approx(1, abs=0.25)


def test_a_noise_map_is_never_the_sky():
    rms = image(NOISE * (1 + 0.5 * np.exp(-(X**2 + Y**2) / 200)))
    both = [
        fits.ImageHDU(hdu.data, hdu.header, name) for hdu, name in ((rms, "RMS"), (image(), "SCI"))
    ]
    named, unnamed = classify([fits.HDUList([fits.PrimaryHDU(), *both]), rms])
    assert (named["label"], unnamed["status"]) == ("FRII", "error")


@pytest.mark.parametrize(
    ("unit", "per_jansky"),
    [
        ("JY/BEAM", 1),
        ("beam-1 mJy", 1e3),
        ("uJy/beam", 1e6),
        ("MJy/sr", 1e-6 / BEAM_AREA * 206264.8**2),
        ("Jy/pixel", 1.8**2 / BEAM_AREA),
        ("K", 1.222e6 / 1.4**2 / 5.4**2),
        ("MJY/BEAM", None),
        ("counts", None),
        ("", None),
    ],
)
def test_units(unit, per_jansky):
    [row] = classify(image(PIXELS * (per_jansky or 7), BUNIT=unit, RESTFRQ=1.4e9))
    assert (
        row["flux"] == pytest.approx(FLUX, rel=0.04) if per_jansky else row["flux"] is np.ma.masked
    )


def test_beams_wherever_they_are_stated(tmp_path):
    history = "AIPS   CLEAN BMAJ=  1.9444e-03 BMIN=  1.9444e-03 BPA=   0.00"
    columns = {"BMAJ": [7.0], "BMIN": [7.0], "BPA": [0.0], "CHAN": [0], "POL": [0]}
    table = fits.table_to_hdu(Table(columns, units=["arcsec", "arcsec", "deg", None, None]))
    table.name = "BEAMS"
    image(BMAJ="7 arcsec", BMIN="7 arcsec").writeto(bad := tmp_path / "bad-card.fits")
    bad.write_bytes(bad.read_bytes().replace(b"'7 arcsec'", b" 7 arcsec "))
    stated = [image(beam=None, HISTORY=history), image(beam=None, CLEANBMJ=7 / 3600), bad]
    assert list(classify([*stated, fits.HDUList([image(beam=None), table])])["beam"]) == [7] * 4


def test_an_elliptical_beam_far_from_a_polar_fields_centre():
    point = 100 * 0.5 ** (4 * ((Y * 1.8 / 15) ** 2 + (X * 1.8 / 6) ** 2))
    pixels = NOISE * (point + beam_noise(point.shape, np.random.default_rng(0), 3.3))
    hdu = image(pixels, BMAJ=15 / 3600, BMIN=6 / 3600, CRVAL2=88.0, CRPIX1=6101.0)
    [galaxy] = survey(hdu).galaxies
    assert (galaxy["label"], galaxy["size"]) == ("Compact", 0)
    assert galaxy["flux"] == pytest.approx(100 * NOISE, rel=0.05)


@pytest.mark.parametrize(
    ("frame", "cards"),
    [
        ("barycentricmeanecliptic", {"CTYPE1": "ELON-TAN", "CTYPE2": "ELAT-TAN"}),
        ("supergalactic", {"CTYPE1": "SLON-TAN", "CTYPE2": "SLAT-TAN"}),
        ("fk4", {"EQUINOX": "B1950"}),
    ],
)
def test_frames(frame, cards):
    there = SKY.transform_to(frame).spherical
    point = 0.5 ** ((X**2 + Y**2) / 2.25)
    [row] = classify(image(point, CRVAL1=there.lon.deg, CRVAL2=there.lat.deg, **cards))
    assert SkyCoord(row["ra"], row["dec"], unit="deg").separation(SKY).arcsec < 0.2


def test_an_unknown_frame_is_refused():
    assert "frame HLON" in classify(image(CTYPE1="HLON-TAN", CTYPE2="HLAT-TAN"))["error"][0]


def test_a_catalogues_fluxes_and_repeats_change_nothing():
    listed = Table({"ra": [POSITION[0]] * 2, "dec": [POSITION[1]] * 2, "Total_flux": [133.8, -99]})
    assert list(survey(image(), listed).galaxies["flux"]) == [pytest.approx(FLUX, rel=0.04)]


@pytest.mark.parametrize("cards", [{"CROTA2": 30.0}, {"CDELT1": 3e-4, "CDELT2": 3e-4}])
def test_regridding_agrees_with_reproject(cards):
    smooth = (np.sin(X / 7) * np.cos(Y / 5 + X / 20)).astype("f4")
    hdu = image(smooth, CTYPE1="RA---SIN", CTYPE2="DEC--SIN", **cards)
    cut = central_cut(as_image(hdu), 30)
    ours, _, _ = cut.own_pixels()
    target = sky_header(ours.shape, POSITION)
    target["CRPIX1"], target["CRPIX2"] = cut.from_image(np.array([100.0, 100.0])) + 1
    theirs = reproject_interp((smooth, WCS(hdu.header)), WCS(target), ours.shape, order="bicubic")[
        0
    ]
    middle = tuple(slice(side // 2 - 20, side // 2 + 20) for side in ours.shape)
    np.testing.assert_allclose(ours[middle], theirs[middle], atol=0.02)


def test_the_real_cases(real_data):
    def galaxies_of(*names, **tables):
        cases = real_data.parent / "cases"
        tables = {option: cases / name for option, name in tables.items()}
        found = survey([cases / name for name in names], **tables).galaxies
        return found[np.argsort(-found["flux"])]

    for tables in ({"catalogue": "z-order.csv"}, {"hosts": "z-order.csv"}, {"hosts": "z-99.csv"}):
        [double] = galaxies_of("double.fits", **tables)
        assert (double["redshift"], double["size_kpc"]) == (0.15, pytest.approx(172, rel=0.02))
        assert double["luminosity"] == pytest.approx(6.2e24, rel=0.02)
    assert galaxies_of("double.fits", hosts="hosts-ipac.tbl")["host_designation"][0] == "A"
    assert galaxies_of("double.fits", hosts="host-twice.csv")["host_probability"][0] > 0.98
    tgss = galaxies_of("tgss-south.fits")
    assert (abs(tgss["flux"] - [3.0, 0.1]) < 2 * tgss["flux_error"]).all()
    [deep] = galaxies_of("overlap-noisy.fits", "overlap-deep.fits")
    assert deep["label"] == "FRI"
    assert (deep["flux"], deep["size"]) == pytest.approx((0.048, 123), rel=0.04)
    [sharp] = galaxies_of("beams-sharp.fits", "beams-coarse.fits")
    assert (sharp["label"], sharp["flux"]) == ("FRII", pytest.approx(0.041, rel=0.03))
    assert list(galaxies_of("bowl-ghosts.fits")["label"]) == ["FRII"]
    bowl = galaxies_of("bowl-missed.fits")
    bowl = bowl[bowl["status"] != "faint"]  # the noise has one peak of just 5σ
    assert list(bowl["label"]) == ["FRII"] + ["Compact"] * 6
    assert (abs(bowl["flux"] - 1.2e-3) < 2 * bowl["flux_error"])[1:7].all()
    np.testing.assert_allclose(bowl["noise"], 1e-4, rtol=0.05)
    assert list(galaxies_of("with-psf")["label"]) == ["FRII"]
    assert len(galaxies_of("with-alpha")) == 3
