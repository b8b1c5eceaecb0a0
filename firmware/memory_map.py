"""Where a network lives in a core's memories."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from unfading.rtl.config import CoreConfig, Unit
from unfading.rtl.errors import UnfadingError
from unfading.rtl.isa import INSTRUCTION_ENTRIES, MAX_LAYERS, Memory, Register
from unfading.rtl.passes import VECTOR_ADDRESS_BITS

from .body import Body
from .layers.dense import Site
from .network import MAX_HIDDEN_LAYERS, Needs, Network
from .passes import Map
from .regions import Region
from .seams import Seams


class MemoryMap:
    """Places a network, or says why it does not fit. Lists have an item for each matrix.

    The low addresses are the fast ones, so what is used most comes first: the body's maps, its
    kernels, the head, and then what the methods keep.
    """

    def __init__(self, network: Network, needs: Needs, config: CoreConfig) -> None:
        self.network, self.needs, self.config = network, needs, config
        kernels = len(network.kernels)

        # Hidden neurons are numbered first, so that they index the biased ReLUs too.
        *hidden, outputs = accumulate((width + 1 for width in network.hidden), initial=0)
        features = outputs + network.outputs
        #: The number of the first neuron of each of ``network.widths``.
        self.neurons = (features, *hidden, outputs)
        #: And of the sample. After a body's outputs comes the gate of the head's first bias.
        self.sample = features + (network.widths[0] + 1 if network.body else 0)
        # The sample has list 0, and the body needs none.
        first_list = min(kernels or bool(network.body), MAX_LAYERS - MAX_HIDDEN_LAYERS - 1)

        weights = self._regions("weights", network.shapes)
        gates = self._regions("gates of filters", [(1, each.filters) for each in network.kernels])
        self.body: Body | None = None
        if network.body:
            lasting = sum(region.words(config) for region in (*weights[:kernels], *gates))
            seams = Seams(config.vector, self.sample, features, first_list)
            self.body = Body(network.graph, seams, config, room=config.fast_words - lasting)

        #: How much of the weight memory is taken.
        self.words = self.body.words if self.body else 0
        #: For each convolution, a gate for each filter, which scales the updates of its weights.
        self.filter_gates = self._place(gates)
        self.weights = self._place(weights)
        pairs = [(2, *shape) for shape in network.shapes]
        #: Sums of squared gradients: the low halves, then the high ones.
        self.integrals = self._place(self._regions("path integrals", pairs * needs.integrals, True))
        #: The stiffnesses, then the anchors.
        self.penalties = self._place(self._regions("penalties", pairs * needs.penalties))
        #: For each layer of the head.
        self.sites = [
            Site(
                index,
                first_list + depth,
                weights=self.weights[index].address,
                integrals=self.integrals[index].address if self.integrals else 0,
                source=self.neurons[depth],
                target=self.neurons[depth + 1],
            )
            for depth, index in enumerate(range(kernels, len(network.layers)))
        ]

        labels = network.outputs
        self.history = Region(
            "softmax history", Memory.HISTORY, 0, (labels if needs.histories else 0, labels)
        )
        self.biased_relu = Region(
            "biased ReLUs", Memory.BIASED_RELU, 0, (labels if needs.biased_relus else 1, outputs)
        )
        #: One region for each of ``network.widths``, with the bias's gate last in all but the
        #: outputs'.
        sizes = [width + 1 for width in network.widths[:-1]] + [labels]
        self.gates = [
            Region(f"gates of layer {layer}", Memory.GATES, first, (size,))
            for layer, (first, size) in enumerate(zip(self.neurons, sizes, strict=True))
        ]
        self.labels = Region("label offsets", Memory.LABELS, 0, (labels,))
        self.registers = Region("registers", Memory.REGISTERS, 0, (len(Register),))
        self._check_fit()

    @property
    def state(self) -> list[Region]:
        """Everything that training changes."""
        return [*self.weights, *self.integrals, self.history, self.biased_relu, self.registers]

    def program(self, instructions: int) -> Region:
        """Where a program of this length goes, if it fits."""
        self._require(instructions, self.config.instructions, "instructions", "Use fewer layers")
        return Region("program", Memory.PROGRAM, 0, (instructions, INSTRUCTION_ENTRIES))

    @property
    def kernel_addresses(self) -> dict[Map, int]:
        """The first vector of each map that the body keeps from step to step."""
        words = {}
        for index, kernel in enumerate(self.body.kernels if self.body else ()):
            words[kernel.weights] = self.weights[index].address
            words[kernel.gates] = self.filter_gates[index].address
            if self.integrals:
                words[kernel.low] = low = self.integrals[index].address
                words[kernel.high] = low + self.weights[index].words(self.config)
        return {each: word * self.config.vectors_a_word for each, word in words.items()}

    def _regions(
        self, name: str, shapes: Sequence[tuple[int, ...]], halves: bool = False
    ) -> list[Region]:
        kernels = len(self.network.kernels)
        return [
            Region(f"{name} of layer {layer}", Memory.WEIGHTS, 0, shape, halves, layer < kernels)
            for layer, shape in enumerate(shapes)
        ]

    def _place(self, regions: list[Region]) -> list[Region]:
        """Kernels by how often a weight is used. Then matrices, the smallest and busiest first."""

        def rank(layer: int) -> tuple[int, int]:
            kernel = self.network.layers[layer]
            uses = kernel.outputs // kernel.shape[1] if regions[layer].planar else 0
            return -uses, regions[layer].size

        placed = list(regions)
        for layer in sorted(range(len(regions)), key=rank):
            placed[layer] = replace(regions[layer], address=self.words)
            self.words += regions[layer].words(self.config)
        return placed

    def _check_fit(self) -> None:
        network, config = self.network, self.config
        narrower, fewer = "Use a smaller network", "Use fewer classes or tasks"
        needs, smaller = self.needs, "Use smaller samples"
        for unit, needed, what in (
            (Unit.CONSOLIDATION, needs.penalties or needs.integrals, "ewc, si or weight decay"),
            (Unit.DISTILLATION, needs.soft_targets, "distill"),
            (Unit.CONVOLUTION, network.body, "convolutions"),
        ):
            if needed and unit not in config.units:
                raise UnfadingError(
                    f"This device was built without the units for {what}. Use an MLP with sgd, sb, "
                    "ah or replay, or a larger device."
                )
        inputs = network.inputs + needs.soft_targets * network.outputs
        self._require(inputs, config.inputs, "inputs", smaller)
        self._require(network.outputs, config.outputs, "outputs", fewer)
        self._require(self.sample, config.neurons, "neurons", narrower)
        self._require(
            self.words * config.lanes,
            config.weight_words * config.lanes,
            "weight slots, with its method's share and the padding to whole lanes",
            narrower,
        )
        vectors = (at + each.vectors(config) for each, at in self.kernel_addresses.items())
        self._require(max(vectors, default=0), 1 << VECTOR_ADDRESS_BITS, "vectors", narrower)
        self._require(self.history.size, config.histories, "entries of softmax history", fewer)
        self._require(self.biased_relu.size, config.biased_relus, "biased ReLUs", narrower)

    def _require(self, needed: int, present: int, what: str, remedy: str) -> None:
        if needed > present:
            raise UnfadingError(
                f"The network {self.network} does not fit: it needs {needed:,} {what}, "
                f"and this device has {present:,}. {remedy}, or a larger device."
            )
