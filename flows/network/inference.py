"""Running a network with its layers on an engine."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.operators.host import HostNode
from dexgen.compiler.samples import Inputs, Sink, Tensors, join
from dexgen.design import Design
from dexgen.errors import BadInput
from dexgen.flows.backends import open_backend
from dexgen.flows.network.fitting import fit_plan, set_up, warn_of
from dexgen.flows.network.metering.meter import Meter, Visit
from dexgen.flows.network.metering.shell_meter import ShellMeter
from dexgen.flows.network.metering.tally import Tally
from dexgen.flows.network.network import Network, load_network
from dexgen.flows.network.plan import Plan, as_plan
from dexgen.flows.network.runners import own_runner
from dexgen.flows.network.tensor_files import read_inputs
from dexgen.support.files import StrPath
from dexgen.verify.backends import Backend

log = logging.getLogger(__name__)
_PROGRESS_S = 10


@dataclass(frozen=True)
class Inference:
    """The outputs by their names in the model, and what each layer took over all the samples."""

    outputs: Tensors
    samples: int
    layers: Mapping[str, Tally]
    host: Sequence[HostNode] = ()
    details: Mapping[str, Any] = field(default_factory=dict)
    """Whatever an engine's own runner has to add."""
    kept_exact: Mapping[str, str] = field(default_factory=dict)
    """The layers whose thresholds in the plan were not applied on this design, each with the reason."""
    host_macs: int = 0
    operators: Mapping[str, int] = field(default_factory=dict)
    """How many of each kind of integer operator lie between the layers."""

    @property
    def total(self) -> Tally:
        return Tally.total(self.layers.values())

    def as_dict(self) -> dict[str, Any]:
        return {
            "samples": self.samples,
            **self.total.as_dict(),
            "layers": [{"name": name, **tally.as_dict()} for name, tally in self.layers.items()],
            "host_macs": self.host_macs,
            "operators": dict(self.operators),
            "host": [asdict(node) for node in self.host],
            "kept_exact": dict(self.kept_exact),
            **self.details,
        }


def infer(
    model: StrPath | Network,
    inputs: Inputs | StrPath,
    on: Design | Backend,
    *,
    plan: Plan | StrPath | None = None,
    sign: Iterable[str] = (),
    batch: int = 1,
    visit: Visit | None = None,
    sink: Sink | None = None,
) -> Inference:
    """Run a quantized model on a design's reference, or on any backend. Without a plan every exit is exact.

    `batch` samples share each job, and so each loading of weights: that changes `clocks`, never an output.
    A layer whose thresholds would let one sample affect another takes its samples one at a time.
    `visit` sees every job, with its result, in the order that they run.
    `sink` takes each sample's outputs, which are then not kept.
    """
    backend = on if isinstance(on, Backend) else open_backend("model", on)
    if batch < 1:
        raise BadInput(f"batch must be at least 1, not {batch}")
    network, plan, kept = load_network(model, sign), as_plan(plan), list[Tensors]()
    kept_exact: dict[str, str] = {}
    if plan:
        plan.check(network, backend.design)
        network = load_network(network, plan.sign)
        plan, kept_exact = fit_plan(plan, network, backend.design)
        warn_of(kept_exact, backend.design)
    run: Callable[..., Inference] = own_runner(backend.design, "infer") or _infer_quantized
    done = run(network, read_inputs(inputs), backend, plan, batch, visit, sink or kept.append)
    outputs = {name: join(name, [sample[name] for sample in kept]) for name in network.outputs} if kept else {}
    return replace(done, outputs=outputs, kept_exact=kept_exact)


def _infer_quantized(
    network: Network, inputs: Inputs, backend: Backend, plan: Plan | None, batch: int, visit: Visit | None, sink: Sink
) -> Inference:
    network.require_quantized()
    samples = network.samples(inputs)
    meter = (ShellMeter if backend.design.has_axi_shell else Meter)(
        backend, plan.layers if plan else {}, visit, network.ports[0].rows
    )
    network = set_up(network, plan.layers, backend.design) if plan else network
    host_macs = 0
    for start in progress(range(0, len(samples), batch)):
        group = [samples[index] for index in range(start, min(start + batch, len(samples)))]
        host_macs += network.advance(group, meter)
        for sample in group:
            sink({name: tensor_of(name, sample[name]) for name in network.outputs})
    return Inference(
        {}, len(samples), meter.tallies, network.host, host_macs=host_macs, operators=network.graph.operator_counts
    )


def progress(firsts: range) -> Iterator[int]:
    """The first sample of each batch. Now and then it logs how many are done."""
    told = time.monotonic()
    for first in firsts:
        if time.monotonic() - told > _PROGRESS_S:
            log.info(f"{first:,} of {firsts.stop:,} samples")
            told = time.monotonic()
        yield first


def tensor_of(name: str, value: object) -> NDArray[Any]:
    """`value`, an output of the model. Raises `BadInput` if it is no array of numbers."""
    if not isinstance(value, np.ndarray) or value.dtype.hasobject:
        raise BadInput(f"output {name!r} of the model is not a tensor of numbers")
    return value
