"""The layers of a deploy prototxt, with the shapes that Caffe would give them."""

import math
from dataclasses import dataclass
from pathlib import Path

from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.models.schema import Message, parse_text

Shape = tuple[int, ...]

_SAME_SHAPE = ("ReLU", "LRN", "Dropout", "Softmax", "Power", "Log", "Eltwise")
_JOINS = ("Eltwise", "Concat")  # a sum, and channels side by side
_AVERAGE = 1  # Caffe's PoolMethod


@dataclass(frozen=True)
class Step:
    """One layer. Shapes leave out the batch."""

    layer: Message
    input_shape: Shape
    output_shape: Shape
    blob_shapes: tuple[Shape, ...]


def read_net(path: Path) -> Message:
    """Parse a deploy prototxt, and check that the engines know its layers."""
    with blaming(path):
        net = parse_text("Net", path.read_bytes())
        if [step.layer.type for step in steps(net)][-1:] != ["Softmax"]:
            raise RadiomorphError("does not end in a Softmax layer. Give the deploy prototxt.")
        return net


def declared_inputs(net: Message) -> dict[str, Shape]:
    """The input blobs' shapes by their names, in any of Caffe's three spellings."""
    shapes = [tuple(shape.dim) for shape in net.input_shape] or [tuple(net.input_dim)]
    found = dict(zip(net.input, shapes, strict=False))
    for layer in net.layer:
        if layer.type == "Input":
            shapes = [tuple(shape.dim) for shape in layer.input_param.shape]
            found |= zip(layer.top, shapes, strict=False)
    if {len(shape) for shape in found.values()} != {4}:
        raise RadiomorphError("does not declare inputs of four axes. Give the deploy prototxt.")
    return {name: shape[1:] for name, shape in found.items()}


def learned_settings(layer: Message) -> Message:
    """The settings of a layer that has weights."""
    return layer.convolution_param if layer.type == "Convolution" else layer.inner_product_param


def steps(net: Message) -> list[Step]:
    """The layers in the order of the file, which is the order that Caffe runs them in."""
    shapes = declared_inputs(net)
    found = []
    for layer in net.layer:
        if layer.type == "Input":
            continue
        with blaming(f"layer {layer.name}"):
            if len(layer.top) != 1 or not layer.bottom or set(layer.bottom) - set(shapes):
                raise RadiomorphError("needs one top, and bottoms made before it. Correct it.")
            found.append(_step(layer, _joined(layer, [shapes[name] for name in layer.bottom])))
        shapes[layer.top[0]] = found[-1].output_shape
    return found


def _joined(layer: Message, shapes: list[Shape]) -> Shape:
    differing = {shape[layer.type == "Concat" :] for shape in shapes}
    if len(differing) > 1 or (len(shapes) > 1) != (layer.type in _JOINS):
        raise RadiomorphError("has bottoms that do not suit it. Correct them.")
    if layer.type == "Concat":
        return (sum(shape[0] for shape in shapes), *shapes[0][1:])
    return shapes[0]


def _step(layer: Message, shape: Shape) -> Step:
    if layer.type in (*_SAME_SHAPE, "Concat"):
        return Step(layer, shape, shape, ())
    if layer.type == "BatchNorm":
        return Step(layer, shape, shape, (shape[:1], shape[:1], (1,)))
    if layer.type == "Scale":
        return Step(layer, shape, shape, (shape[:1],) * (1 + layer.scale_param.bias_term))
    if layer.type == "Pooling":
        pool = layer.pooling_param
        if pool.global_pooling != (pool.pool == _AVERAGE):
            raise RadiomorphError("is neither a local maximum nor a global average. Make it one.")
        sides = [1, 1] if pool.global_pooling else _sides(shape, pool, 0, True)
        return Step(layer, shape, (shape[0], *sides), ())
    settings = learned_settings(layer)
    outputs = settings.num_output
    bias = ((outputs,),) if settings.bias_term else ()
    if layer.type == "InnerProduct":
        return Step(layer, shape, (outputs,), ((outputs, math.prod(shape)), *bias))
    if layer.type == "Convolution":
        if not settings.group or shape[0] % settings.group or outputs % settings.group:
            raise RadiomorphError("has a group that does not divide its channels. Correct it.")
        kernel = (outputs, shape[0] // settings.group, *[settings.kernel_size] * 2)
        sides = _sides(shape, settings, settings.pad, False)
        return Step(layer, shape, (outputs, *sides), (kernel, *bias))
    raise RadiomorphError(f"has the type {layer.type!r}, which radiomorph cannot run. Remove it.")


def _sides(shape: Shape, window: Message, pad: int, round_up: bool) -> list[int]:
    """Caffe rounds a convolution's output size down, and a pooling's up."""
    spans = [side + 2 * pad - window.kernel_size for side in shape[1:]]
    if len(spans) != 2 or min(spans) < 0 or not window.stride or not window.kernel_size:
        raise RadiomorphError("has a kernel or stride that does not fit its input. Correct it.")
    rounding = math.ceil if round_up else math.floor
    return [rounding(span / window.stride) + 1 for span in spans]
