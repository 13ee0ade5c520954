"""`fpga`: the Verilog in a folder to resources, a clock rate and a bitstream."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from operator import call
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dexgen.blocks.harness import HARNESS, harness
from dexgen.constraints import render
from dexgen.errors import BadInput, CheckFailed
from dexgen.flows.fpga.devices import DEFAULT_DEVICE, Device, Router, device_named
from dexgen.flows.fpga.mapping import Mapped, excess, map_to
from dexgen.flows.fpga.replay import replay
from dexgen.flows.fpga.routing import route
from dexgen.flows.fpga.sources import fpga_sources, kept_modules
from dexgen.generated import Generated, open_generated
from dexgen.npu.shape import Memory
from dexgen.provenance import record
from dexgen.support.files import StrPath
from dexgen.support.folder import Content
from dexgen.support.outputs import claims
from dexgen.support.tools import parallel_map, require
from dexgen.support.values import real_number, whole_number

if TYPE_CHECKING:
    from dexgen.compiler.samples import Inputs
    from dexgen.flows.fpga.network import Workload

log = logging.getLogger(__name__)

SECTION = "fpga"
MHZ_LIMITS = (1.0, 1000.0)
_AIM_MHZ = 200.0  # Without a target, nextpnr aims beyond what the design can reach.
_PAPER_MHZ = 100.0


@dataclass(frozen=True)
class _Part:
    """What one stage adds to the report and to the folder."""

    report: dict[str, Any]
    files: dict[str, Content] = field(default_factory=dict)


@claims("model", "inputs")
def build_fpga(
    folder: StrPath,
    device: str = DEFAULT_DEVICE,
    *,
    mhz: float | None = None,
    dsps: bool = True,
    verify: bool = True,
    seed: int = 0,
    model: StrPath | None = None,
    inputs: Inputs | StrPath | None = None,
    memory: Memory | None = None,
) -> dict[str, Any]:
    """Build the Verilog now in `folder` into `folder/fpga`.

    Args:
        folder: A design folder, from `generate`.
        device: The FPGA's name, as `--device` takes it.
        mhz: The clock rate to meet.
        dsps: Let multipliers use the DSP blocks.
        verify: Simulate the mapped netlist against the reference.
        seed: Of the placer and the benches.
        model: For an NPU, an INT8 model to replay on the netlist after the benches.
        inputs: For that model.
        memory: An NPU's external memory.

    Returns:
        The report. A design that does not fit, misses `mhz` or fails its benches has a `failure` there, not raised.

    Raises:
        BadInput: An option, the model or its inputs do not suit the design. That is found before any tool runs.
        ToolError: A tool is missing or failed.
    """
    generated, chip, seed = open_generated(folder), device_named(device), whole_number("seed", seed, 0, 2**31 - 2)
    mhz = None if mhz is None else real_number("mhz", mhz, *MHZ_LIMITS)
    generated.check_section(SECTION, ["netlist.v", "nextpnr.log", *(f"rtl/{name}" for name in generated.sources)])
    workload = _workload(generated, model, inputs, memory)
    made_from = record(generated.folder, model=model, inputs=inputs)
    sources, router = fpga_sources(generated), chip.family.router
    tools = {tool.name: tool.version for tool in map(require, ["yosys", *([router.tool] if router else [])])}
    files: dict[str, Content] = {f"rtl/{file}": text for file, text in sources.items()}

    log.info("Mapping %s to the %s with Yosys", generated.top, chip.name)
    if router:
        sources[f"{HARNESS}.v"] = files[f"{HARNESS}.v"] = harness(generated.top, generated.ports).verilog
    mapped = map_to(chip, sources, HARNESS if router else generated.top, kept_modules(generated), dsps)
    files["netlist.v"] = mapped.step / "netlist.v"
    report: dict[str, Any] = _resources(chip, mapped, generated.top) | {"target_mhz": mhz, "seed": seed, "tools": tools}

    stages: list[Callable[[], _Part]] = []
    if cause := excess(chip, mapped.total()):
        report |= {"fits": False, "failure": cause}
    elif router:
        stages.append(lambda: _routed(chip, router, mapped, mhz, seed))
    else:
        stages.append(lambda: _for_vivado(chip, generated, list(sources), mhz or _PAPER_MHZ))
    if verify and not cause:
        stages.append(lambda: _replayed(generated, mapped, seed, workload))
    for part in parallel_map(call, stages):
        report |= part.report
        files |= part.files
    if workload:
        report["network"] = workload.summary(report["fmax_mhz"])

    generated.save_result(SECTION, report, files, made_from)
    paths = {key: str(generated.folder / SECTION / report[key]) for key in ("bitstream", "vivado") if report.get(key)}
    return report | paths


def _workload(
    generated: Generated, model: StrPath | None, inputs: Inputs | StrPath | None, memory: Memory | None
) -> Workload | None:
    if model is None and inputs is None and memory is None:
        return None
    if model is None or inputs is None:
        raise BadInput("to replay a network, give both `--model` and `--input`")
    from dexgen.flows.fpga.network import Workload  # The compiler is slow to import.

    return Workload.of(generated.design, model, inputs, memory)


def _resources(device: Device, mapped: Mapped, top: str) -> dict[str, Any]:
    modules = {name: {"instances": n, **asdict(mapped.own(name) * n)} for name, n in mapped.instances(top).items()}
    return {
        "device": device.name,
        "fits": True,
        **asdict(mapped.total(top)),
        "mapped_luts": mapped.total(top).luts,
        "fmax_mhz": None,
        "available": asdict(device.capacity),
        "harness": asdict(mapped.own(mapped.top)) if mapped.top != top else None,
        "by_module": modules,
    }


def _routed(device: Device, router: Router, mapped: Mapped, mhz: float | None, seed: int) -> _Part:
    log.info("Placing and routing %s LUTs with nextpnr", f"{mapped.total().luts:,}")
    constraints = f"harness.{router.pins_suffix}"
    pins = render(constraints, **dict(zip(("clk", "serial", "signature"), device.pins, strict=True)))
    try:
        routed = route(device, router, mapped, pins, mhz or _AIM_MHZ, seed)
    except CheckFailed as misfit:
        return _Part({"fits": False, "failure": str(misfit)})
    report = {
        "luts": routed.luts - router.sites(mapped.own(HARNESS)),
        "fmax_mhz": routed.fmax_mhz,
        "critical_path": routed.critical_path,
        "bitstream": routed.bitstream.name,
    }
    if mhz is not None and routed.fmax_mhz < mhz:
        report["failure"] = f"timing missed: the design runs at {routed.fmax_mhz} MHz, not {mhz:g}"
    return _Part(report, {constraints: pins, "nextpnr.log": routed.log, routed.bitstream.name: routed.bitstream})


def _for_vivado(device: Device, generated: Generated, sources: list[str], mhz: float) -> _Part:
    script = render(
        Path(__file__).with_name("vivado.tcl"), top=generated.top, part=device.part[0], sources=" ".join(sources)
    )
    files: dict[str, Content] = {"design.xdc": render("design.xdc", period=f"{1000 / mhz:.3f}"), "vivado.tcl": script}
    return _Part({"vivado": "vivado.tcl"}, files)


def _replayed(generated: Generated, mapped: Mapped, seed: int, workload: Workload | None) -> _Part:
    log.info("Replaying the benches on the mapped netlist")
    outcome = replay(generated, mapped, seed, workload)
    failure = {"failure": f"the mapped netlist fails: {outcome.pop('failure')}"} if "failure" in outcome else {}
    return _Part({"replay": outcome, **failure})
