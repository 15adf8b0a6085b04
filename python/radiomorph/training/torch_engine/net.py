"""A training prototxt as a PyTorch module, with Caffe's arithmetic."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from radiomorph.core.errors import RadiomorphError
from radiomorph.models.caffemodel import Weights, blob_array
from radiomorph.models.graph import Step, declared_inputs, learned_settings, steps
from radiomorph.models.schema import Message, message


class _AcrossChannelNorm(torch.autograd.Function):
    """y = x · s^−β with s = k + α/n · Σx², on a last axis of channels.

    The sum over neighbouring channels is a product with a band matrix, and the gradient is
    written out. Together they are several times faster than PyTorch's own LRN.
    """

    @staticmethod
    def forward(context: Any, x: Tensor, band: Tensor, k: float, beta: float) -> Tensor:
        root = (x * x @ band).add_(k).rsqrt_()
        factor = root.rsqrt().mul_(root).mul_(root) if beta == 0.75 else root.pow(2 * beta)
        y = x * factor
        context.save_for_backward(x, y, root, factor, band)
        context.beta = beta
        return y

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        [gradient], (x, y, root, factor, band) = gradients, context.saved_tensors
        spread = (gradient * y).mul_(root).mul_(root) @ band
        return (gradient * factor).addcmul_(x, spread, value=-2 * context.beta), None, None, None


class CaffeNet(nn.Module):
    """The layers between the data and the loss. From each input blob, it gives logits."""

    def __init__(self, deploy: Message, seed: int, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.steps = [step for step in steps(deploy) if step.layer.type != "Softmax"]
        self.input_shapes = declared_inputs(deploy)
        self.dtype = dtype  # of the activations; weights and their updates stay in float32
        self.blobs: dict[str, list[nn.Parameter]] = {}
        self.multipliers: dict[nn.Parameter, Message] = {}
        random = torch.Generator().manual_seed(seed)
        for step in self.steps:
            for number, values in enumerate(_filled(step, random)):
                statistic = step.layer.type == "BatchNorm"
                blob = nn.Parameter(_channels_last(values), requires_grad=not statistic)
                self.register_parameter(f"blob{len(self._parameters)}", blob)
                self.blobs.setdefault(step.layer.name, []).append(blob)
                if not statistic:
                    given = step.layer.param[number : number + 1]
                    self.multipliers[blob] = given[0] if given else message("Multipliers")
                    blob.requires_grad = self.multipliers[blob].lr_mult != 0

    def forward(
        self,
        inputs: Sequence[Tensor],
        random: torch.Generator | None = None,
        rows: Tensor | None = None,
        batch: int = 0,
    ) -> Tensor:
        """Dropout is drawn for a whole ``batch``, of which these are the given ``rows``."""
        values = {
            name: _channels_last(given.to(self.dtype).view(-1, *shape))
            for given, (name, shape) in zip(inputs, self.input_shapes.items(), strict=True)
        }
        for step, following in zip(self.steps, [*self.steps[1:], self.steps[-1]], strict=True):
            layer, blobs = step.layer, self.blobs.get(step.layer.name, [])
            x, *others = (values[name] for name in layer.bottom)
            match layer.type:
                case "Convolution":
                    conv = layer.convolution_param
                    weight, bias = self._cast(blobs)
                    x = functional.conv2d(x, weight, bias, conv.stride, conv.pad, 1, conv.group)
                case "InnerProduct":
                    x = functional.linear(x.flatten(1), *self._cast(blobs))
                case "ReLU":
                    x = functional.relu(x, inplace=layer.top == layer.bottom)
                case "Eltwise":
                    x = sum(others, x)
                case "Concat":
                    x = _channels_last(torch.cat([x, *others], 1))
                case "Power":
                    x = x * layer.power_param.scale + layer.power_param.shift
                case "Log":
                    x = (x * layer.log_param.scale + layer.log_param.shift).log()
                case "Pooling" if layer.pooling_param.global_pooling:
                    x = x.mean((2, 3), keepdim=True)
                case "Pooling":
                    pool = layer.pooling_param
                    x = functional.max_pool2d(x, pool.kernel_size, pool.stride, ceil_mode=True)
                case "LRN":
                    x = _local_response_norm(x, layer.lrn_param)
                case "BatchNorm":  # together with the Scale that follows it
                    scale = self.blobs[following.layer.name]
                    x = self._batch_norm(x, layer.batch_norm_param, blobs, scale)
                case "Dropout" if self.training and rows is not None:
                    ratio = layer.dropout_param.dropout_ratio
                    draws = torch.rand(batch, *x.shape[1:], generator=random, device=x.device)
                    x = x * (draws[rows] >= ratio) * (1 / (1 - ratio))
            values[layer.top[0]] = x
        return x.float()

    def weights(self) -> Weights:
        return {
            name: [blob.detach().cpu().numpy() for blob in blobs]
            for name, blobs in self.blobs.items()
        }

    @torch.no_grad()
    def load(self, weights: Weights) -> None:
        for name, blobs in self.blobs.items():
            for blob, values in zip(blobs, weights[name], strict=True):
                blob.copy_(torch.tensor(values))

    def _cast(self, blobs: list[nn.Parameter]) -> tuple[Tensor, Tensor | None]:
        return blobs[0].to(self.dtype), blobs[1].to(self.dtype) if blobs[1:] else None

    def _batch_norm(
        self, x: Tensor, settings: Message, sums: list[nn.Parameter], scale: list[nn.Parameter]
    ) -> Tensor:
        """Caffe keeps decaying sums of the mean, of the variance, and of one."""
        mean, variance = (total / sums[2].clamp(min=1) for total in sums[:2])
        gain, bias = scale
        y = functional.batch_norm(x, mean, variance, gain, bias, self.training, 1.0, settings.eps)
        if self.training:  # a momentum of 1 has left this batch's statistics in their place
            for total, latest in zip(sums, (mean, variance, mean.new_ones(1)), strict=True):
                total.mul_(settings.moving_average_fraction).add_(latest)
        return y


def loss_matrix(layer: Message, outputs: int) -> Tensor:
    """By label and output: H of Caffe's InfoGain loss, our likelihoods, or else the identity."""
    if not layer.infogain_loss_param.source:
        return torch.eye(outputs)
    blob = message("Blob").FromString(Path(layer.infogain_loss_param.source).read_bytes())
    return torch.tensor(blob_array(blob, (1, 1, blob.shape.dim[2], outputs))[0, 0])


def _local_response_norm(x: Tensor, settings: Message) -> Tensor:
    channels = torch.arange(x.shape[1], device=x.device)
    band = ((channels[:, None] - channels).abs() <= settings.local_size // 2).to(x.dtype)
    band *= settings.alpha / settings.local_size
    by_pixel = x.permute(0, 2, 3, 1).contiguous()
    return _AcrossChannelNorm.apply(by_pixel, band, settings.k, settings.beta).permute(0, 3, 1, 2)


def _channels_last(values: Tensor) -> Tensor:
    if values.dim() != 4:
        return values
    return torch.empty_like(values, memory_format=torch.channels_last).copy_(values)


def _filled(step: Step, random: torch.Generator) -> list[Tensor]:
    if step.layer.type in ("BatchNorm", "Scale"):
        first = 1.0 if step.layer.type == "Scale" else 0.0
        return [torch.full(shape, 0.0 if n else first) for n, shape in enumerate(step.blob_shapes)]
    settings = learned_settings(step.layer)
    blobs = []
    for shape, filler in zip(
        step.blob_shapes, (settings.weight_filler, settings.bias_filler), strict=False
    ):
        if filler.type == "gaussian":
            blobs.append(filler.std * torch.randn(shape, generator=random))
        elif filler.type == "msra":
            blobs.append(math.sqrt(2 / math.prod(shape[1:])) * torch.randn(shape, generator=random))
        elif filler.type == "constant":
            blobs.append(torch.full(shape, filler.value))
        else:
            raise RadiomorphError(
                f"the filler {filler.type!r} is unknown. Use gaussian, msra or constant."
            )
    return blobs
