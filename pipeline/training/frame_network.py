"""The whole-frame network, in torch. Only training imports this.

The body is MobileNetV4-Conv-S (Qin and others, 2024) down to stride 32. A top-down neck feeds an anchor-free head at
each of three strides: every cell gives the log-odds of a person, and the distances to the four sides of their box.
"""

from pathlib import Path
from typing import Any, cast

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.grad import conv2d_weight

from ...stream.errors import InputError
from ..neural.quantised import QuantisedNetwork
from ..neural.whole_frame import OUTPUTS, STRIDES
from .export import to_onnx
from .quantisation import quantised

EMBEDDING = 64  # channels of the neck, and so of each cell's embedding
_MEAN, _DEVIATION = (124, 116, 104), (58.4, 57.1, 57.4)  # of R, G and B, as the backbone was trained
_PRIOR = -4.6  # log-odds of a person in a cell, before training
_LEAST_SCALE = 1e-4  # of a filter; some are all zeros


def _standardised(rgb: Tensor) -> Tensor:
    mean, deviation = (torch.tensor(one)[:, None, None] for one in (_MEAN, _DEVIATION))
    return (rgb.permute(0, 3, 1, 2).float() - mean) / deviation


def in_8_bits(graph: bytes, crops: Tensor) -> QuantisedNetwork | None:
    return quantised(graph, _standardised(crops), [1 / one for one in _DEVIATION], _MEAN)


class _DepthwiseConvolution(torch.autograd.Function):
    """On a CPU, torch takes many times longer for this gradient than for a convolution, so it is written as one."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor, weight: Tensor, stride: int) -> Tensor:
        ctx.save_for_backward(maps, weight)
        ctx.stride = stride
        return functional.conv2d(maps, weight, None, stride, weight.shape[-1] // 2, 1, len(weight))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor | None, None]:
        maps, weight = ctx.saved_tensors
        gradient = gradients[0].contiguous(memory_format=torch.channels_last)
        padding = weight.shape[-1] // 2
        of_weight = None
        if ctx.needs_input_grad[1]:
            of_weight = conv2d_weight(maps, weight.shape, gradient, ctx.stride, padding, 1, len(weight))
        if ctx.stride > 1:
            spread = torch.zeros_like(maps, dtype=gradient.dtype)
            spread[:, :, :: ctx.stride, :: ctx.stride] = gradient
            gradient = spread
        return functional.conv2d(gradient, weight.flip(2, 3), None, 1, padding, 1, len(weight)), of_weight, None


class _Depthwise(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        if not self.training:
            return super().forward(input)
        return cast(Tensor, _DepthwiseConvolution.apply(input, self.weight.to(input.dtype), self.stride[0]))


def _normalised(inputs: int, outputs: int, side: int = 1, stride: int = 1, groups: int = 1) -> nn.Sequential:
    kind = _Depthwise if groups > 1 else nn.Conv2d
    convolution = kind(inputs, outputs, side, stride, side // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs, momentum=0.03))


def _activated(inputs: int, outputs: int, side: int = 1, stride: int = 1, groups: int = 1) -> nn.Sequential:
    return _normalised(inputs, outputs, side, stride, groups).append(nn.ReLU(inplace=True))


class _Bottleneck(nn.Module):
    """The paper's universal inverted bottleneck, with timm's names. A side of 0 leaves that convolution out."""

    def __init__(self, inputs: int, outputs: int, start: int, middle: int, expansion: int, stride: int = 1) -> None:
        super().__init__()
        wide = inputs * expansion
        self.dw_start = _normalised(inputs, inputs, start, groups=inputs) if start else nn.Identity()
        self.pw_exp = _activated(inputs, wide)
        self.dw_mid = _activated(wide, wide, middle, stride, groups=wide) if middle else nn.Identity()
        self.pw_proj = _normalised(wide, outputs)
        self._is_residual = stride == 1

    def forward(self, maps: Tensor) -> Tensor:
        change = self.pw_proj(self.dw_mid(self.pw_exp(self.dw_start(maps))))
        return maps + change if self._is_residual else change


def _separable() -> nn.Sequential:
    return nn.Sequential(_normalised(EMBEDDING, EMBEDDING, 3, groups=EMBEDDING), _activated(EMBEDDING, EMBEDDING))


def _mixer(expansion: int) -> nn.Sequential:
    return nn.Sequential(*(_Bottleneck(EMBEDDING, EMBEDDING, 3, 3, expansion) for _ in range(2)))


class FrameNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = _activated(3, 32, 3, 2)
        self.blocks = nn.ModuleList(
            [
                nn.Sequential(_activated(32, 32, 3, 2), _activated(32, 32)),
                nn.Sequential(_activated(32, 96, 3, 2), _activated(96, 64)),
                nn.Sequential(
                    _Bottleneck(64, 96, 5, 5, 3, stride=2),
                    *(_Bottleneck(96, 96, 0, 3, 2) for _ in range(4)),
                    _Bottleneck(96, 96, 3, 0, 4),
                ),
                nn.Sequential(
                    _Bottleneck(96, 128, 3, 3, 6, stride=2),
                    _Bottleneck(128, 128, 5, 5, 4),
                    _Bottleneck(128, 128, 0, 5, 4),
                    _Bottleneck(128, 128, 0, 5, 3),
                    *(_Bottleneck(128, 128, 0, 3, 4) for _ in range(2)),
                ),
            ]
        )
        self.laterals = nn.ModuleList(_normalised(channels, EMBEDDING) for channels in (64, 96, 128))
        self.necks = nn.ModuleList([_separable(), _mixer(2), _mixer(4)])
        self.towers = nn.ModuleList(_separable() for _ in STRIDES)
        heads = [nn.Linear(EMBEDDING, OUTPUTS) for _ in STRIDES]
        for head in heads:
            nn.init.normal_(head.weight, std=0.01)
            head.bias = nn.Parameter(torch.tensor([_PRIOR, 0.5, 1, 0.5, 1]))
        self.heads = nn.ModuleList(heads)

    def train_quickly(self) -> "FrameNetwork":
        """With no gradients of the largest maps, or of 5x5 filters, for which torch has no quick kernel."""
        for name, parameter in self.train().named_parameters():
            parameter.requires_grad = not name.startswith(("stem.", "blocks.0.")) and parameter.shape[2:] != (5, 5)
        self.stem.eval()
        self.blocks[0].eval()
        return self

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        """From uint8 n x height x width x 3: each cell's `OUTPUTS`, and its embedding.

        Cells are the second axis of each, by stride and then by row.
        """
        maps = self.stem(_standardised(rgb))
        levels = []
        for block in self.blocks:
            maps = block(maps)
            levels.append(maps)
        outputs = []
        embeddings = []
        coarser = None
        for level in reversed(range(len(STRIDES))):
            maps = self.laterals[level](levels[level + 1])
            if coarser is not None:
                maps = maps + functional.interpolate(coarser, scale_factor=2.0)
            coarser = self.necks[level](maps)
            embedding = self.towers[level](coarser).permute(0, 2, 3, 1).flatten(1, 2)
            with torch.autocast("cpu", enabled=False):
                outputs.insert(0, self.heads[level](embedding.float()))
            embeddings.insert(0, embedding)
        return torch.cat(outputs, dim=1), torch.cat(embeddings, dim=1)

    def load_backbone(self, name: str) -> None:
        """From timm's safetensors file, or from the model of that name on the Hugging Face hub."""
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file

        try:
            weights = load_file(name if Path(name).is_file() else hf_hub_download(name, "model.safetensors"))
        except Exception as error:  # the two libraries' errors have no base class in common
            raise InputError(f"the backbone {name} cannot be loaded ({' '.join(str(error).split())[:200]})") from None
        ours = self.state_dict()
        for key, value in weights.items():
            key = "stem." + key.removeprefix("conv_stem.").replace("weight", "0.weight") if "conv_stem" in key else key
            key = "stem." + key if key.startswith("bn1.") else key
            key = key.replace(".conv.", ".0.").replace(".bn1.", ".1.").replace(".bn.", ".1.")
            if key in ours and ours[key].shape == value.shape:
                ours.pop(key).copy_(value)
        if missing := [key for key in ours if key.startswith(("stem.", "blocks."))]:
            raise InputError(f"the backbone {name} is not MobileNetV4-Conv-S: it has no {missing[0]}")

    def exported(self) -> bytes:
        """As ONNX, for one picture of any size."""
        height, width = (STRIDES[-1] * torch.export.Dim(name, min=1, max=1024) for name in ("rows", "columns"))
        example = torch.zeros((1, 96, 128, 3), dtype=torch.uint8)
        model = to_onnx(self, example, {1: height, 2: width}, ["rgb", "outputs", "embeddings"])
        for tensor in model.graph.initializer:
            if len(tensor.dims) == 4:  # no less accurate at half precision, and the file packs to half the size
                rounded = numpy_helper.to_array(tensor).astype(np.float16).astype(np.float32)
                tensor.CopyFrom(numpy_helper.from_array(rounded, tensor.name))
        return model.SerializeToString()

    @torch.no_grad()
    def centre_norms(self, rgb: Tensor) -> None:
        """Gives each batch norm the statistics of these crops, with no change in what the network computes."""

        def centre(norm: Any, inputs: tuple[Tensor, ...], _: Tensor) -> None:
            variance, mean = torch.var_mean(inputs[0], (0, 2, 3))
            gain = norm.weight / (norm.running_var + norm.eps).sqrt()
            norm.bias += gain * (mean - norm.running_mean)
            norm.weight.copy_(gain * (variance + norm.eps).sqrt())
            norm.running_mean, norm.running_var = mean, variance

        hooks = [one.register_forward_hook(centre) for one in self.modules() if isinstance(one, nn.BatchNorm2d)]
        self.eval()(rgb)
        for hook in hooks:
            hook.remove()

    @torch.no_grad()
    def load_exported(self, graph: bytes) -> None:
        """Exporting folded each batch norm into its convolution. This parts them again, for steps of an even size."""
        exported = onnx.load_from_string(graph).graph
        weights = {one.name: torch.tensor(numpy_helper.to_array(one)) for one in exported.initializer}
        for node in (node for node in exported.node if node.op_type == "Conv"):
            convolution, norm, *_ = cast(Any, self.get_submodule(node.input[1].removesuffix(".0.weight")))
            folded = weights[node.input[1]]
            scales = folded.flatten(1).norm(dim=1).clamp(min=_LEAST_SCALE)
            convolution.weight.copy_(folded / scales[:, None, None, None])
            norm.reset_parameters()
            norm.running_var.copy_(scales**-2 - norm.eps)
            norm.bias.copy_(weights[node.input[2]])
        products = [node for node in exported.node if node.op_type == "MatMul"]  # from the coarsest head
        for level, node in zip(reversed(range(len(STRIDES))), products, strict=True):
            self.get_parameter(f"heads.{level}.weight").copy_(weights[node.input[1]].T)
            self.get_parameter(f"heads.{level}.bias").copy_(weights[f"heads.{level}.bias"])
