"""The default engine: Caffe's layers as an OpenVINO graph, in float32."""

import sys
from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from radiomorph.core.errors import RadiomorphError
from radiomorph.models.engines import Forward
from radiomorph.models.graph import Step, declared_inputs, steps
from radiomorph.models.model import Net

# OpenVINO's model converter reports usage over the network when it is imported. OpenVINO
# treats it as optional, so it is hidden for the length of the import.
_CONVERTER = "openvino.tools.ovc"
sys.modules.setdefault(_CONVERTER, None)  # type: ignore[arg-type]
import openvino as ov  # noqa: E402
import openvino.opset13 as ops  # noqa: E402

if sys.modules[_CONVERTER] is None:
    del sys.modules[_CONVERTER]


def compile_nets(nets: Sequence[Net], threads: int = 0) -> Forward:
    """One graph for all the nets, which share their inputs. With no ``threads``, all cores."""
    # Callers that limit their threads run side by side, and so cannot share a compiled graph.
    compiled = _compiled(tuple(nets), threads) if threads else _remembered(tuple(nets), 0)
    request = compiled.create_infer_request()
    shapes = declared_inputs(nets[0].definition).values()

    def forward(*inputs: np.ndarray) -> list[np.ndarray]:
        blobs = [
            values.reshape(-1, *shape).astype(np.float32)
            for values, shape in zip(inputs, shapes, strict=True)
        ]
        return list(request.infer(blobs).to_tuple())

    return forward


def _compiled(nets: tuple[Net, ...], threads: int) -> Any:
    shapes = declared_inputs(nets[0].definition).values()
    inputs = [ops.parameter([-1, *shape], np.float32) for shape in shapes]
    outputs = []
    for net in nets:
        nodes = dict(zip(declared_inputs(net.definition), inputs, strict=True))
        for step in steps(net.definition):
            bottoms = [nodes[name] for name in step.layer.bottom]
            node = _layer(step, bottoms, net.weights.get(step.layer.name, []))
            nodes[step.layer.top[0]] = node
        outputs.append(node)
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",  # left alone, it is bfloat16 where the processor has it
        "ENABLE_CPU_PINNING": False,
        "INFERENCE_NUM_THREADS": threads,
    }
    return ov.Core().compile_model(ov.Model(outputs, inputs), "CPU", settings)


_remembered = lru_cache(maxsize=5)(_compiled)  # the two graphs of a cascade, and a vote's three


def _layer(step: Step, bottoms: list[Any], blobs: list[np.ndarray]) -> Any:
    layer, node = step.layer, bottoms[0]
    match layer.type:
        case "Convolution":
            conv = layer.convolution_param
            geometry = ([conv.stride] * 2, [conv.pad] * 2, [conv.pad] * 2, [1, 1])
            kernels = blobs[0].reshape(conv.group, -1, *blobs[0].shape[1:])
            if conv.group == 1:
                node = ops.convolution(node, kernels[0], *geometry)
            else:
                node = ops.group_convolution(node, ops.constant(kernels), *geometry)
            return ops.add(node, blobs[1].reshape(1, -1, 1, 1)) if conv.bias_term else node
        case "InnerProduct":
            flat = ops.reshape(node, np.array([0, blobs[0].shape[1]]), special_zero=True)
            node = ops.matmul(flat, blobs[0], transpose_a=False, transpose_b=True)
            return ops.add(node, blobs[1][None]) if layer.inner_product_param.bias_term else node
        case "Eltwise":
            return reduce(ops.add, bottoms)
        case "Concat":
            return ops.concat(bottoms, 1)
        case "Power" | "Log":
            line = layer.log_param if layer.type == "Log" else layer.power_param
            node = ops.add(ops.multiply(node, np.float32(line.scale)), np.float32(line.shift))
            return ops.log(node) if layer.type == "Log" else node
        case "Pooling" if layer.pooling_param.global_pooling:
            return ops.reduce_mean(node, np.array([2, 3]), keep_dims=True)
        case "Pooling":
            pool = layer.pooling_param
            stride, kernel = [pool.stride] * 2, [pool.kernel_size] * 2
            return ops.max_pool(node, stride, [1, 1], [0, 0], [0, 0], kernel, "ceil").output(0)
        case "LRN":
            lrn = layer.lrn_param
            return ops.lrn(node, np.array([1]), lrn.alpha, lrn.beta, lrn.k, lrn.local_size)
        case "ReLU":
            return ops.relu(node)
        case "Softmax":
            return ops.softmax(node, 1)
        case "Dropout":  # which Caffe scales at training time
            return node
    raise RadiomorphError(f"layer {layer.name} is a {layer.type}. Use --engine caffe for this net.")
