"""Small files and commands that several test modules need."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from astropy.io import fits

from radiomorph.galaxies.paper import prepare
from radiomorph.models.graph import steps
from radiomorph.models.preparation import Preparation
from radiomorph.models.schema import parse_text
from radiomorph.read.images import read_image
from radiomorph.training.recipes import PAPER

ROOT = Path(__file__).resolve().parents[1]
FIRST_PIXELS = {"CDELT1": -5e-4, "CDELT2": 5e-4}

# Every kind of layer in the paper's net, at a size that trains in a moment.
SMALL_NET = """
name: "small" input: "data" input_shape { dim: 1 dim: 1 dim: 150 dim: 150 }
layer { name: "conv1" type: "Convolution" bottom: "data" top: "conv1"
  param { lr_mult: 1 } param { lr_mult: 2 decay_mult: 0 }
  convolution_param { num_output: 8 kernel_size: 11 stride: 9 pad: 1
    weight_filler { type: "gaussian" std: 0.01 } } }
layer { name: "relu1" type: "ReLU" bottom: "conv1" top: "conv1" }
layer { name: "norm1" type: "LRN" bottom: "conv1" top: "norm1" lrn_param { alpha: 0.01 } }
layer { name: "pool1" type: "Pooling" bottom: "norm1" top: "pool1"
  pooling_param { pool: MAX kernel_size: 3 stride: 2 } }
layer { name: "fc6" type: "InnerProduct" bottom: "pool1" top: "fc6"
  inner_product_param { num_output: 16 weight_filler { type: "gaussian" std: 0.05 } } }
layer { name: "relu6" type: "ReLU" bottom: "fc6" top: "fc6" }
layer { name: "drop6" type: "Dropout" bottom: "fc6" top: "fc6" }
layer { name: "fc8" type: "InnerProduct" bottom: "fc6" top: "fc8"
  inner_product_param { num_output: 2 weight_filler { type: "gaussian" std: 0.1 } } }
layer { name: "softmax" type: "Softmax" bottom: "fc8" top: "softmax" }
"""


def small_net():
    return parse_text("Net", SMALL_NET)


def small_recipe(folder, **changes):
    (folder / "small.prototxt").write_text(SMALL_NET)
    recipe = replace(PAPER, name="small", net=str(folder / "small.prototxt"), batch=10)
    return replace(recipe, **{"images_per_class": 50, "epochs": 2, **changes})


def random_weights(net, seed=0):
    random = np.random.default_rng(seed)
    return {
        step.layer.name: [random.normal(0, 0.02, s).astype("f4") for s in step.blob_shapes]
        for step in steps(net)
        if step.blob_shapes
    }


def largest_gap(first, second):
    assert first.keys() == second.keys()
    pairs = (pair for name in first for pair in zip(first[name], second[name], strict=True))
    return max(np.abs(a - b).max() for a, b in pairs)


def write_fits(path, pixels, **cards):
    fits.PrimaryHDU(pixels, fits.Header(cards or FIRST_PIXELS)).writeto(path)
    return path


def read(path):
    with path.open("rb") as stream:
        return read_image(stream, path.name)


def prepared(path, **settings):
    return prepare(read(path), Preparation(**settings))


def run(*command, check=True, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def fuse_predict(*arguments, **options):
    return run(sys.executable, ROOT / "python" / "fuse_predict.py", *arguments, **options)


def radiomorph(*arguments, **options):
    return run(sys.executable, "-m", "radiomorph", *arguments, **options)
