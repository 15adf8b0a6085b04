import json
import math
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiomorph import Model, RadiomorphError, export_published, load_model
from radiomorph.core.labels import PAIRS
from radiomorph.models.caffemodel import encode_weights, read_weights
from radiomorph.models.engines import open_engine
from radiomorph.models.graph import read_net, steps
from radiomorph.models.low_rank import expanded, factored
from radiomorph.models.model import Net, save_model
from radiomorph.models.preparation import PUBLISHED, Preparation
from support import ROOT, SMALL_NET, largest_gap, random_weights, small_net

NET = small_net()
WEIGHTS = random_weights(NET)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def wire(number, value):
    """One protobuf field, written by hand so that it does not depend on our schema."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def shape_of(array):
    return wire(7, wire(1, b"".join(map(varint, array.shape))))


def legacy_shape(array):
    return b"".join(wire(n, size) for n, size in enumerate((1, 1, 1, *array.shape)[-4:], start=1))


BLOBS = {
    "BVLC": lambda a: shape_of(a) + wire(5, a.tobytes()),
    "BVLC double": lambda a: shape_of(a) + wire(8, a.astype("f8").tobytes()),
    "V1": lambda a: legacy_shape(a) + wire(5, a.tobytes()),
    "NVIDIA double": lambda a: shape_of(a) + wire(10, 0) + wire(12, a.astype("f8").tobytes()),
    "NVIDIA float": lambda a: shape_of(a) + wire(10, 1) + wire(12, a.tobytes()),
    "NVIDIA half": lambda a: shape_of(a) + wire(10, 2) + wire(12, a.astype("f2").tobytes()),
}


@pytest.fixture
def small_model():
    nets = tuple(Net(name, labels, NET, WEIGHTS) for name, labels in PAIRS.items())
    return Model(nets, Preparation(floor="subtract", pixel_arcsec=2.0))


def test_the_prototxt_is_the_papers_table_2():
    chain = steps(read_net(ROOT / "prototxt/paper_net.prototxt"))
    counts = [sum(map(math.prod, step.blob_shapes)) for step in chain if step.blob_shapes]
    assert counts == [11_712, 307_456, 885_120, 663_936, 442_624, 16_781_312, 16_781_312, 8_194]
    assert [s.output_shape[1] for s in chain if s.layer.type == "Pooling"] == [17, 8, 4]


@pytest.mark.parametrize("kind", BLOBS)
def test_caffemodels_of_every_fork(tmp_path, kind):
    layer_field, name_field, blob_field = (2, 4, 6) if kind == "V1" else (100, 1, 7)
    content = b""
    for name, arrays in WEIGHTS.items():
        blobs = b"".join(wire(blob_field, BLOBS[kind](array)) for array in arrays)
        differs_between_forks = wire(145, 1) + wire(146, struct.pack("<f", 1))
        content += wire(
            layer_field, wire(name_field, name.encode()) + blobs + differs_between_forks
        )
    (tmp_path / "net.caffemodel").write_bytes(content)
    gap = largest_gap(read_weights(tmp_path / "net.caffemodel", NET), WEIGHTS)
    assert gap <= (1e-4 if "half" in kind else 0)


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_weights_cut_anywhere_are_refused(tmp_path_factory, share, half):
    path, content = tmp_path_factory.getbasetemp() / "cut", encode_weights(NET, WEIGHTS, half)
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(RadiomorphError, match="cut short"):
        read_weights(path, NET)


@pytest.mark.parametrize(
    ("fc6", "cause"),
    [
        (None, "lacks the layer fc6"),
        (WEIGHTS["fc6"][:1], "layer fc6: has 1 blobs"),
        ([WEIGHTS["fc6"][0].T, WEIGHTS["fc6"][1]], r"layer fc6: has the shape \(512, 16\)"),
        ([WEIGHTS["fc6"][0], np.full(16, np.nan)], "layer fc6: holds NaN"),
    ],
)
def test_wrong_weights_are_refused(tmp_path, fc6, cause):
    weights = {name: blobs for name, blobs in (WEIGHTS | {"fc6": fc6}).items() if blobs}
    (tmp_path / "net.caffemodel").write_bytes(encode_weights(NET, weights))
    with pytest.raises(RadiomorphError, match=f"net.caffemodel: {cause}"):
        read_weights(tmp_path / "net.caffemodel", NET)


@pytest.mark.parametrize(
    "spelling",
    [
        'input: "data" input_dim: 1 input_dim: 1 input_dim: 150 input_dim: 150',
        'layer { type: "Input" top: "data" input_param { shape { dim: [1, 1, 150, 150] } } }',
    ],
)
def test_other_ways_to_declare_the_input(tmp_path, spelling):
    (tmp_path / "net").write_text(spelling + SMALL_NET[SMALL_NET.index("\nlayer") :])
    assert steps(read_net(tmp_path / "net")) == steps(NET)


@pytest.mark.parametrize(
    ("old", "new"), [("pad: 1", "dilation: 2"), ("MAX", "AVE"), ('"ReLU"', '"TanH"'), ("9", "0")]
)
def test_a_setting_that_would_be_ignored_is_refused(tmp_path, old, new):
    (tmp_path / "net.prototxt").write_text(SMALL_NET.replace(old, new))
    with pytest.raises(RadiomorphError, match=r"net\.prototxt: "):
        read_net(tmp_path / "net.prototxt")


@given(st.integers(0, len(SMALL_NET) - 4))
def test_a_cut_prototxt_is_refused(tmp_path_factory, length):
    (path := tmp_path_factory.getbasetemp() / "cut").write_text(SMALL_NET[:length])
    with pytest.raises(RadiomorphError):
        read_net(path)


def test_expanding_keeps_the_function():
    thin = factored(NET, 4)
    weights = {name: [10 * b for b in blobs] for name, blobs in random_weights(thin).items()}
    full, full_weights = expanded(thin, weights)
    assert full == NET
    nets = [Net("thin", (), thin, weights), Net("full", (), full, full_weights)]
    with open_engine("openvino", nets) as forward:
        first, second = forward(np.random.default_rng(0).integers(0, 3, (4, 150, 150), dtype="u1"))
    assert np.ptp(first[:, 0]) > 1e-3
    np.testing.assert_allclose(first, second, atol=1e-5)


def test_both_layouts_round_trip(tmp_path, small_model):
    save_model(small_model, tmp_path / "ours")
    export_published(small_model, tmp_path / "theirs")
    for layout, preparation in (("ours", small_model.preparation), ("theirs", PUBLISHED)):
        loaded = load_model(tmp_path / layout)
        assert loaded.preparation == preparation
        assert {net.name: net.labels for net in loaded.nets} == PAIRS
        assert largest_gap(loaded.nets[2].weights, WEIGHTS) == 0
    assert (tmp_path / "theirs/Labels/fr1vsbent-label.txt").read_text() == "Bent-tail\nFRI\n"
    with pytest.raises(RadiomorphError, match="already exists"):
        export_published(small_model, tmp_path / "theirs")


def test_label_files_set_the_output_order(tmp_path, small_model):
    export_published(small_model, tmp_path)
    labels = tmp_path / "Labels/fr1vsfr2-label.txt"
    labels.write_bytes(b"\xef\xbb\xbffr ii\r\n\r\nFRI\r\n")
    assert load_model(tmp_path).nets[0].labels == ("FRII", "FRI")
    labels.write_text("FRI\nBent-tail\n")
    with pytest.raises(RadiomorphError, match="fr1vsfr2 has the labels"):
        load_model(tmp_path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda m: m.update(format=3), "format = 3"),
        (lambda m: m["preparation"].update(floor="round"), "floor = 'round'"),
        (lambda m: m["preparation"].update(size="150"), "size = '150'"),
        (lambda m: m["labels"].pop(), "has labels = "),
        (lambda m: m.pop("nets"), "damaged"),
        (lambda m: m["nets"].pop(), "needs the nets"),
    ],
)
def test_a_manifest_that_cannot_be_honoured_is_refused(tmp_path, small_model, change, cause):
    save_model(small_model, tmp_path)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    change(manifest)
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(RadiomorphError, match=cause):
        load_model(tmp_path)
