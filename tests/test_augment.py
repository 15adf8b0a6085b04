import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from radiomorph.data.augment import Jitter, draw_views, plain_views, render
from radiomorph.data.sample import load_cutouts
from radiomorph.data.sources import list_sources
from radiomorph.models.preparation import Preparation
from radiomorph.training.image_set import ImageSet
from radiomorph.training.recipes import BEST, RESNET
from radiomorph.training.stages import stages_of
from radiomorph.training.torch_engine.batches import open_records
from support import small_recipe

FIELD = np.random.default_rng(0).integers(0, 256, (300, 300), dtype="u1")
CROP = FIELD[75:225, 75:225]


@given(st.tuples(*[st.integers(1, 40)] * 3), st.integers(1, 200))
def test_classes_are_balanced_and_sources_share_evenly(sizes, per_class):
    labels = np.repeat(["a", "b", "c"], sizes)
    views = draw_views(labels, per_class, Jitter(), 150, 300, 0)
    counts = np.bincount(views["source"], minlength=len(labels))
    for label in "abc":
        assert counts[labels == label].sum() == per_class
        assert np.ptp(counts[labels == label]) <= 1


def test_views_are_turns_and_flips_of_the_central_crop():
    np.testing.assert_array_equal(render(FIELD, plain_views(1, 150, 300)[0], Preparation()), CROP)
    views = draw_views(np.array(["a"]), 4, Jitter(), 150, 300, 0)
    expected = [CROP, CROP.T, CROP[::-1, ::-1], CROP.T[::-1, ::-1]]
    assert {render(FIELD, v, Preparation()).tobytes() for v in views} == {
        e.tobytes() for e in expected
    }


@pytest.mark.parametrize("preset", [BEST, RESNET])
def test_lmdb_is_shuffled_and_equals_what_the_device_renders(tmp_path, simulated, preset):
    recipe = small_recipe(tmp_path, jitter=preset.jitter)
    sample = load_cutouts(list_sources(simulated), preset.preparation, print)
    images, stage = ImageSet.augmented(sample, recipe, tmp_path), stages_of(recipe)[0]
    numbers = images.numbers(stage)
    (stored, stored_labels), (rendered, labels) = (
        open_records(str(path), torch.device("cpu")).batch(np.arange(100))
        for path in (images.lmdb(stage, numbers, print), images.unrendered(stage, numbers))
    )
    assert stored_labels.tolist() == labels.tolist()
    assert labels.sum() == 50
    assert (labels.diff() != 0).sum() > 30
    assert (stored - rendered).abs().sum() < 0.02 * rendered.sum()
