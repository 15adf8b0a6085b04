"""What the README claims of the shipped weights, on real FIRST images."""

import csv
import shutil
import sys
from dataclasses import replace

import pytest

from radiomorph import fuse
from radiomorph.data.sample import load_cutouts, load_galaxies
from radiomorph.data.sources import list_sources
from radiomorph.data.split import listed_sources, without_holdout
from radiomorph.models.preparation import PUBLISHED
from radiomorph.read.tables import read_position_lists
from radiomorph.scoring.evaluate import evaluate, verdicts
from radiomorph.training.ensemble import unseen_folds
from support import ROOT, run

SAMPLES = {"1409-0135": "FRI", "3C194": "FRII", "J153522.1+342247": "Bent-tail"}


@pytest.fixture(scope="module")
def dataset(real_data):
    return list_sources(real_data / "galaxy_data.zip")


def test_size():
    assert sum(path.stat().st_size for path in (ROOT / "models/fused").iterdir()) <= 21e6


def test_the_classifier_on_sources_that_its_nets_never_saw(real_data, classifier):
    assert sum(path.stat().st_size for path in (ROOT / "models/classifier").iterdir()) <= 10e6
    sources = list_sources(real_data / "galaxy_data.zip", classifier.labels)
    sample = load_galaxies(sources, classifier.preparation, print)
    folds = unseen_folds(
        classifier, without_holdout(sample, read_position_lists([ROOT / "data/holdout"]))
    )
    confusion = sum(evaluate(model, fold.sources).scores.confusion for model, fold in folds)
    assert (confusion.diagonal() / confusion.sum(axis=1)).mean() == pytest.approx(0.817, abs=0.006)


def test_skipping_the_third_net_changes_no_vote(real_data, shipped):
    images = sorted((real_data / "first-raw").glob("*.fz"))[::8]
    full, lazy = (fuse(images, shipped, every_net=every) for every in (True, False))
    assert [r.label for r in lazy] == [r.label for r in full]
    assert [r.confidence for r in lazy] == pytest.approx([r.confidence for r in full], abs=1e-2)
    assert {len(r.probabilities) for r in lazy} == {2, 3}


def test_the_published_tools_samples(real_data, shipped):
    for model in (shipped, replace(shipped, preparation=PUBLISHED)):
        results = fuse(real_data / "published-samples", model)
        assert {result.path.stem: result.label.strip("?") for result in results} == SAMPLES


@pytest.mark.parametrize(("as_published", "right"), [(False, 122), (True, 116)])
def test_frozen_test_set(dataset, shipped, as_published, right):
    model = replace(shipped, preparation=PUBLISHED) if as_published else shipped
    frozen = listed_sources(dataset, ROOT / "data/holdout/paper-validation.csv")
    summary = evaluate(model, list(frozen.values())).scores.summary()
    assert summary["sources"] == 135
    assert summary["right"] == pytest.approx(right, abs=1)


def test_trained_on_just_what_the_holdout_leaves(dataset, shipped):
    holdout = read_position_lists([ROOT / "data/holdout"])
    allowed = without_holdout(load_cutouts(dataset, shipped.preparation, print), holdout)
    assert allowed.counts() == shipped.training["sources"]
    assert not [s for s in allowed.sources if "/212.488_" in s.name or "/122.515_" in s.name]


def test_raw_cutouts_get_their_pngs_class(real_data, dataset, shipped):
    by_name = {source.name.rsplit("/")[-1]: source for source in dataset}
    with (real_data / "first-raw/labels.csv").open() as table:
        rows = list(csv.DictReader(table))
    from_raw = fuse([real_data / "first-raw" / row["file"] for row in rows], shipped)
    from_png = verdicts(shipped, [by_name[row["png"]] for row in rows])
    assert {result.status for result in from_raw} == {"ok"}
    same = [
        b and a.label.strip("?") == b.label.strip("?")
        for a, b in zip(from_raw, from_png, strict=True)
    ]
    assert same.count(True) >= 0.93 * len(rows)


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_installed_outside_the_checkout(tmp_path, simulated, route):
    source = tmp_path / "source"
    source.mkdir()
    for name in ("pyproject.toml", "README.md", "LICENSE", "data/paper-sample.csv"):
        (source / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, source / name)
    for name in ("python", "models", "prototxt", "data/holdout"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    pip = (sys.executable, "-m", "pip")
    if route == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
        [package] = tmp_path.glob("*.whl")
    else:
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
        for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "test"]):
            run("git", *identity, *command, cwd=source)
        package = f"git+{source.as_uri()}"
    site = tmp_path / "site"
    run(*pip, "install", "--no-deps", "--target", site, package)
    shutil.rmtree(source)
    outside = {"cwd": tmp_path, "env": {"PYTHONPATH": str(site)}}
    script = "from radiomorph.core.resources import bundled; print(bundled('prototxt'))"
    assert run(sys.executable, "-c", script, **outside).stdout.startswith(str(site))
    done = run(site / "bin/radiomorph", "fuse", simulated / "FRII/simulated-FRII-1.fits", **outside)
    assert "is classified as FRII" in done.stdout
    run(
        site / "bin/radiomorph",
        "survey",
        simulated / "FRII",
        "--beam",
        5.4,
        "-o",
        "o.csv",
        **outside,
    )
    assert "FRII" in (tmp_path / "o.html").read_text()
    assert (site / "radiomorph/service/static/page.js").exists()
