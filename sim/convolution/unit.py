"""Runs the passes of a program."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unfading.rtl.isa import Op
from unfading.rtl.passes import Finish, Product

from ..state import Record, State
from . import channelwise, products
from .finishing import finish
from .simd import routine
from .workspace import Workspace, workspace_for


class Passes(NamedTuple):
    """Each instruction of a program, read as a ``Geometry`` and as a ``Pass``."""

    geometries: Record
    operands: Record
    #: Whether its sums are those of the pass before it.
    repeats: NDArray[np.bool_]
    workspace: Workspace


def prepare(program: Record, geometries: Record, operands: Record) -> Passes:
    """A path integral follows the update with the same gradient, which changes only the kernel."""
    at = np.flatnonzero(program["op"] == Op.PASS)
    now, before = at[1:], at[:-1]
    conditions, inputs = ["verdicts", "periodic", "distilling"], ["source", "kernel"]
    repeats = np.zeros(len(program), np.bool_)
    repeats[now] = (
        (now == before + 2)
        & (operands["finish"][now] == Finish.INTEGRATE)
        & (operands["finish"][before] != Finish.STORE)
        & (program[conditions][now] == program[conditions][before])
        & (operands[inputs][now] == operands[inputs][before])
        & (geometries[now - 1] == geometries[before - 1])
    )
    return Passes(geometries, operands, repeats, workspace_for(geometries[at - 1]))


@routine
def run(s: State, passes: Passes, address: int, log_error: int) -> None:
    """Makes a sum for each column of each of the target's pixels, and finishes them."""
    g, p, w = passes.geometries[address - 1], passes.operands[address], passes.workspace
    if passes.repeats[address]:
        pass
    elif g.product == Product.GATHER:
        channelwise.gather(s, g, p, w)
    elif g.depthwise:
        channelwise.slide(s, g, p, w)
    elif g.product == Product.CORRELATE:
        products.correlate(s, g, p, w)
    else:
        products.convolve(s, g, p, w)
    finish(s, g, p, w, log_error)
