"""The lists of rows that have work to do: a sample's inputs, and each layer's firing neurons."""

from amaranth import Array, Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from unfading.rtl.config import CoreConfig
from unfading.rtl.formats import WORD
from unfading.rtl.isa import MAX_LAYERS, Feature, Job, Matrix
from unfading.rtl.memories import Table, reader
from unfading.rtl.pipeline import Pipeline, flow


class RowLists(wiring.Component):
    """Holds a list for each layer. Layer 0's is double-buffered: the next sample loads meanwhile.

    - ``features``, then one of ``jobs``: a sample. Features wait while a job is on offer.
    - ``job``: the sample being worked on. Accepting it frees its buffer.
    - ``read``, ``length``: the list of ``matrix.layer``. The length follows a cycle behind,
      and leaves out the soft targets at the end of layer 0's.
    - ``restart``, ``fired``: empty the list after the layer ``below``, and add to it. Its first
      neuron is ``target``.
    """

    features: In(stream.Signature(Feature))
    jobs: In(stream.Signature(Job))
    job: Out(stream.Signature(Job))

    matrix: In(Matrix)
    read: In(reader(Feature))
    length: Out(16)
    below: In(3)
    target: In(16)
    restart: In(1)
    fired: In(flow(Feature))

    def __init__(self, config: CoreConfig) -> None:
        self._config = config
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage = Pipeline(m)
        config, matrix = self._config, self.matrix
        bank_bits = ceil_log2(config.inputs)
        m.submodules.inputs = inputs = Table(_feature(config.inputs), 2 << bank_bits)
        m.submodules.hidden = hidden = Table(_feature(config.neurons), config.neurons)
        longest = max(config.inputs, config.neurons)
        lengths = Array(Signal(range(longest + 1), name=f"length{n}") for n in range(MAX_LAYERS))

        loading, loaded = Signal(), Signal(range(config.inputs + 1))
        m.d.comb += [
            self.jobs.ready.eq(~self.job.valid),
            self.features.ready.eq(~self.jobs.valid),
            inputs.writes.valid.eq(self.features.valid & self.features.ready),
            inputs.writes.p.address.eq(Cat(loaded[:bank_bits], loading)),
            inputs.writes.p.data.row.eq(self.features.p.row),
            inputs.writes.p.data.value.eq(self.features.p.value),
        ]
        with m.If(inputs.writes.valid):
            m.d.sync += loaded.eq(loaded + 1)
        with m.If(self.jobs.valid & self.jobs.ready):
            m.d.sync += [
                self.job.payload.eq(self.jobs.payload),
                self.job.valid.eq(1),
                lengths[0].eq(loaded - self.jobs.p.taught),
                loaded.eq(0),
                loading.eq(~loading),
            ]
        with m.Elif(self.job.ready):
            m.d.sync += self.job.valid.eq(0)

        # A hidden layer's list lies at the numbers of its neurons.
        appended = Signal(range(config.neurons + 1))
        m.d.comb += [
            hidden.writes.valid.eq(self.fired.valid),
            hidden.writes.p.address.eq(self.target + appended),
            hidden.writes.p.data.row.eq(self.fired.p.row),
            hidden.writes.p.data.value.eq(self.fired.p.value),
        ]
        with m.If(self.restart | self.fired.valid):
            grown = Mux(self.restart, 0, appended + 1)
            m.d.sync += appended.eq(grown)
            for layer in range(1, MAX_LAYERS):
                with m.If(self.below == layer - 1):
                    m.d.sync += lengths[layer].eq(grown)

        from_inputs, from_hidden = inputs.reads[0], hidden.reads[0]
        m.d.comb += [
            from_inputs.address.eq(Cat(self.read.address[:bank_bits], ~loading)),
            from_inputs.enable.eq(self.read.enable),
            from_hidden.address.eq(matrix.source + self.read.address),
            from_hidden.enable.eq(self.read.enable),
        ]
        of_inputs = stage(matrix.layer == 0)
        for name in "row", "value":
            chosen = Mux(of_inputs, from_inputs.data[name], from_hidden.data[name])
            m.d.comb += self.read.data[name].eq(chosen)
        m.d.sync += self.length.eq(lengths[matrix.layer])
        return m


def _feature(rows: int) -> data.StructLayout:
    """A ``Feature`` in no more bits than it needs."""
    return data.StructLayout({"row": range(rows), "value": WORD})
