"""A model: its nets, their weights, and how images are prepared for them."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal, get_args
from zipfile import BadZipFile

import numpy as np

from radiomorph.core.atomic import new_folder
from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.core.labels import CLASSES, PAIRS, class_named, classes_of
from radiomorph.core.resources import bundled
from radiomorph.models.caffemodel import Weights, encode_weights, read_weights
from radiomorph.models.graph import declared_inputs, read_net, steps
from radiomorph.models.low_rank import expanded
from radiomorph.models.preparation import PUBLISHED, SINCE_FORMAT_2, Preparation
from radiomorph.models.schema import Message, as_text

MANIFEST, FAMILIAR = "manifest.json", "familiar.npz"
FORMAT = 2
SHIPPED = CLASSIFIER, FUSED = ("classifier", "fused")

# How the nets combine, and the averaging that goes with it.
_AVERAGING = {"vote": "none", "cascade": "turns and flips"}


@dataclass(frozen=True)
class Calibration:
    """Probabilities are softmax(log p / temperature + bias), for equally common classes."""

    temperature: float
    bias: tuple[float, ...]
    sure_above: float = 0.8  # ours: the first net's answer stands from this probability up
    uncertain_below: float = 0.7

    def __call__(self, logs: np.ndarray) -> np.ndarray:
        scores = logs / self.temperature + self.bias
        odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return odds / odds.sum(axis=-1, keepdims=True)


NO_CALIBRATION = Calibration(1.0, ())


@dataclass(frozen=True, eq=False)
class Familiar:
    """Summaries of a model's training sources, against which oddness is measured."""

    prototypes: np.ndarray  # typical embeddings
    patterns: np.ndarray  # the mean of small views, then their principal components
    quantiles: np.ndarray  # of the training sources' own scores


@dataclass(frozen=True, eq=False)
class Net:
    name: str
    labels: tuple[str, ...]  # in output order
    definition: Message = field(repr=False)
    weights: Weights = field(repr=False)


@dataclass(frozen=True, eq=False)
class Model:
    """What `load_model` returns.

    Attributes
    ----------
    labels : tuple of str
        Its classes.
    checksum : str
        A SHA-256 of its weights, preparation and calibration, which results record as ``model``.
    """

    nets: tuple[Net, ...]
    preparation: Preparation
    training: Mapping[str, Any] = field(default_factory=dict)  # a record; it changes no result
    combine: Literal["vote", "cascade"] = "vote"  # the paper's three pairs; or nets of all classes
    calibration: Calibration = NO_CALIBRATION  # of a cascade
    familiar: Familiar | None = None  # what its training sources look like

    @property
    def outputs(self) -> tuple[str, ...]:
        return CLASSES if self.combine == "vote" else self.nets[0].labels

    @property
    def labels(self) -> tuple[str, ...]:
        return classes_of(self.outputs)

    @cached_property
    def checksum(self) -> str:
        """SHA-256 of all that decides a result, whichever files it was stored in."""
        preparation, defaults = asdict(self.preparation), asdict(Preparation())
        for name in SINCE_FORMAT_2:  # so that a model of format 1 keeps its checksum
            if preparation[name] == defaults[name]:
                del preparation[name]
        settings = [preparation, None if self.combine == "vote" else asdict(self.calibration)]
        digest = hashlib.sha256(json.dumps(settings).encode())
        for net in self.nets:
            digest.update(json.dumps([net.labels, as_text(net.definition)]).encode())
            for blobs in net.weights.values():
                for blob in blobs:
                    digest.update(np.ascontiguousarray(blob).data)
        return digest.hexdigest()


ModelLike = Model | str | os.PathLike[str]


def load_model(name: ModelLike = CLASSIFIER) -> Model:
    """Load a model, to use it for many calls.

    Parameters
    ----------
    name : str, path or Model
        ``"classifier"``, ``"fused"``, or a folder in our layout or the published tool's.

    Returns
    -------
    Model

    Examples
    --------
    >>> radiomorph.load_model().labels
    ('FRI', 'FRII', 'Bent-tail', 'Compact')
    """
    if isinstance(name, Model):
        return name
    return _shipped(str(name)) if name in SHIPPED else _load(Path(name))


@cache
def _shipped(name: str) -> Model:
    return _load(bundled(f"models/{name}"))


def _load(folder: Path) -> Model:
    if (folder / MANIFEST).exists():
        model = _load_ours(folder)
    elif (folder / "Models").is_dir():
        model = Model(tuple(_load_published(folder, name) for name in PAIRS), PUBLISHED)
    else:
        raise RadiomorphError(
            f"{folder}: is not a model. Give {' or '.join(SHIPPED)}, or a folder that holds "
            f"{MANIFEST}, or Prototxt/, Models/ and Labels/."
        )
    with blaming(folder):
        _check_nets(model)
    return model


def save_model(model: Model, folder: Path, half: bool = False) -> None:
    """Write a model in our layout, into a folder that is new or empty."""
    with new_folder(folder) as draft:
        entries = [write_net(net, draft, half) for net in model.nets]
        manifest = {
            "format": FORMAT,
            "labels": model.labels,
            "combine": model.combine,
            "averaging": _AVERAGING[model.combine],
            "calibration": "none" if model.combine == "vote" else asdict(model.calibration),
            "nets": entries,
            "preparation": asdict(model.preparation),
            "familiar": FAMILIAR if model.familiar else "none",
            "training": model.training,
        }
        if model.familiar:
            np.savez(draft / FAMILIAR, **vars(model.familiar))
        (draft / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")


def write_net(net: Net, folder: Path, half: bool = False) -> dict[str, Any]:
    """Write a net's two files. Returns its entry in a manifest."""
    prototxt, weights = f"{net.name}.prototxt", f"{net.name}.caffemodel"
    (folder / prototxt).write_text(as_text(net.definition))
    (folder / weights).write_bytes(encode_weights(net.definition, net.weights, half))
    return {"name": net.name, "labels": net.labels, "prototxt": prototxt, "weights": weights}


def load_net(entry: Mapping[str, Any], folder: Path) -> Net:
    """The net that an entry in a manifest names."""
    prototxt, weights = folder / entry["prototxt"], folder / entry["weights"]
    return _read_net(entry["name"], entry["labels"], prototxt, weights)


def export_published(model: Model, folder: str | Path) -> None:
    """Write a vote in the published tool's layout, as full caffemodels that stock Caffe loads.

    Parameters
    ----------
    model : Model
        The paper's three pairs.
    folder : path
        A new or empty folder.

    Examples
    --------
    >>> radiomorph.export_published(radiomorph.load_model("fused"), "exported")  # doctest: +SKIP
    """
    require_vote(model)
    with new_folder(Path(folder)) as draft:
        for net in model.nets:
            definition, weights = expanded(net.definition, net.weights)
            prototxt, caffemodel, labels = paths = published_paths(draft, net.name)
            for path in paths:
                path.parent.mkdir(exist_ok=True)
            prototxt.write_text(as_text(definition))
            caffemodel.write_bytes(encode_weights(definition, weights))
            labels.write_text("".join(f"{label}\n" for label in net.labels))


def require_vote(model: Model) -> None:
    if model.combine != "vote":
        raise RadiomorphError(
            "this model is not the paper's three pairs. Use it with radiomorph classify --model."
        )


def published_paths(folder: Path, name: str) -> tuple[Path, Path, Path]:
    """One net's prototxt, caffemodel and label file in the published layout."""
    return (
        folder / "Prototxt" / f"{name}.prototxt",
        folder / "Models" / f"{name}.caffemodel",
        folder / "Labels" / f"{name}-label.txt",
    )


def _read_net(name: str, labels: list[str], prototxt: Path, caffemodel: Path) -> Net:
    definition = read_net(prototxt)
    classes = tuple(class_named(label) or label for label in labels)
    return Net(name, classes, definition, read_weights(caffemodel, definition))


def _load_published(folder: Path, name: str) -> Net:
    prototxt, caffemodel, label_file = published_paths(folder, name)
    with blaming(label_file):
        lines = label_file.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return _read_net(name, [line for line in lines if line.strip()], prototxt, caffemodel)


def _load_ours(folder: Path) -> Model:
    path = folder / MANIFEST
    try:
        with blaming(path):
            manifest = json.loads(path.read_bytes())
            _require(manifest, "format", [1, FORMAT])
            _require(manifest, "combine", list(_AVERAGING))
            _require(manifest, "averaging", [_AVERAGING[manifest["combine"]]])
            preparation, calibration = _preparation(manifest), _calibration(manifest)
            of_nets = [list(classes_of(net["labels"])) for net in manifest["nets"]]
            _require(
                manifest, "labels", [list(CLASSES)] if manifest["combine"] == "vote" else of_nets
            )
            familiar = None
            if manifest.get("familiar", "none") != "none":
                with np.load(folder / manifest["familiar"]) as arrays:
                    familiar = Familiar(**arrays)
        nets = tuple(load_net(entry, folder) for entry in manifest["nets"])
    except (ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
        raise RadiomorphError(f"{path}: is damaged ({error!r}). Copy it again.") from error
    record = manifest.get("training", {})
    return Model(nets, preparation, record, manifest["combine"], calibration, familiar)


def _require(manifest: Mapping[str, Any], key: str, known: Sequence[object]) -> None:
    if manifest[key] not in known:
        raise RadiomorphError(_unknown(key, manifest[key]))


def _calibration(manifest: Mapping[str, Any]) -> Calibration:
    if manifest["combine"] == "vote":
        _require(manifest, "calibration", ["none"])
        return NO_CALIBRATION
    given = manifest["calibration"]
    found = Calibration(**given | {"bias": tuple(given["bias"])})
    numbers = [found.temperature, found.sure_above, found.uncertain_below, *found.bias]
    if not (np.isfinite(numbers).all() and found.temperature > 0):
        raise RadiomorphError(_unknown("calibration", given))
    return found


def _preparation(manifest: Mapping[str, Any]) -> Preparation:
    implied = SINCE_FORMAT_2 if manifest["format"] == 1 else ()
    settings = {name: getattr(Preparation(), name) for name in implied} | manifest["preparation"]
    for setting in fields(Preparation):
        value, choices = settings[setting.name], get_args(setting.type)
        is_positive = type(value) in (int, setting.type) and value > 0
        if not (value in choices if choices else is_positive):
            raise RadiomorphError(_unknown(setting.name, value))
    return Preparation(**settings)


def _unknown(key: str, value: object) -> str:
    return f"has {key} = {value!r}, which this version cannot use. Correct it, or upgrade."


def _check_nets(model: Model) -> None:
    names, is_vote = [net.name for net in model.nets], model.combine == "vote"
    if is_vote and sorted(names) != sorted(PAIRS):
        raise RadiomorphError(f"the vote needs the nets {', '.join(PAIRS)}. Name those three.")
    if not (is_vote or (names and len(model.calibration.bias) == len(model.outputs))):
        raise RadiomorphError("needs a net, and a bias for each label. Copy the manifest again.")
    side = model.preparation.size
    for net in model.nets:
        wanted = PAIRS[net.name] if is_vote else model.outputs
        if (tuple(sorted(net.labels)) if is_vote else net.labels) != wanted:
            raise RadiomorphError(
                f"{net.name} has the labels {list(net.labels)}. "
                f"List {' and '.join(wanted)}, one a line, in output order."
            )
        shapes = *declared_inputs(net.definition).values(), steps(net.definition)[-1].output_shape
        if shapes != ((1, side, side), (len(wanted),)):
            raise RadiomorphError(
                f"{net.name} must take 1×{side}×{side} pixels and give {len(wanted)} "
                "probabilities. Check its prototxt."
            )
