"""A plan: the approximate exits of each layer of one model, on one engine."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dexgen import files
from dexgen.design import Design
from dexgen.errors import BadInput
from dexgen.flows.network.network import Network
from dexgen.verify.job import Thresholds

PLAN_FORMAT = 1


@dataclass(frozen=True)
class Setting:
    """One layer's thresholds; None is off. `learned` is empty, or has the engine's statistics per group."""

    skip: int | None = None
    prune: int | None = None
    learned: Sequence[Mapping[str, Any]] = ()
    aligned: bool = False
    """Whether the layer runs with its operands aligned. The thresholds then refer to its scaled accumulators."""

    def thresholds(self, group: int = 0) -> Thresholds:
        return Thresholds(self.skip, self.prune, self.learned[group] if self.learned else {})


def set_up(network: Network, settings: Mapping[str, Setting]) -> Network:
    """`network` with the operands that `settings` were chosen for."""
    return network.with_aligned({name for name, setting in settings.items() if setting.aligned})


@dataclass(frozen=True)
class Plan:
    """`sign` names the outputs that are decided by sign. A layer that is left out takes exact exits only."""

    model_sha256: str
    engine: str
    sign: tuple[str, ...] = ()
    layers: Mapping[str, Setting] = field(default_factory=dict)
    record: Mapping[str, Any] = field(default_factory=dict)
    """What calibration measured. It is for readers, and changes no run."""

    @classmethod
    def of(cls, network: Network, design: Design, layers: Mapping[str, Setting]) -> Plan:
        return cls(network.graph.sha256, design.engine, network.sign, layers)

    @classmethod
    def uniform(cls, network: Network, design: Design, skip: int | None, prune: int | None) -> Plan:
        """The same thresholds in every layer."""
        return cls.of(network, design, {layer.name: Setting(skip, prune) for layer in network.layers})

    def check(self, network: Network, design: Design) -> None:
        """Refuse to serve another model or engine."""
        if self.model_sha256 != network.graph.sha256:
            raise BadInput(f"the plan was made for another model, not {network.name}: run `dexgen calibrate`")
        if self.engine != design.engine:
            raise BadInput(f"the plan was made for the {self.engine} engine, not {design.engine}")
        groups = {layer.name: layer.geometry.groups for layer in network.layers}
        for name, setting in self.layers.items():
            if name not in groups:
                raise BadInput(f"the plan names a layer {name!r}, which {network.name} does not have")
            if len(setting.learned) not in (0, groups[name]):
                raise BadInput(f"the plan's `learned` for {name!r} must have an entry for each group")


def save_plan(plan: Plan, path: files.StrPath) -> None:
    layers = {
        name: {
            "skip": s.skip,
            "prune": s.prune,
            "aligned": s.aligned,
            **({"learned": list(s.learned)} if s.learned else {}),
        }
        for name, s in plan.layers.items()
    }
    content = {"model_sha256": plan.model_sha256, "engine": plan.engine, "sign": plan.sign, "layers": layers}
    files.write_file(path, files.json_text({**content, "record": plan.record}, PLAN_FORMAT))


def as_plan(given: Plan | files.StrPath | None) -> Plan | None:
    """The plan itself, whether it was given or its file was."""
    return given if given is None or isinstance(given, Plan) else load_plan(given)


def load_plan(path: files.StrPath) -> Plan:
    stored = files.read_json(path, PLAN_FORMAT)
    match {"sign": [], "record": {}, **stored}:
        case {
            "model_sha256": str(digest),
            "engine": str(engine),
            "sign": list(sign),
            "layers": dict(layers),
            "record": dict(record),
        } if all(isinstance(name, str) for name in sign):
            settings = {name: _setting(entry, f"{path}, layer {name!r}") for name, entry in layers.items()}
            return Plan(digest, engine, tuple(sign), settings, record)
    raise BadInput(f"{path} is not a plan: it needs model_sha256, engine, layers and a list of names in sign")


def _setting(entry: object, where: str) -> Setting:
    if not isinstance(entry, dict) or not entry.keys() <= {"skip", "prune", "aligned", "learned"}:
        raise BadInput(f"{where}: the keys of a layer are skip, prune, aligned and learned")
    for policy in ("skip", "prune"):
        if type(entry.get(policy)) not in (int, type(None)):
            raise BadInput(f"{where}: {policy} must be a whole number or null, not {entry[policy]!r}")
    learned = entry.get("learned", [])
    if not isinstance(learned, list) or not all(isinstance(group, dict) for group in learned):
        raise BadInput(f"{where}: learned must be a list of objects")
    if not isinstance(aligned := entry.get("aligned", False), bool):
        raise BadInput(f"{where}: aligned must be true or false, not {aligned!r}")
    return Setting(entry.get("skip"), entry.get("prune"), tuple(learned), aligned)
