import hashlib
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from hypothesis import given
from hypothesis import strategies as st

from radiomorph import RadiomorphError
from radiomorph.core.labels import CLASSES
from radiomorph.data import sources as sampling
from radiomorph.data.sample import Sample, load_cutouts
from radiomorph.data.simulator.cutouts import simulate
from radiomorph.data.sources import Source, list_sources
from radiomorph.data.split import split, without_holdout
from radiomorph.models.preparation import Preparation
from support import write_fits

TEN_EACH = dict.fromkeys(CLASSES, 10)


def load(path, say=pytest.fail):
    return load_cutouts(list_sources(path), Preparation(), say)


def test_folders_zip_and_csv_give_one_sample(tmp_path, simulated):
    copy = shutil.copytree(simulated, tmp_path / "my data")
    (copy / "Bent-tail").rename(copy / "bt")
    rows = [f"{p.relative_to(tmp_path)};{p.parent.name.lower()}" for p in copy.glob("*/*")]
    (tmp_path / "labels.csv").write_text("Sources\n\nFile;Class\n" + "\n".join(rows))
    shutil.make_archive(tmp_path / "packed", "zip", copy)
    expected = load(simulated)
    assert expected.counts() == TEN_EACH
    assert expected.preparation == Preparation(floor="zero")
    for path in (copy, tmp_path / "packed.zip", tmp_path / "labels.csv"):
        found = load(path)
        assert {
            (s.label, s.position, f.tobytes())
            for s, f in zip(found.sources, found.fields, strict=True)
        } == {
            (s.label, s.position, f.tobytes())
            for s, f in zip(expected.sources, expected.fields, strict=True)
        }


def test_unusable_files_are_named_and_left_out(tmp_path, simulated, galaxy):
    folder = shutil.copytree(simulated, tmp_path / "data")
    (folder / "FRI/cut.fits").write_bytes(b"SIMPLE")
    write_fits(folder / "FRI/noise.fits", simulate(None, np.random.default_rng(0)))
    write_fits(folder / "FRI/nvss.fits", 2 + galaxy.T, CDELT1=0.004, CDELT2=0.004)
    shutil.copy(folder / "FRI/simulated-FRI-1.fits", folder / "FRI/copy.fits")
    for label in ("FRI", "FRII"):
        write_fits(folder / label / "disputed.fits", galaxy)
    said = []
    assert load(folder, said.append).counts() == TEN_EACH
    for name in ("cut", "noise", "nvss", "disputed"):
        assert sum(f"{name}.fits" in line for line in said) == 1


def test_a_misspelt_class_folder_is_refused(tmp_path, simulated):
    folder = shutil.copytree(simulated, tmp_path / "data")
    (folder / "FRI").rename(folder / "FR-one")
    with pytest.raises(RadiomorphError, match=r"FR-one/.* is in no class's folder"):
        list_sources(folder)


def test_the_data_set_counts_each_source_once(real_data):
    sources = list_sources(real_data / "galaxy_data.zip")
    assert len(sources) == 395 + 824 + 248
    assert load_cutouts(sources[:5], Preparation(), print).preparation.floor == "subtract"


@pytest.mark.parametrize("floor", ["zero", "subtract"])
def test_raw_fits_will_be_clipped_as_the_training_pictures_were(tmp_path, simulated, floor):
    sample = load_cutouts(list_sources(simulated), Preparation(floor=floor), print)
    for source, field in zip(sample.sources, sample.fields, strict=True):
        (tmp_path / source.label).mkdir(exist_ok=True)
        cv2.imwrite(tmp_path / f"{source.name}.png", field)
    assert (
        load_cutouts(list_sources(tmp_path), Preparation(floor="none"), print).preparation.floor
        == floor
    )


def test_the_download_is_checked(tmp_path, monkeypatch):
    (served := tmp_path / "served.zip").write_bytes(b"archive")
    monkeypatch.setattr(sampling, "DATASET_URL", served.as_uri())
    with pytest.raises(RadiomorphError, match="checksum"):
        sampling.download_dataset(tmp_path / "work", print)
    assert not (tmp_path / "work").exists()
    monkeypatch.setattr(sampling, "DATASET_SHA256", hashlib.sha256(b"archive").hexdigest())
    assert sampling.download_dataset(tmp_path / "work", print).read_bytes() == b"archive"
    served.unlink()
    assert sampling.download_dataset(tmp_path / "work", pytest.fail).exists()
    with pytest.raises(RadiomorphError, match="could not download"):
        sampling.download_dataset(tmp_path / "other", print)


def crowd(seed, dec=0.0):
    """Sixty sources in half a degree, across the point where right ascension wraps."""
    random = np.random.default_rng(seed)
    ras = random.uniform(-0.25, 0.25, 60) / np.cos(np.radians(dec)) % 360
    places = zip(ras, dec + random.uniform(-0.25, 0.25, 60), strict=True)
    sources = tuple(Source(str(n), CLASSES[n % 3], bytes, p) for n, p in enumerate(places))
    return Sample(sources, (None,) * 60, Preparation(), (0,) * 60)


def separations(first, second):
    one, other = (SkyCoord(np.array(positions), unit="deg") for positions in (first, second))
    return one[:, None].separation(other).arcsec


def places(sample):
    return [source.position for source in sample.sources]


@given(st.integers(0, 1000), st.sampled_from([0.0, 80.0]))
def test_folds_part_no_neighbours_and_cover_every_source_once(seed, dec):
    sample, unseen = crowd(seed, dec), []
    for fold in range(3):
        training, validation = split(sample, fold / 3, (fold + 1) / 3, seed)
        assert separations(places(training), places(validation)).min() > 135
        unseen += places(validation)
    assert sorted(unseen) == sorted(places(sample))


@given(st.integers(0, 1000))
def test_holdout_removes_exactly_what_is_within_135_arcsec(seed):
    sample, holdout = crowd(seed), places(crowd(seed + 1))[:10]
    far = separations(places(sample), holdout).min(axis=1) > 135
    assert places(without_holdout(sample, holdout)) == places(sample.subset(np.flatnonzero(far)))


def test_sources_without_positions_split_by_class_but_cannot_be_held_out():
    sample = crowd(0)
    sample = replace(sample, sources=tuple(replace(s, position=None) for s in sample.sources))
    assert split(sample, 0, 0.2, 0)[1].counts() == dict.fromkeys(CLASSES, 4)
    with pytest.raises(RadiomorphError, match="has no position"):
        without_holdout(sample, [(1.0, 2.0)])


@pytest.mark.parametrize(
    "layout", ["{c}/batch{n}", "batch{n}/{c}", "all/{c}", "{c}/{c}-{side}", "top/{split}/{c}"]
)
def test_batches_are_not_taken_for_classes(tmp_path, layout):
    for name in ("ring", "wing"):
        for n, (side, part) in enumerate((("north", "train"), ("south", "test"))):
            folder = tmp_path / layout.format(c=name, n=n, side=side, split=part)
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{name}{n}.fits").touch()
    assert [s.label for s in list_sources(tmp_path, None)].count("ring") == 2
    assert all(s.label in s.name.rsplit("/")[-1] for s in list_sources(tmp_path, None))


def test_folders_that_could_be_read_either_way_are_refused(tmp_path):
    for name in ("ring/north", "ring/south", "wing/north", "wing/south"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "a.fits").touch()
    with pytest.raises(RadiomorphError, match="either could name the class"):
        list_sources(tmp_path, None)


def test_a_list_of_types_states_only_the_type(tmp_path):
    rows = ["file,fr_type,shape,sure", "a,I,,1", "b,II,,0", "c,I,head-tail,1", "d,hybrid,,1"]
    (tmp_path / "list.csv").write_text("\n".join(rows))
    stated = [source.statement for source in list_sources(tmp_path / "list.csv")]
    assert stated == ["type I", "perhaps type II", "type I and bent"]
