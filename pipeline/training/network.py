"""The verifier's network and its optimiser, in torch. Only training imports this."""

import logging
import warnings
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..neural.crops import OUTPUTS
from ..neural.settings import Verifier
from .recipe import Teaching

_FLATTEST = 8.0  # added to a crop's deviation, so that noise in the dark is not blown up into a figure


def _convolution(inputs: int, outputs: int, stride: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs))


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.change = _convolution(width, width, 1)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu(maps + self.change(maps))


class Network(nn.Module):
    """Stages that each halve the crop, then two dense layers, which see where in the crop everything is."""

    def __init__(self, verifier: Verifier, teaching: Teaching) -> None:
        super().__init__()
        layers, inputs, rows, columns = [], 3, verifier.crop_height, verifier.crop_width
        for width, extra in zip(teaching.widths, teaching.extra_layers, strict=True):
            layers += [_convolution(inputs, width, 2), nn.ReLU(True), *(_Residual(width) for _ in range(extra))]
            inputs, rows, columns = width, (rows + 1) // 2, (columns + 1) // 2
        self.body = nn.Sequential(*layers)
        self.looks = nn.Sequential(
            nn.Flatten(),
            nn.Linear(inputs * rows * columns, teaching.looks),
            nn.BatchNorm1d(teaching.looks),
            nn.ReLU(True),
        )
        self.answers = nn.Linear(teaching.looks, OUTPUTS)
        self.register_buffer("units", torch.tensor([1, 0.1, 0.1, 0.1]))

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """Each crop is freed of its own mean colour and contrast first."""
        pixels = crops.float()
        pixels = pixels - pixels.mean(dim=(2, 3), keepdim=True)
        luma = pixels[:, :1]
        pixels = pixels * (1 / ((luma * luma).mean(dim=(2, 3), keepdim=True).sqrt() + _FLATTEST))
        looks = self.looks(self.body(pixels.contiguous(memory_format=torch.channels_last) if self.training else pixels))
        return self.answers(looks) * self.get_buffer("units"), looks


class Optimiser:
    """Muon (Jordan and others, 2024) for the inner weights, and AdamW for the rest."""

    def __init__(self, network: Network, teaching: Teaching) -> None:
        matrices = [one for one in network.parameters() if one.ndim > 1][:-1]
        others = [one for one in network.parameters() if not any(one is matrix for matrix in matrices)]
        self._momenta = {matrix: torch.zeros_like(matrix) for matrix in matrices}
        self._adam = torch.optim.AdamW(others, teaching.learning_rate, weight_decay=0, fused=True)
        self._network, self._teaching = network, teaching

    @torch.no_grad()
    def step(self, progress: float) -> None:
        """`progress` runs from 0 to 1."""
        rate = self._teaching.learning_rate * min(progress / 0.01, 1, (1.001 - progress) / 0.7)
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        for matrix, momentum in self._momenta.items():
            assert matrix.grad is not None
            momentum.lerp_(matrix.grad, 0.05)
            direction = _orthogonal(matrix.grad.lerp(momentum, 0.95).reshape(len(matrix), -1))
            matrix.mul_(1 - rate * self._teaching.weight_decay)
            matrix.sub_(direction.reshape(matrix.shape), alpha=rate * 0.2 * max(direction.shape) ** 0.5)
        self._network.zero_grad()


def _orthogonal(matrix: Tensor) -> Tensor:
    """With all singular values near 1, by Newton-Schulz steps with Muon's published coefficients."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix


def exported(network: Network, shape: Sequence[int]) -> bytes:
    """As ONNX, for any number of crops of this shape."""
    example, count = torch.zeros((2, *shape), dtype=torch.uint8), torch.export.Dim("count")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists operators of packages that we do not use
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.to(memory_format=torch.contiguous_format).eval(),  # pyright: ignore[reportCallIssue]
            (example,),
            input_names=["crops"],
            output_names=["answers", "looks"],
            dynamic_shapes=({0: count},),
            opset_version=18,
            verbose=False,
        )
    assert program
    model = program.model_proto
    graph = model.graph
    for item in (graph, *graph.node, *graph.value_info, *graph.input, *graph.output, *graph.initializer):
        del item.metadata_props[:]  # stack traces, with the paths of this computer
    return model.SerializeToString()
