"""Compiles a placed network and a rule to the sequencer's program.

The layers give their own instructions. This file puts them in order, around the output unit's.
"""

from collections.abc import Sequence, Sized
from dataclasses import dataclass
from itertools import accumulate, chain

import numpy as np
from amaranth.lib import data

from unfading.rtl import formats, isa
from unfading.rtl.errors import UnfadingError
from unfading.rtl.isa import Activation, Mask, Op, Speculation, Verdict, Walk

from .body import Plan
from .body_code import BodyCode, Owned, pulls
from .instructions import ALWAYS, UPDATING, Code, When, instruction
from .layers.dense import Dense, Site
from .memory_map import MemoryMap
from .network import Rule
from .output_code import check
from .packing import pack


@dataclass(frozen=True)
class Firmware:
    """All that a device needs, besides the contents of its memories, to follow a rule."""

    instructions: list[data.Const]
    #: Where jobs enter.
    predict: int
    train: int
    #: The contents of the label table.
    labels: list[int]
    #: Where a job enters that trains on the outputs of ``network.graph.cut``, if there is one.
    resume: int | None = None
    #: For each instruction, the layer that it works for, numbered through the body and then the
    #: head; or None.
    owners: tuple[int | None, ...] = ()

    @property
    def entries(self) -> list[list[int]]:
        """The program as the host writes it."""
        return entries_of(self.instructions)


def entries_of(instructions: list[data.Const]) -> list[list[int]]:
    """Each instruction cut into entries of the program memory, lowest bits first."""
    mask = (1 << isa.ENTRY_BITS) - 1
    shifts = [isa.ENTRY_BITS * entry for entry in range(isa.INSTRUCTION_ENTRIES)]
    return [[each.as_bits() >> shift & mask for shift in shifts] for each in instructions]


def compile_firmware(memory_map: MemoryMap, rule: Rule) -> Firmware:
    """Refuses a rule that needs memory which was not placed, or has a value out of range."""
    compiler = _Compiler(memory_map, rule)
    body = memory_map.body
    jobs = [list(compiler.predict()), list(compiler.train(body.train if body else None))]
    jobs += [list(compiler.train(body.resume))] if body and body.resume else []
    entries = list(accumulate(map(len, jobs[:-1]), initial=0))
    if body:  # Its program is longer than a job's entry can reach.
        jobs, entries = [[(None, jump) for jump in jumps_to(jobs)], *jobs], list(range(len(jobs)))
    owners, instructions = zip(*chain(*jobs), strict=True)
    needs, labels = memory_map.needs, np.arange(memory_map.network.outputs)
    offsets = pack(
        isa.LabelOffsets,
        history=labels * memory_map.history.shape[1] * needs.histories,
        biased_relu=labels * memory_map.biased_relu.shape[1] * needs.biased_relus,
    )
    predict, train, *resume = entries
    return Firmware(
        list(instructions), predict, train, offsets.tolist(), next(iter(resume), None), owners
    )


def jumps_to(jobs: Sequence[Sized]) -> list[data.Const]:
    """The start of a program in which these follow. Job ``n`` then enters at ``n``."""
    starts = accumulate(map(len, jobs[:-1]), initial=len(jobs))
    return [instruction(Op.JUMP, destination=start) for start in starts]


class _Compiler:
    """``head`` pairs the dense layers with their sites."""

    def __init__(self, memory_map: MemoryMap, rule: Rule) -> None:
        self.map, self.rule, self.network = memory_map, rule, memory_map.network
        self.head = list(zip(self.network.head, memory_map.sites, strict=True))
        self.overlaps = Op.BOTH in memory_map.config.ops

        if len(rule.rates) < (layers := len(self.network.layers)):
            raise UnfadingError(f"The rule has {len(rule.rates)} rates for {layers} layers.")
        needs = memory_map.needs
        for wanted, placed, what in (
            (rule.speculation, needs.histories and needs.biased_relus, "histories, biased_relus"),
            (rule.period, needs.penalties, "penalties"),
            (rule.integral_rate, needs.integrals, "integrals"),
            (rule.soft_weight, needs.soft_targets, "soft_targets"),
        ):
            if wanted and not placed:
                raise UnfadingError(f"The rule uses {what}: set that in the method's `needs`.")

    def predict(self) -> Owned:
        yield from self._through_body(self.map.body.predict if self.map.body else None)
        for dense, site in self.head:
            yield from self._of(site, dense.forward(site))
        yield None, instruction(Op.STOP, stop={"trained": False})

    def train(self, plan: Plan | None) -> Owned:
        rule, miss = self.rule, [Verdict.MISS]
        yield from self._through_body(plan)
        yield from self._through_head()
        yield from ((None, each) for each in check(rule))

        if rule.speculation and not self.overlaps:
            yield from self._deferred_speculation()
        yield None, self._direction(miss)
        for dense, site in reversed(self.head[1:]):
            if self._propagates(site):
                yield from self._of(site, dense.backward(site, miss))
        if plan and plan.schedule.backward:
            yield from self._back_through_body(plan)
        for dense, site in self.head:
            rates = rule.rates[site.index], rule.integral_rate
            for when, mask in self._masks(dense, site) if site.index >= self.network.frozen else ():
                yield from self._of(site, dense.update(site, when, *rates, mask=mask, gated=True))

        if rule.period:
            yield from self._pulls()
        yield None, instruction(Op.STOP, stop={"trained": True, "period": rule.period or 1})

    def _through_body(self, plan: Plan | None) -> Owned:
        if plan:
            yield from BodyCode(self.map, plan.schedule, plan.arena.addresses).forward()

    def _back_through_body(self, plan: Plan) -> Owned:
        (dense, site), graph = self.head[0], self.network.graph
        # The inputs that are not listed keep old deltas, so the body must mask just those.
        rounded = graph.points(graph.last)[0] > formats.ACTIVATION_POINT
        walk = Walk.LISTED if graph.never_negative[graph.last] and not rounded else Walk.EVERY
        for when, mask in self._masks(dense, site):
            yield from self._of(site, dense.backward(site, when, mask=mask, walk=walk))
        yield from BodyCode(self.map, plan.schedule, plan.arena.addresses).backward(self.rule)

    def _pulls(self) -> Owned:
        memory, frozen = self.map, self.network.frozen
        yield from pulls(memory)
        for dense, site in self.head:
            pairs = memory.penalties[site.index].address
            pull = dense.sweep(Op.PULL, site, periodic=True, walk=Walk.EVERY, pairs=pairs)
            yield from self._of(site, iter([pull] * (site.index >= frozen)))

    def _through_head(self) -> Owned:
        """With speculation the two directions cross at the second dense layer, so the speculated
        steps above it come first."""
        if self.rule.speculation:
            yield None, self._direction(ALWAYS, speculative=True)
        if crossing := self.rule.speculation and self.overlaps:
            for dense, site in reversed(self.head[2:]):
                if self._propagates(site):
                    yield from self._of(site, dense.backward(site, ALWAYS, walk=Walk.EVERY))
        literal = self.rule.speculation == Speculation.LITERAL
        for depth, (dense, site) in enumerate(self.head):
            relu = Activation.EXPECTED if literal and depth == 0 else Activation.REMEMBERED
            op = Op.BOTH if crossing and depth == 1 and self._propagates(site) else Op.FORWARD
            yield from self._of(site, dense.forward(site, relu, op))

    def _deferred_speculation(self) -> Owned:
        """One array has nothing to hide the speculated steps behind, so they wait for a hit."""
        for depth, (dense, site) in reversed(list(enumerate(self.head))[1:]):
            mask = Mask.PREVIOUS if dense.rectified else Mask.ACTIVE
            walk = Walk.LISTED if depth == 1 else Walk.EVERY
            if self._propagates(site):
                yield from self._of(site, dense.backward(site, [Verdict.HIT], mask=mask, walk=walk))

    def _propagates(self, site: Site) -> bool:
        """Whether any layer below this one learns."""
        return site.index > self.network.frozen

    def _of(self, site: Site, code: Code) -> Owned:
        owner = len(self.network.body) + site.index - len(self.network.kernels)
        return ((owner, each) for each in code)

    def _masks(self, dense: Dense, site: Site) -> list[tuple[When, Mask]]:
        """The mask on a dense layer's deltas after the check, for each verdict that updates."""
        speculation, first = self.rule.speculation, site is self.head[0][1]
        if dense.rectified and speculation and not (first and speculation == Speculation.SCALED):
            return [([Verdict.MISS], Mask.LATEST), ([Verdict.HIT], Mask.PREVIOUS)]
        return [(UPDATING, dense.mask)]

    def _direction(self, when: When, *, speculative: bool = False) -> data.Const:
        matrix = {"target": self.map.sites[-1].target, "speculative": speculative}
        return instruction(Op.DIRECTION, when, matrix=matrix)
