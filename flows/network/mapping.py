"""What each layer costs on a design, from shapes alone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from dexgen.compiler.geometry import Shape
from dexgen.compiler.operators.host import HostNode
from dexgen.compiler.static import make_static
from dexgen.design import Design
from dexgen.flows.network.metering.shell_meter import full_clocks
from dexgen.flows.network.metering.utilisation import peak_macs
from dexgen.flows.network.network import Network, load_network
from dexgen.support.files import StrPath
from dexgen.verify.engines import model_of
from dexgen.verify.passes import layer_cost


@dataclass(frozen=True)
class MappedLayer:
    """One layer with no early exit. It has `filter_groups` jobs of `windows` by `filters / filter_groups`."""

    name: str
    operator: str
    mode: str
    input_shape: Shape
    output_shape: Shape
    fan_in: int
    windows: int
    filters: int
    filter_groups: int
    full_cycles: int
    clocks: int
    peak_macs: float
    """What the lanes could do in the clocks that the layer takes them."""
    details: Mapping[str, int | float]
    """The engine's own terms, such as its active groups."""

    @property
    def transactions(self) -> int:
        return self.windows * self.filters

    @property
    def macs(self) -> int:
        return self.transactions * self.fan_in

    @property
    def weights(self) -> int:
        return self.filters * self.fan_in

    @property
    def utilisation(self) -> float:
        return self.macs / max(self.peak_macs, 1)


@dataclass(frozen=True)
class NetworkMap:
    layers: Sequence[MappedLayer]
    host: Sequence[HostNode] = ()
    host_macs: int = 0
    operators: Mapping[str, int] = field(default_factory=dict)
    """How many of each kind of integer operator lie between the layers."""
    peak_bytes: int = 0
    """The most that live tensors take at once."""

    @property
    def utilisation(self) -> float:
        """The lanes' utilisation, from 0 to 1."""
        return self.total("macs") / max(self.total("peak_macs"), 1)

    def total(self, quantity: str) -> int:
        return sum(getattr(layer, quantity) for layer in self.layers)

    def as_dict(self) -> dict[str, Any]:
        derived = ("macs", "weights", "transactions")
        return {
            **{name: self.total(name) for name in (*derived, "full_cycles", "clocks")},
            "layers": [
                asdict(row) | {name: getattr(row, name) for name in (*derived, "utilisation")} for row in self.layers
            ],
            "utilisation": self.utilisation,
            "host_macs": self.host_macs,
            "operators": dict(self.operators),
            "peak_bytes": self.peak_bytes,
            "host": [asdict(node) for node in self.host],
        }


def map_network(model: StrPath | Network, design: Design, shapes: Mapping[str, Shape] | None = None) -> NetworkMap:
    """Map one sample of a float or quantized model onto `design`.

    `shapes` gives, by input, the sizes that the model leaves open. Raises `BadInput` if one is missing or unsuitable.
    """
    network, engine = load_network(model), model_of(design)
    static, rows = make_static(network.graph, shapes), []
    for layer in network.layers:
        geometry, groups = layer.geometry, layer.geometry.groups
        shape = static.tensors[layer.input].shape
        windows = geometry.windows(shape)
        job = (windows, geometry.filters // groups, geometry.fan_in, layer.biased)
        cost = layer_cost(engine, *job)
        rows.append(
            MappedLayer(
                name=layer.name,
                operator=layer.operator,
                mode=layer.mode,
                input_shape=shape,
                output_shape=static.tensors[layer.output].shape,
                fan_in=geometry.fan_in,
                windows=windows,
                filters=geometry.filters,
                filter_groups=groups,
                full_cycles=groups * cost.full_cycles,
                clocks=full_clocks(design, layer, shape) if design.has_axi_shell else groups * cost.clocks,
                peak_macs=groups * peak_macs(engine.design, *job),
                details=cost.details,
            )
        )
    return NetworkMap(rows, network.host, static.host_macs, network.graph.operator_counts, static.peak_bytes)
