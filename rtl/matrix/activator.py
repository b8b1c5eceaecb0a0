"""The ReLU, with the biased ReLU that remembers it for each label (Park and Suh, Algorithm 1)."""

from amaranth import Cat, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from unfading.rtl import formats as fmt
from unfading.rtl.config import CoreConfig
from unfading.rtl.isa import Activation, Feature, LabelOffsets, Matrix
from unfading.rtl.memories import entry, reader
from unfading.rtl.pipeline import Pipeline, flow, named
from unfading.rtl.scalar import Requantiser

from .column_cursor import ColumnCursor


class Activator(wiring.Component):
    """Takes an instruction's ``sums`` in order after ``start``, and answers each four cycles later.

    A neuron goes to ``fired`` if the next layer needs its row, and an output to ``logits``.
    ``done`` comes a cycle before the last of them.
    """

    def __init__(self, config: CoreConfig) -> None:
        self._config = config
        super().__init__(
            {
                "start": In(1),
                "matrix": In(Matrix),
                "offsets": In(LabelOffsets),
                "sums": In(flow(config.accumulator)),
                "biased_relu": Out(reader(fmt.BIASED_RELU)),
                "remembered": Out(flow(entry(fmt.BIASED_RELU))),
                "fired": Out(flow(Feature)),
                "logits": Out(flow(entry(fmt.WORD))),
                "saturated": Out(1),
                "done": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage = Pipeline(m)
        matrix = self.matrix
        m.submodules.cursor = cursor = ColumnCursor(self._config.lanes)
        m.submodules.requantiser = requantiser = Requantiser(self._config.accumulator)
        m.d.comb += [
            cursor.start.eq(self.start),
            cursor.matrix.eq(matrix),
            cursor.step.eq(self.sums.valid),
            requantiser.sum.eq(self.sums.payload),
            requantiser.shift.eq(stage(matrix.shift)),
        ]
        # What is known of the neuron is read while its sum goes through the requantiser.
        m.d.sync += self.biased_relu.address.eq(
            stage(self.offsets.biased_relu + matrix.target) + cursor.spot.index
        )
        biased_relu = stage(self.biased_relu.data)
        valid = stage.strobe(self.sums.valid, Requantiser.LATENCY)
        spot, value = stage(cursor.spot, Requantiser.LATENCY), requantiser.word

        def kind(*activations: Activation) -> Value:
            return valid & stage(matrix.activation.matches(*activations))

        fires = named(m, value > 0)
        m.d.sync += [
            self.remembered.valid.eq(kind(Activation.REMEMBERED, Activation.EXPECTED)),
            self.remembered.p.address.eq(stage(self.biased_relu.address, 2)),
            self.remembered.p.data.eq(Cat(biased_relu[1:], fires)),
            self.fired.valid.eq(
                kind(Activation.RELU, Activation.REMEMBERED, Activation.EXPECTED) & fires
                | kind(Activation.EXPECTED) & biased_relu[-1]
            ),
            self.fired.p.row.eq(spot.index),
            self.fired.p.value.eq(Mux(fires, value, 0)),
            self.logits.valid.eq(kind(Activation.LOGITS)),
            self.logits.p.address.eq(spot.index),
            self.logits.p.data.eq(value),
            self.saturated.eq(requantiser.saturated & (valid & fires | kind(Activation.LOGITS))),
            self.done.eq(
                stage.strobe(self.sums.valid & cursor.spot.final, Requantiser.LATENCY - 1)
            ),
        ]
        return m
