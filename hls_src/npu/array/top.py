"""The array's top module.

command --> loader --> read     data --> weights -----+---------------- biases ---+
              | slab                        ^ swap    v                           v
              +---------> sequencer --------+       lanes ---------------> accumulators <--> tile
                beat ^       |   +--> stages          ^                           |
pieces --> assembler +-------+------------------> operands                     results --> sums
"""

from __future__ import annotations

from collections.abc import Mapping

from dexgen.blocks.storage import gated_register
from dexgen.codes import MULTIPLIERS
from dexgen.hdl import (
    Bits,
    Instance,
    Net,
    Processes,
    Wiring,
    bits,
    bundle_in,
    bundle_out,
    connect,
    constant,
    instance,
    join,
    module,
    port_in,
    port_out,
    unused,
    words,
)
from dexgen.npu.array.accumulators import accumulator, tile
from dexgen.npu.array.assembler import assembler
from dexgen.npu.array.lanes import lanes
from dexgen.npu.array.links import array_command
from dexgen.npu.array.loader import loader
from dexgen.npu.array.operands import beat_words, operands
from dexgen.npu.array.results import result_flags, results
from dexgen.npu.array.sequencer import sequencer
from dexgen.npu.array.shape import has_exits, has_policy, probes, tap_lanes, weight_sum_bits, weight_sums
from dexgen.npu.array.stages import stages
from dexgen.npu.array.weights import weights
from dexgen.npu.links import pieces, sums, weight_data, weight_read
from dexgen.npu.shape import ACCUMULATOR_BITS, Npu

ACTIVITIES = ("multiplying", "awaiting_weights", "awaiting_inputs", "awaiting_outputs")
_GROUPS_A_TILE = 16  # These share the clock gates of their slots.


def _outputs(placed: Instance, prefix: str, count: int) -> dict[str, Net]:
    return {f"{prefix}_{i}": placed[f"{prefix}_{i}"] for i in range(count)}


def _place_lanes(npu: Npu, control: Instance, held: Instance, inputs: Instance) -> Instance:
    ports = {**_outputs(held, "row", npu.beat), **_outputs(inputs, "tap", tap_lanes(npu))}
    for name, is_needed in (("banks", not npu.serial), ("is_signed", npu.coding == MULTIPLIERS)):
        if is_needed:
            ports[name] = control[name]
        else:
            unused(control[name])
    return instance("lanes", lanes(npu), on=control.on, shared=inputs.shared, **ports)


def _place_accumulators(npu: Npu, clk: Net, control: Instance, held: Instance, trees: Instance) -> list[Instance]:
    """One for each group, with its exits and the sums of its weights. What is stored is left to connect."""
    tests: Mapping[str, tuple[bool, tuple[str, ...]]] = {
        "falls": (has_exits(npu), ("large_bits",)),
        "rises": (has_policy(npu, "sign"), ("may_rise", "tested_plane")),
    }
    common = {name: control[name] for is_built, names in tests.values() if is_built for name in names}
    unused(*(control[name] for is_built, names in tests.values() if not is_built for name in names))
    biases = words(held.biases, ACCUMULATOR_BITS)
    placed = [
        instance(
            f"group_{g}",
            accumulator(npu),
            clk=clk,
            load=bits(control.load)[g],
            add=bits(control.add)[g],
            total=trees[f"total_{g}"],
            bias=biases[g],
            **common,
        )
        for g in range(npu.groups)
    ]
    connect(control.marks, *(each.marks for each in placed))
    connect(control.origin, *(each.origin for each in placed))
    for name, (is_built, _) in tests.items():
        connect(join(each[name] for each in placed) if is_built else constant(0, npu.groups), control[name])

    probed = weight_sums(npu) if probes(npu) else ()
    for kind in weight_sums(npu):
        known: Wiring
        if probed:
            totals = join(each[f"probed_{kind}"] for each in placed)
            known = instance(kind, gated_register(len(totals)), clk=clk, enable=control[f"probe_{kind}"], d=totals).q
        else:
            known = held[kind]
        for each, own in zip(placed, words(known, weight_sum_bits(npu)), strict=True):
            connect(own, each[kind])
    unused(*(control[f"probe_{k}"] for k in ("positive", "magnitude") if k not in probed))
    return placed


def _place_tiles(npu: Npu, clk: Net, control: Instance, accumulators: list[Instance]) -> Bits:
    """Returns the accumulators' values, as the tiles' write latches have them."""
    staged = []
    for first in range(0, npu.groups, _GROUPS_A_TILE):
        own = accumulators[first : first + _GROUPS_A_TILE]
        values, lines = join(each.value for each in own), {"reads": control.reads, "writes": control.writes}
        ports = {"used": bits(control.kept)[first], "stage": control.retiring, "stores": control.storing, "d": values}
        placed = instance(f"tile_{first}", tile(npu.tile, len(values)), clk=clk, **lines, **ports)
        for each, stored in zip(own, words(placed.q, ACCUMULATOR_BITS), strict=True):
            connect(stored, each.stored)
        staged.append(placed.staged)
    return join(staged)


@module("npu_array")
def array(npu: Npu) -> Processes:
    """The sums of convolve and depthwise commands, in order. rst is synchronous, and drops all that is under way.

    The sequencer issues a swap or a step on an edge. One edge later its trees' sums are registered, and a swap has
    vacated the shadow latches; two later it is in the accumulators; and three later a beat's last step retires, into
    the tile or the result latches. Only results that wait for those latches stall, and they stall all of these.

    fetched pulses once for each command, when its weights have all been read. Of the four activity lines, one is high
    while the sequencer has work: it issues a step, or awaits weights (the swap too), inputs or the result latches.
    The valid of data must settle before clk falls.
    """
    clk, rst = port_in("clk"), port_in("rst")
    clocked = {"clk": clk, "rst": rst}
    command, read = bundle_in("command", array_command(npu)), bundle_out("read", weight_read(npu))
    data, given, out = (
        bundle_in("data", weight_data(npu)),
        bundle_in("pieces", pieces(npu)),
        bundle_out("sums", sums(npu)),
    )

    control = instance("stages", stages(npu), **clocked)
    ports = {"arrived": data.valid, "vacated": control.swap_biases, "fetched": port_out("fetched")}
    loading = instance("loader", loader(npu), **clocked, command=command, read=read, **ports)
    gathered = instance("assembler", assembler(npu), **clocked, pieces=given)
    ports = {"advance": control.advance, "loading": loading.working, **{name: port_out(name) for name in ACTIVITIES}}
    steps = instance("sequencer", sequencer(npu), **clocked, slab=loading.slab, beat=gathered.beat, **ports)
    for name in ("issuing", "issue", "settings", "used"):
        connect(steps[name], control[name])

    ports = {
        "row": loading.row,
        "clearing": loading.clearing,
        "rows": loading.slab.rows,
    }
    held = instance(
        "weights", weights(npu), clk=clk, data=data, swap=steps.swap, swap_biases=control.swap_biases, **ports
    )
    beat = _outputs(gathered, "word", beat_words(npu))
    inputs = instance("operands", operands(npu), clk=clk, choices=steps.choices, turns=gathered.turns, **beat)
    accumulators = _place_accumulators(npu, clk, control, held, _place_lanes(npu, control, held, inputs))

    ports = {name: control[name] for name in ("offered", "last_chunk", *result_flags(npu))}
    unused(Bits() if "rose" in ports else control.rose)
    staged = _place_tiles(npu, clk, control, accumulators)
    connect(instance("results", results(npu), **clocked, staged=staged, sums=out, **ports).free, control.free)
    return []
