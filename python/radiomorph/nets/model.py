"""A model: its nets, their weights, and how images are prepared for them."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, get_args

from radiomorph.atomic import new_folder
from radiomorph.errors import RadiomorphError, blaming
from radiomorph.labels import CLASSES, PAIRS, class_named
from radiomorph.nets.caffemodel import Weights, encode_weights, read_weights
from radiomorph.nets.graph import read_net, steps
from radiomorph.nets.low_rank import expanded
from radiomorph.nets.schema import Message, as_text
from radiomorph.prepare import PUBLISHED, Preparation
from radiomorph.resources import bundled

MANIFEST = "manifest.json"
FORMAT = 1
SHIPPED = "models/fused"

# What every model of this format does. It is written down so that no reader has to assume it.
_FIXED = {"labels": list(CLASSES), "combine": "vote", "averaging": "none", "calibration": "none"}


@dataclass(frozen=True, eq=False)
class Net:
    name: str
    labels: tuple[str, ...]  # in output order
    definition: Message = field(repr=False)
    weights: Weights = field(repr=False)


@dataclass(frozen=True, eq=False)
class Model:
    nets: tuple[Net, ...]
    preparation: Preparation
    training: Mapping[str, Any] = field(default_factory=dict)  # a record; it changes no result


def load_model(folder: str | os.PathLike[str] | None = None) -> Model:
    """Load a folder in our layout or the published tool's. The default is the shipped model."""
    folder = bundled(SHIPPED) if folder is None else Path(folder)
    if (folder / MANIFEST).exists():
        model = _load_ours(folder)
    elif (folder / "Models").is_dir():
        model = Model(tuple(_load_published(folder, name) for name in PAIRS), PUBLISHED)
    else:
        raise RadiomorphError(
            f"{folder}: is not a model. Give a folder that holds {MANIFEST}, "
            "or Prototxt/, Models/ and Labels/."
        )
    with blaming(folder):
        _check_nets(model)
    return model


def save_model(model: Model, folder: Path, half: bool = False) -> None:
    """Write a model in our layout, into a folder that is new or empty."""
    entries = []
    with new_folder(folder) as draft:
        for net in model.nets:
            prototxt, weights = f"{net.name}.prototxt", f"{net.name}.caffemodel"
            (draft / prototxt).write_text(as_text(net.definition))
            (draft / weights).write_bytes(encode_weights(net.definition, net.weights, half))
            entries.append(
                {"name": net.name, "labels": net.labels, "prototxt": prototxt, "weights": weights}
            )
        manifest = {"format": FORMAT, **_FIXED, "nets": entries}
        manifest |= {"preparation": asdict(model.preparation), "training": model.training}
        (draft / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")


def export_published(model: Model, folder: str | Path) -> None:
    """Write a model in the published tool's layout, as full caffemodels that stock Caffe loads."""
    with new_folder(Path(folder)) as draft:
        for net in model.nets:
            definition, weights = expanded(net.definition, net.weights)
            prototxt, caffemodel, labels = paths = published_paths(draft, net.name)
            for path in paths:
                path.parent.mkdir(exist_ok=True)
            prototxt.write_text(as_text(definition))
            caffemodel.write_bytes(encode_weights(definition, weights))
            labels.write_text("".join(f"{label}\n" for label in net.labels))


def published_paths(folder: Path, name: str) -> tuple[Path, Path, Path]:
    """One net's prototxt, caffemodel and label file in the published layout."""
    return (
        folder / "Prototxt" / f"{name}.prototxt",
        folder / "Models" / f"{name}.caffemodel",
        folder / "Labels" / f"{name}-label.txt",
    )


def _load_net(name: str, labels: list[str], prototxt: Path, caffemodel: Path) -> Net:
    definition = read_net(prototxt)
    classes = tuple(class_named(label) or label for label in labels)
    return Net(name, classes, definition, read_weights(caffemodel, definition))


def _load_published(folder: Path, name: str) -> Net:
    prototxt, caffemodel, label_file = published_paths(folder, name)
    with blaming(label_file):
        lines = label_file.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return _load_net(name, [line for line in lines if line.strip()], prototxt, caffemodel)


def _load_ours(folder: Path) -> Model:
    path = folder / MANIFEST
    try:
        with blaming(path):
            manifest = json.loads(path.read_bytes())
            for key, known in {"format": FORMAT, **_FIXED}.items():
                if manifest[key] != known:
                    raise RadiomorphError(_unknown(key, manifest[key]))
            preparation = _preparation(manifest["preparation"])
        nets = tuple(
            _load_net(net["name"], net["labels"], folder / net["prototxt"], folder / net["weights"])
            for net in manifest["nets"]
        )
    except (ValueError, KeyError, TypeError) as error:
        raise RadiomorphError(f"{path}: is damaged ({error!r}). Copy it again.") from error
    return Model(nets, preparation, manifest.get("training", {}))


def _preparation(settings: Mapping[str, Any]) -> Preparation:
    for setting in fields(Preparation):
        value, choices = settings[setting.name], get_args(setting.type)
        is_positive = type(value) in (int, setting.type) and value > 0
        if not (value in choices if choices else is_positive):
            raise RadiomorphError(_unknown(setting.name, value))
    return Preparation(**settings)


def _unknown(key: str, value: object) -> str:
    return f"has {key} = {value!r}, which this version cannot use. Correct it, or upgrade."


def _check_nets(model: Model) -> None:
    if len(model.nets) != len(PAIRS) or {net.name for net in model.nets} != set(PAIRS):
        raise RadiomorphError(f"the vote needs the nets {', '.join(PAIRS)}. Name those three.")
    side = model.preparation.size
    for net in model.nets:
        if sorted(net.labels) != sorted(PAIRS[net.name]):
            raise RadiomorphError(
                f"{net.name} has the labels {list(net.labels)}. "
                f"List {' and '.join(PAIRS[net.name])}, one a line, in output order."
            )
        chain = steps(net.definition)
        if (chain[0].input_shape, chain[-1].output_shape) != ((1, side, side), (2,)):
            raise RadiomorphError(
                f"{net.name} must take 1×{side}×{side} pixels and give two probabilities. "
                "Check its prototxt."
            )
