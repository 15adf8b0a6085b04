"""An imager's other products add no galaxies."""

from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

from radiomorph import RadiomorphError, survey
from radiomorph.read.by_products import by_products
from skies import blob, double, observed, safe

SHAPE = (161, 161)
RADII = np.hypot(*(np.indices(SHAPE) - 80))
SKY = double(SHAPE, 45, 40)
INDICES = np.random.default_rng(0).normal(-0.7, 0.4, SHAPE)
PRODUCTS = {
    "PSF": (blob(SHAPE, 80, 80) + 0.02 * np.sin(RADII / 2) * np.exp(-RADII / 40), {}),
    "spectral index": (np.where(SKY + 9 * blob(SHAPE, 120, 120, 4) > 3, INDICES, np.nan), {}),
    "Stokes Q": (observed(30 * blob(SHAPE, 120, 120)).data, {"CTYPE3": "STOKES", "CRVAL3": 2}),
    "Spectral Index": (INDICES, {"BTYPE": "Spectral Index"}),
}


@pytest.mark.parametrize("kind", PRODUCTS)
def test_whatever_its_name_it_is_passed_over_in_a_folder_and_refused_alone(tmp_path, kind):
    observed(SKY).writeto(tmp_path / "a.fits")
    pixels, cards = PRODUCTS[kind]
    fits.writeto(tmp_path / "b.fits", pixels.astype("f4"), observed(SKY, **cards).header)
    said = []
    assert list(safe(survey(tmp_path, say=said.append).galaxies)["label"]) == ["FRII"]
    assert said[0].startswith(f"Passed over {tmp_path / 'b.fits'}")
    with pytest.raises(RadiomorphError, match=kind):
        survey(tmp_path / "b.fits")


@pytest.mark.parametrize(
    ("kept", "passed_over"),
    [
        ("f-MFS-image", "f-MFS-psf f-MFS-dirty f-MFS-model f-MFS-residual"),
        ("f-image-pb", "f-image f-model-pb"),
        ("f.image.tt0", "f.alpha f.alpha.error f.image.tt1 f.residual.tt0 f.psf.tt0 f.mask"),
        ("field", "field.resid_gaus"),
        ("field-alpha field-beta field-gamma", ""),
        ("a/f-image b/f-model", ""),
    ],
)
def test_products_are_known_by_name_only_beside_their_image(kept, passed_over):
    paths = [Path(f"{name}.fits") for name in f"{kept} {passed_over}".split()]
    assert sorted(by_products(paths)) == sorted(paths[len(kept.split()) :])


def test_a_residual_beside_its_image_is_passed_over(tmp_path):
    observed(SKY).writeto(tmp_path / "f-image.fits")
    observed(9 * blob(SHAPE, 120, 120)).writeto(tmp_path / "f-residual.fits")
    assert len(safe(survey(sorted(tmp_path.iterdir())).galaxies)) == 1
