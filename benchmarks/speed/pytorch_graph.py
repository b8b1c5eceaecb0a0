"""The software peer for convolutions: any of Unfading's networks, layer for layer, in PyTorch."""

from collections.abc import Callable

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from unfading.firmware.layers.convolution import Convolution
from unfading.firmware.layers.layer import Layer
from unfading.firmware.layers.pooling import MaxPooling
from unfading.firmware.network import Network

RATE = 0.001


def module_for(layer: Layer) -> nn.Module:
    """Even padding is left to the layer itself, which is quicker."""
    top, left, bottom, right = layer.padding
    even = (top, left) == (bottom, right)
    window = layer.kernel, layer.stride, (top, left) if even else 0
    if isinstance(layer, Convolution):
        groups = layer.filters if layer.depthwise else 1
        module = nn.Conv2d(layer.image[2], layer.filters, *window, groups=groups)
    else:
        module = (nn.MaxPool2d if isinstance(layer, MaxPooling) else nn.AvgPool2d)(*window)
    return module if even else nn.Sequential(nn.ZeroPad2d((left, right, top, bottom)), module)


class Graph(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        self.body = nn.ModuleList(map(module_for, network.body))
        self.head = nn.ModuleList(nn.Linear(each.inputs, each.width) for each in network.head)

    def forward(self, x: Tensor) -> Tensor:
        outputs = [x]
        for layer, module in zip(self.network.body, self.body, strict=True):
            x = module(outputs[layer.source])
            x = x + outputs[layer.added] if layer.added else x
            outputs.append(x.relu_() if layer.rectified else x)
        x = outputs[-1].flatten(1)
        for layer, module in zip(self.network.head, self.head, strict=True):
            x = module(x).relu_() if layer.rectified else module(x)
        return x


def ways(
    network: Network, x: NDArray, y: NDArray, batch: int, *, trains: bool
) -> list[Callable[[], object]]:
    """Each goes through the samples once: with channels first or last, with or without oneDNN."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    images = torch.from_numpy(x).float().reshape(-1, *network.body[0].image).permute(0, 3, 1, 2)

    def way(layout: torch.memory_format, onednn: bool) -> Callable[[], None]:
        graph = Graph(network).to(memory_format=layout)
        weights, inputs = list(graph.parameters()), images.contiguous(memory_format=layout)

        @torch.inference_mode(not trains)
        def run() -> None:
            torch.backends.mkldnn.enabled = onednn
            for part, labels in zip(inputs.split(batch), torch.tensor(y).split(batch), strict=True):
                logits = graph(part)
                if trains:
                    loss = functional.cross_entropy(logits, labels)
                    gradients = torch.autograd.grad(loss, weights)
                    with torch.no_grad():
                        torch._foreach_sub_(weights, gradients, alpha=RATE)

        return run

    layouts = torch.contiguous_format, torch.channels_last
    return [way(layout, onednn) for layout in layouts for onednn in (True, False)]
