"""Fully connected layers as products of two thin matrices, and back.

A factored layer ``fc6`` is two ordinary layers: ``fc6_factor``, with few outputs and no bias,
and then ``fc6``. So a factored net is still a plain Caffe net.
"""

from radiomorph.models.caffemodel import Weights
from radiomorph.models.schema import Message, copy_of

SUFFIX = "_factor"


def factored(net: Message, rank: int) -> Message:
    """The net with each fully connected layer that is wider than ``rank`` factored."""
    result = copy_of(net)
    del result.layer[:]
    for layer in map(copy_of, net.layer):
        if layer.type == "InnerProduct" and layer.inner_product_param.num_output > rank:
            factor = copy_of(layer)
            factor.name = factor.top[0] = layer.bottom[0] = layer.name + SUFFIX
            factor.inner_product_param.num_output = rank
            factor.inner_product_param.bias_term = False
            factor.inner_product_param.ClearField("bias_filler")
            del factor.param[1:]
            result.layer.append(factor)
        result.layer.append(layer)
    return result


def expanded(net: Message, weights: Weights) -> tuple[Message, Weights]:
    """The same function, with each pair of factors multiplied out."""
    result, full = copy_of(net), dict(weights)
    del result.layer[:]
    factors = {layer.name: layer for layer in net.layer if layer.name.endswith(SUFFIX)}
    for layer in map(copy_of, net.layer):
        if layer.name in factors:
            continue
        if factor := factors.get(layer.name + SUFFIX):
            layer.bottom[0] = factor.bottom[0]
            [first], [second, *bias] = full.pop(factor.name), full[layer.name]
            full[layer.name] = [second @ first, *bias]
        result.layer.append(layer)
    return result, full
