"""Against the real ``caffe`` program and pycaffe."""

import json
import os
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

from radiomorph import RadiomorphError, classify, fuse, load_model
from radiomorph.core.labels import CLASSES
from radiomorph.data.simulator.cutouts import simulate
from radiomorph.data.simulator.scenes import ordinary_scene
from radiomorph.data.sources import list_sources
from radiomorph.models.caffe.locate import find_pycaffe
from radiomorph.models.engines import open_engine
from radiomorph.models.graph import declared_inputs
from radiomorph.models.judges import judge_of, read_judges
from radiomorph.models.preparation import PUBLISHED
from radiomorph.training.lessons import Lessons, joined
from radiomorph.training.pipeline import train
from radiomorph.training.run import TrainingOptions
from support import (
    FIRST_PIXELS,
    ROOT,
    fuse_predict,
    prepared,
    radiomorph,
    run,
    small_recipe,
    write_fits,
)

pytestmark = pytest.mark.usefixtures("caffe")

STOCK_PYCAFFE = """
import json, caffe, numpy
net = caffe.Net("Prototxt/fr1vsbent.prototxt", "Models/fr1vsbent.caffemodel", caffe.TEST)
net.blobs["data"].data[...] = numpy.load("image.npy")
size = sum(blob.data.size for blobs in net.params.values() for blob in blobs)
print(json.dumps([size, net.forward()["softmax"][0].tolist()]))
"""


def probabilities(results):
    return np.array([[list(net.values()) for net in r.probabilities.values()] for r in results])


@pytest.fixture
def images(tmp_path):
    """Two galaxies on top of each other, so that the nets are in doubt."""
    random = np.random.default_rng(0)
    for number in range(30):
        pixels = sum(simulate(label, random) for label in random.choice(CLASSES, 2, replace=False))
        write_fits(tmp_path / f"{number}.fits", pixels, BMAJ=0.0015, **FIRST_PIXELS)
    return tmp_path


def test_default_engine_matches_pycaffe(images, shipped):
    ours, theirs = (
        probabilities(fuse(images, shipped, engine)) for engine in ("openvino", "caffe")
    )
    assert ((ours > 0.1) & (ours < 0.9)).sum() > 10  # saturated answers would agree anyway
    np.testing.assert_allclose(ours, theirs, atol=1e-4, rtol=0)


def test_the_four_class_model_matches_pycaffe(images):
    ours, theirs = (classify(images, engine=engine) for engine in ("openvino", "caffe"))
    assert (ours["probability"] < 0.8).sum() > 3
    for column in ("p_fri", "p_frii", "p_bent", "p_compact", "p_type_ii"):
        np.testing.assert_allclose(ours[column], theirs[column], atol=1e-4, rtol=0)


def test_the_judges_of_association_match_pycaffe():
    nets, random = read_judges(ROOT / "models/association"), np.random.default_rng(0)
    lessons = Lessons({name: judge_of(net) for name, net in nets.items()}, random)
    for _ in range(30):
        lessons.add_basins(scene := ordinary_scene(random, []), 1)
        lessons.add_pairs(scene, 1)
        lessons.add_wholes(scene, 1)
    for name, net in nets.items():
        examples = joined(lessons.gathered[name])
        inputs = [examples[blob] for blob in declared_inputs(net.definition)]
        with open_engine("caffe", [net]) as forward:
            theirs = forward(*inputs)[0][:, 1]
        assert ((theirs > 0.1) & (theirs < 0.9)).sum() > 5, name
        np.testing.assert_allclose(judge_of(net)(*inputs), theirs, atol=1e-4, rtol=0)


def test_stock_caffe_loads_the_export(tmp_path, simulated, shipped):
    radiomorph("export", "--layout", "published", tmp_path)
    image = simulated / "FRII/simulated-FRII-1.fits"
    np.save(tmp_path / "image.npy", prepared(image, view="shrink"))
    python, environment = find_pycaffe()
    size, theirs = json.loads(
        run(python, "-c", STOCK_PYCAFFE, cwd=tmp_path, env=environment).stdout
    )
    assert size == 35_881_666
    for model in (load_model(tmp_path), replace(shipped, preparation=PUBLISHED)):
        np.testing.assert_allclose(probabilities(fuse(image, model))[0, 1], theirs, atol=1e-4)


def test_tiny_make_train_all_with_the_papers_recipe(tmp_path, real_data):
    work = tmp_path / "Zoë's work, 1"
    data = shutil.copy(real_data / "galaxy_data.zip", tmp_path / "my data.zip")
    command = ["make", "train-all", f"DATA={data}", f"WORK={work}", "HOLDOUT=data/holdout"]
    command += ["IMAGES_PER_CLASS=50", "EPOCHS=1", "VALIDATION=0.02"]
    environment = {name: value for name, value in os.environ.items() if "MAKE" not in name}
    done = run(*command, cwd=ROOT, env=environment)
    assert "Estimated time" in done.stderr
    assert "Held out: 136 sources" in done.stderr
    assert re.search(r"shortened from 5,760,000.*weighted F1.*Confusion matrix", done.stdout, re.S)
    [folder] = work.glob("runs/paper-*")
    assert "Opened lmdb" in (folder / "fr2vsbent/train.log").read_text()
    assert len(list(work.glob("sets/*/png/FRI/*.png"))) > 50
    sample = real_data / "published-samples/3C194.fits"
    assert "3C194 is classified as" in fuse_predict(sample, "--models", folder / "model").stdout


def test_caffe_reads_from_our_lmdb_what_prediction_sees(tmp_path, simulated):
    recipe = small_recipe(tmp_path, images_per_class=200, epochs=4)
    said = []
    done = train(
        recipe, list_sources(simulated), (), 0.5, TrainingOptions(tmp_path, say=said.append)
    )
    pair = [source for source in done.validation if source.label != "Bent-tail"]
    results = fuse([simulated / source.name for source in pair], done.model)
    ours = [r.probabilities["fr1vsfr2"][s.label] for r, s in zip(results, pair, strict=True)]
    log = (done.folder / "fr1vsfr2/train.log").read_text()
    caffes = float(re.findall(r"Test net output #1: loss = (\S+)", log)[-1])
    assert caffes < 0.6  # chance gives 0.69
    assert -np.log(ours).mean() == pytest.approx(caffes, abs=1e-4)


def test_gpus_on_a_cpu_build_are_refused_in_caffes_words(tmp_path, simulated, caffe):
    if run(caffe.program, "device_query", "-gpu", "0", check=False).returncode == 0:
        pytest.skip("this Caffe has a GPU")
    with pytest.raises(RadiomorphError, match=r"finds no GPU \(.*(GPU|cuda)"):
        train(small_recipe(tmp_path), list_sources(simulated), workshop=TrainingOptions(gpus="all"))


def test_check_caffe():
    assert "Caffe works" in radiomorph("check-caffe").stdout
