"""`compile`: a model as `network.bin`, with its header and the C runtime."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from dexgen.compiler.geometry import Shape
from dexgen.compiler.npu.compiling import Compiled, compile_graph
from dexgen.compiler.npu.header import check_name, network_header
from dexgen.compiler.npu.listing import command_listing
from dexgen.compiler.npu.timing.stages import by_stage, utilisation
from dexgen.compiler.static import make_static
from dexgen.design import Design
from dexgen.flows.network.network import Network, load_network
from dexgen.flows.network.plan import Plan, as_plan
from dexgen.flows.npu.plans import apply_plan
from dexgen.generated import open_generated
from dexgen.npu.design import npu_of
from dexgen.npu.options import checked_memory
from dexgen.npu.shape import Memory
from dexgen.runtime.sources import c_sources
from dexgen.support.files import StrPath
from dexgen.support.folder import check_section, publish
from dexgen.support.outputs import claims
from dexgen.verify.npu.hazards import check_hazards

_RUNTIME = "runtime"


def compiled_for(
    model: StrPath | Network,
    design: Design,
    shapes: Mapping[str, Shape] | None = None,
    plan: Plan | StrPath | None = None,
    memory: Memory | None = None,
) -> Compiled:
    """`model` compiled for `design`, with no file written. It takes and raises what `compile_network` does."""
    npu, memory, plan, network = npu_of(design), checked_memory(memory), as_plan(plan), load_network(model)
    network.require_quantized()
    network, approximations = apply_plan(plan, network, design) if plan else (network, {})
    return compile_graph(make_static(network.graph, shapes), npu, memory, approximations)


def check_compiled(compiled: Compiled) -> None:
    """Raises `CheckFailed` if buffers overlap, or a command lacks a wait."""
    schedule, owners = compiled.schedule, [own[0] for own in compiled.schedule.owners]
    segments, npu = compiled.lowered.segments, compiled.binary.npu
    check_hazards(schedule.programs, npu, schedule.arena_bytes, segments, owners, schedule.offsets)


def summary(compiled: Compiled) -> dict[str, Any]:
    """What `compile` reports. Clocks are upper bounds, so utilisation is a lower one."""
    binary = compiled.binary
    stages = by_stage(compiled.bounds, compiled.lowered.segments, compiled.schedule.owners, binary.npu)
    read, written = (sum(run.counters[name] for run in compiled.bounds) for name in ("bytes_read", "bytes_written"))
    macs = sum(stage.macs for stage in stages)
    ports = {
        role: [
            {"name": t.name, "type": t.dtype.name, "shape": t.shape, "scale": t.scale, "zero_point": t.zero_point}
            for t in (port.tensor for port in own)
        ]
        for role, own in (("inputs", binary.inputs), ("outputs", binary.outputs))
    }
    return {
        "clocks": binary.clocks,
        "macs": macs,
        "utilisation": utilisation(macs, binary.clocks, binary.npu),
        "external_bytes": read + written,
        "bytes_read": read,
        "bytes_written": written,
        "sram_bytes": binary.sram_bytes,
        "arena_bytes": binary.arena_bytes,
        "network_bytes": len(binary.content),
        "programs": len(binary.entries),
        "commands": sum(sum(program.counts) for program in compiled.programs),
        "memory": asdict(binary.memory),
        "host": [asdict(node) for node in compiled.host],
        **ports,
        "layers": [stage.as_dict() for stage in stages],
    }


@claims("model", "plan")
def compile_network(
    model: StrPath | Network,
    folder: StrPath,
    design: Design | StrPath | None = None,
    *,
    shapes: Mapping[str, Shape] | None = None,
    plan: Plan | StrPath | None = None,
    sign: Iterable[str] = (),
    memory: Memory | None = None,
    name: str = "network",
    listing: bool = False,
) -> dict[str, Any]:
    """Compile a model for an NPU.

    Args:
        model: An INT8 ONNX or TFLite file, or what `load_network` gave.
        folder: Gets `NAME.bin`, `NAME.h` and `runtime/`.
        design: An NPU, or a folder that one was generated into. By default, the default NPU.
        shapes: By input, the sizes that the model leaves open.
        plan: Thresholds from `calibrate`, or their file. Without one, every exit is exact.
        sign: The outputs that become 0/1 labels.
        memory: The external memory for which the bound in clocks holds.
        name: Of the files, and in capitals of the header's macros.
        listing: Also write the commands as `NAME.txt`.

    Returns:
        The `summary`, with the `files`.

    Raises:
        BadInput: The model is not quantized, or needs more SRAM: the message says how much.
    """
    if not isinstance(design, Design):
        design = Design(shell="npu") if design is None else open_generated(design, any_size=True).design
    section = f"compile-{check_name(name)}"
    runtime = {f"{_RUNTIME}/{file}": text for file, text in c_sources().items()}
    check_section(folder, section, [f"{name}.h", f"{name}.bin", *[f"{name}.txt"] * listing])
    check_section(folder, _RUNTIME, runtime)
    compiled = compiled_for(load_network(model, sign), design, shapes, plan, memory)
    check_compiled(compiled)
    files: dict[str, str | bytes] = {f"{name}.txt": command_listing(compiled)} if listing else {}
    files |= {f"{name}.h": network_header(compiled.binary, name), f"{name}.bin": compiled.binary.content}
    publish(folder, _RUNTIME, runtime)
    publish(folder, section, files)
    return {**summary(compiled), "design": design.as_dict(), "folder": str(folder), "files": [*files, *runtime]}
