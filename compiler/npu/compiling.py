"""From a static graph to `network.bin`: lowering, scheduling, the bound in clocks, and the file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from dexgen import __version__
from dexgen.compiler.npu.binary import Binary
from dexgen.compiler.npu.binary.edges import Edges
from dexgen.compiler.npu.binary.writing import aligned, pack, relocated
from dexgen.compiler.npu.lowering import Approximation, Lowered, lower
from dexgen.compiler.npu.scheduling import Schedule, schedule
from dexgen.compiler.npu.timing import Profile, bound
from dexgen.compiler.operators.base import Operator
from dexgen.compiler.operators.host import HostNode
from dexgen.compiler.samples import Tensors
from dexgen.compiler.static import StaticGraph
from dexgen.npu.commands import Program
from dexgen.npu.shape import Memory, Npu


@dataclass(frozen=True, eq=False)
class Compiled:
    """A network's `binary`, and how it came about. `programs` are the binary's, and `bounds` their slowest runs."""

    binary: Binary
    lowered: Lowered
    schedule: Schedule
    programs: tuple[Program, ...]
    bounds: tuple[Profile, ...]
    gaps: tuple[tuple[Operator, ...], ...]
    """What the host runs before each program, and after the last. The edges are not among them."""

    @property
    def host(self) -> tuple[HostNode, ...]:
        return self.lowered.host

    def run_host(self, gap: int, tensors: Tensors) -> int:
        """Add what the nodes of `gap` write to `tensors`. Returns their MACs."""
        return sum(operator.run(tensors) for operator in self.gaps[gap])


def compile_graph(
    static: StaticGraph,
    npu: Npu,
    memory: Memory = Memory(),  # noqa: B008  It is frozen.
    approximations: Mapping[str, Approximation] | None = None,
    *,
    fold: bool = True,
    depthwise: bool = True,
    cascading: bool = True,
) -> Compiled:
    """`static` for `npu`, scheduled and bounded for `memory`. It is exact but for `approximations`, by layer name.

    The switches are those of `lower` and `schedule`, and show what each gains.
    Raises `BadInput` if the SRAM is too small, and says how much is needed.
    """
    lowered = lower(static, npu, approximations, fold=fold, depthwise=depthwise)
    scheduled = schedule(lowered.segments, lowered.shared, npu, memory, cascading)
    programs = tuple(map(relocated, scheduled.programs))
    bounds = tuple(bound(program, npu, memory) for program in programs)
    shared_bytes = aligned(scheduled.arena_bytes)
    edges = Edges(static, lowered, scheduled.offsets, shared_bytes)
    content = pack(
        npu,
        memory,
        constants=scheduled.constants,
        programs=[(program, profile.clocks) for program, profile in zip(programs, bounds, strict=True)],
        gaps=["\n".join(f"{operator.kind} {operator.name}" for operator in gap) for gap in edges.gaps],
        ports=edges.ports,
        shared_bytes=shared_bytes,
        arena_bytes=edges.arena_bytes,
        sram_bytes=scheduled.sram_bytes,
        origin={"model_sha256": static.graph.sha256, "dexgen": __version__},
    )
    return Compiled(Binary.parse(content), lowered, scheduled, programs, bounds, tuple(map(tuple, edges.gaps)))
