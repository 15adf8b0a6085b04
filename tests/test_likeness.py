import numpy as np
import pytest
from astropy.io import fits

from radiomorph import Gallery, RadiomorphError, classify, similar
from radiomorph.data.simulator.fields import Field
from support import radiomorph


@pytest.mark.parametrize("suffix", [".csv", ".fits", ".vot"])
def test_the_nearest_share_a_sources_class(tmp_path, four_classes, suffix):
    classify(four_classes, output=(results := tmp_path / f"out{suffix}"))
    found = similar(results, "simulated-FRII-3.fits", top=6)
    assert all("FRII" in name and "FRII-3" not in name for name in found["source"])
    assert list(found["similarity"]) == sorted(found["similarity"], reverse=True)
    assert len(found) == 6


def test_a_turned_and_flipped_image_finds_itself(tmp_path, four_classes):
    classify(four_classes, output=tmp_path / "out.csv")
    pixels, header = fits.getdata(
        four_classes / "Bent-tail/simulated-Bent-tail-2.fits", header=True
    )
    fits.writeto(tmp_path / "new.fits", np.rot90(pixels)[::-1], header)
    radiomorph(
        "similar", "out.csv", "--like", "new.fits", "--top", 2, "-o", "near.csv", cwd=tmp_path
    )
    name, cosine, *_ = (tmp_path / "near.csv").read_text().splitlines()[1].split(",")
    assert (name.endswith("Bent-tail-2.fits"), float(cosine) > 0.999) == (True, True)
    with pytest.raises(RadiomorphError, match="no classified rows named 'absent'"):
        Gallery(tmp_path / "out.csv").similar("absent")
    (tmp_path / "out.csv.looks").unlink()
    with pytest.raises(RadiomorphError, match="Keep it beside its result"):
        Gallery(tmp_path / "out.csv")


def test_kinds_that_were_never_trained_on_are_odd():
    def oddness(kind):
        fields = [Field((130, 130), np.random.default_rng(seed)) for seed in range(20)]
        for field in fields:
            field.add_galaxy(kind, field.centre, 14, 100)
        return classify([field.observed() for field in fields], beam=3, pixel_size=1)["oddness"]

    usual = np.percentile([*oddness("FRI"), *oddness("FRII")], 90)
    assert (oddness("ring") > usual).mean() > 0.8
    assert (oddness("X shape") > usual).mean() > 0.6
