"""Caffemodels of either fork, to and from numpy arrays."""

import math
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError

from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.models.graph import Shape, Step, steps
from radiomorph.models.schema import Message, message

Weights = dict[str, list[np.ndarray]]  # by layer name: the weights, then any bias

_FLOAT16 = 2
_RAW_TYPES = {0: "<f8", 1: "<f4", _FLOAT16: "<f2"}  # NVIDIA's raw_data_type
_REMEDY = "Copy the file again, and check that it belongs to this prototxt."


def read_weights(path: Path, net: Message) -> Weights:
    """Read every blob that the net needs, as float32. Caffe would leave a missing one random."""
    with blaming(path):
        try:
            stored = message("StoredNet").FromString(path.read_bytes())
        except DecodeError as error:
            raise RadiomorphError(f"is cut short or is not a caffemodel. {_REMEDY}") from error
        blobs = {layer.name: layer.blobs for layer in (*stored.layers, *stored.layer)}
        return {
            step.layer.name: _layer_weights(step, blobs.get(step.layer.name, ()))
            for step in steps(net)
            if step.blob_shapes
        }


def encode_weights(net: Message, weights: Weights, half: bool = False) -> bytes:
    """A caffemodel: float32 that every Caffe loads, or float16 in NVIDIA's fields."""
    stored = message("StoredNet", name=net.name)
    for layer in net.layer:
        if layer.name in weights:
            entry = stored.layer.add(name=layer.name, type=layer.type)
            for array in weights[layer.name]:
                fill_blob(entry.blobs.add(), array, half)
    return stored.SerializeToString()


def fill_blob(blob: Message, array: np.ndarray, half: bool = False) -> Message:
    blob.shape.dim.extend(array.shape)
    if half:
        blob.raw_data_type, blob.raw_data = _FLOAT16, array.astype("<f2").tobytes()
    else:
        blob.data.append(np.asarray(array, "<f4").tobytes())
    return blob


def blob_array(blob: Message, shape: Shape) -> np.ndarray:
    """A blob's values, checked against the shape that they should have."""
    legacy = (blob.num, blob.channels, blob.height, blob.width)
    found = tuple(blob.shape.dim) if blob.HasField("shape") else legacy
    if found not in (shape, (1,) * (4 - len(shape)) + shape):
        raise RadiomorphError(f"has the shape {found}, where {shape} is needed. {_REMEDY}")
    if blob.HasField("raw_data"):
        content, kind = blob.raw_data, _RAW_TYPES.get(blob.raw_data_type)
    elif blob.double_data:
        content, kind = b"".join(blob.double_data), "<f8"
    else:
        content, kind = b"".join(blob.data), "<f4"
    if kind is None or len(content) != math.prod(shape) * np.dtype(kind).itemsize:
        raise RadiomorphError(
            f"does not hold the {math.prod(shape)} values of its shape. {_REMEDY}"
        )
    values = np.frombuffer(content, kind).astype(np.float32, copy=False)
    if not np.isfinite(values).all():
        raise RadiomorphError("holds NaN or infinity, so its training diverged. Train it again.")
    return values.reshape(shape)


def _layer_weights(step: Step, blobs: Message) -> list[np.ndarray]:
    if not blobs:
        raise RadiomorphError(f"lacks the layer {step.layer.name}, or is cut short. {_REMEDY}")
    with blaming(f"layer {step.layer.name}"):
        if len(blobs) != len(step.blob_shapes):
            raise RadiomorphError(f"has {len(blobs)} blobs, not {len(step.blob_shapes)}. {_REMEDY}")
        return [blob_array(*pair) for pair in zip(blobs, step.blob_shapes, strict=True)]
