import io

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from astropy.wcs.utils import proj_plane_pixel_scales
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image as Pillow

from radiomorph import RadiomorphError
from radiomorph.read.images import read_image
from support import read, write_fits

PIXELS = np.arange(40 * 50, dtype="f4").reshape(40, 50)


@pytest.mark.parametrize("shape", [(40, 50), (1, 1, 40, 50), (40, 50, 1, 1), (1, 40, 1, 50)])
@pytest.mark.parametrize("name", ["a.fits", "é b.FITS", "a.fit", "a.fits.gz"])
def test_axes_of_length_one_are_dropped(tmp_path, shape, name):
    np.testing.assert_array_equal(
        read(write_fits(tmp_path / name, PIXELS.reshape(shape))).pixels, PIXELS
    )


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
def test_image_in_an_extension(tmp_path, kind):
    table = fits.BinTableHDU.from_columns([fits.Column("x", "E", array=[1])])
    fits.HDUList([fits.PrimaryHDU(), table, kind(PIXELS.astype("i4"))]).writeto(tmp_path / "a.fits")
    np.testing.assert_array_equal(read(tmp_path / "a.fits").pixels, PIXELS)


def test_scaled_integers(tmp_path):
    hdu = fits.PrimaryHDU(PIXELS.copy())
    hdu.scale("int16", bscale=0.5, bzero=100)
    hdu.writeto(tmp_path / "a.fits")
    np.testing.assert_array_equal(read(tmp_path / "a.fits").pixels, PIXELS)


@pytest.mark.parametrize(
    "cards",
    [
        {"CDELT1": -5e-4, "CDELT2": 7e-4},
        {"CD1_1": -3e-4, "CD1_2": 8e-4, "CD2_1": 4e-4, "CD2_2": 6e-4},
        {"CDELT1": 1e-3, "CDELT2": 2e-3, "PC1_1": 0.6, "PC1_2": -0.8, "PC2_1": 0.8, "PC2_2": 0.6},
        {"PC1_1": -5e-4, "PC2_2": 5e-4},
        {"CDELT1": -2, "CDELT2": 2, "CUNIT1": "arcsec", "CUNIT2": "arcsec"},
    ],
)
def test_pixel_size_agrees_with_astropy(tmp_path, cards):
    path = write_fits(tmp_path / "a.fits", PIXELS, CTYPE1="RA---SIN", CTYPE2="DEC--SIN", **cards)
    image = read(path)
    expected = 3600 * proj_plane_pixel_scales(WCS(fits.getheader(path), fix=False))
    np.testing.assert_allclose(image.pixel_arcsec, expected)


def test_cube_and_spectral_slice_are_refused(tmp_path):
    with pytest.raises(RadiomorphError, match=r"cube \(50×40×2\)"):
        read(write_fits(tmp_path / "cube.fits", np.array([PIXELS, PIXELS])))
    with pytest.raises(RadiomorphError, match="two sky axes"):
        read(write_fits(tmp_path / "slice.fits", PIXELS, CTYPE2="FREQ"))


def test_a_header_that_claims_a_huge_image_is_refused():
    header = fits.PrimaryHDU(PIXELS).header
    header["NAXIS1"] = header["NAXIS2"] = 200_000
    with pytest.raises(RadiomorphError, match="200000×200000"):
        read_image(io.BytesIO(header.tostring().encode()), "huge.fits")


def encoded(name):
    content = io.BytesIO()
    noise = np.random.default_rng(0).integers(0, 255, (40, 50), dtype="u1")
    if name.endswith(".png"):
        Pillow.fromarray(noise).save(content, "PNG")
    else:
        (fits.CompImageHDU if name.endswith(".fz") else fits.PrimaryHDU)(noise).writeto(content)
    return content.getvalue()


@given(st.sampled_from(["a.fits", "a.fits.fz", "a.png"]), st.floats(0, 0.8))
def test_a_cut_short_file_is_refused(name, share):
    content = encoded(name)
    with pytest.raises(RadiomorphError, match=r"cut short|not a PNG"):
        read_image(io.BytesIO(content[: int(share * len(content))]), name)


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "LA", "P", "16-bit"])
def test_every_kind_of_png_gives_the_same_grey(tmp_path, mode):
    grey = (PIXELS % 256).astype("u1")
    if mode == "16-bit":
        picture = Pillow.fromarray(grey.astype("u2") * 257)
    else:
        picture = Pillow.fromarray(grey).convert(mode)
    picture.save(tmp_path / "a.PNG")
    np.testing.assert_array_equal(read(tmp_path / "a.PNG").pixels, grey)
