"""Batch normalisation as scaffolding: added for training, then folded into the convolutions."""

import numpy as np

from radiomorph.models.caffemodel import Weights
from radiomorph.models.schema import Message, copy_of

NORM, SCALE = "_norm", "_scale"
AVERAGING = 0.98  # ours: Caffe's 0.999 would average over most of a short run


def normalised(net: Message) -> Message:
    """The net with a BatchNorm and a Scale in place of each convolution's bias."""
    result = copy_of(net)
    del result.layer[:]
    for layer in map(copy_of, net.layer):
        result.layer.append(layer)
        if layer.type == "Convolution":
            result.layer[-1].convolution_param.bias_term = False
            del result.layer[-1].param[1:]
            in_place = {"bottom": layer.top, "top": layer.top}
            norm = result.layer.add(name=layer.name + NORM, type="BatchNorm", **in_place)
            norm.batch_norm_param.moving_average_fraction = AVERAGING
            scale = result.layer.add(name=layer.name + SCALE, type="Scale", **in_place)
            scale.scale_param.bias_term = True
    return result


def folded(net: Message, weights: Weights) -> Weights:
    """Weights of the plain net that computes what a ``normalised`` one does at test time."""
    plain = dict(weights)
    for layer in net.layer:
        if layer.type == "BatchNorm":
            name = layer.name.removesuffix(NORM)
            (means, variances, count), (gain, bias) = plain.pop(layer.name), plain.pop(name + SCALE)
            factor = gain / np.sqrt(variances / count + layer.batch_norm_param.eps)
            plain[name] = [
                plain[name][0] * factor[:, None, None, None],
                bias - factor * means / count,
            ]
    return plain
