"""A plan: the approximate exits of each layer of one model, on one engine."""

from __future__ import annotations

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dexgen.config import lower_keys
from dexgen.design import Design
from dexgen.errors import BadInput
from dexgen.flows.network.network import Network
from dexgen.flows.operands import read_level
from dexgen.options import Choice
from dexgen.support import files
from dexgen.support.outputs import write_json
from dexgen.support.values import unknown, whole_number
from dexgen.verify.job import Thresholds

PLAN_FORMAT = 2
"""Format 2 adds `design`. In format 1 that is only in the `record`, of the plans that `calibrate` wrote."""
_KEYS = frozenset({"format", "model_sha256", "engine", "sign", "layers"})
NPU = "npu"
"""The `engine` of a plan for an NPU. Its thresholds give the same values on either array."""
_OFF = ("none", "off")  # null, and the word in `calibrate`'s table.


def plan_engine(design: Design) -> str:
    """The `engine` of the plans that `design` takes."""
    return NPU if design.is_npu else design.engine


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


@dataclass(frozen=True)
class Plan:
    """`sign` names the outputs that are decided by sign. A layer that is left out takes exact exits only."""

    model_sha256: str
    engine: str
    sign: tuple[str, ...] = ()
    layers: Mapping[str, Setting] = field(default_factory=dict)
    record: Mapping[str, Any] = field(default_factory=dict)
    """What calibration measured. It is for readers, and changes no run."""
    design: Design | None = None
    """The design on which the thresholds were measured. With none, they are applied as written on any design."""

    @classmethod
    def of(cls, network: Network, design: Design, layers: Mapping[str, Setting]) -> Plan:
        return cls(network.graph.sha256, plan_engine(design), network.sign, layers)

    @classmethod
    def uniform(cls, network: Network, design: Design, skip: int | None, prune: int | None) -> Plan:
        """The same thresholds in every layer."""
        return cls.of(network, design, {layer.name: Setting(skip, prune) for layer in network.layers})

    def check(self, network: Network, design: Design) -> None:
        """Refuse to serve another model or engine."""
        if self.model_sha256 != network.graph.sha256:
            raise BadInput(f"the plan was made for another model, not {network.name}: run `dexgen calibrate`")
        if self.engine != plan_engine(design) and NPU in (self.engine, plan_engine(design)):
            made, here = ("an NPU" if own == NPU else f"the {own} engine" for own in (self.engine, plan_engine(design)))
            raise BadInput(f"the plan was made for {made}, not {here}: run `dexgen calibrate` with this design")
        if self.engine != plan_engine(design):
            raise BadInput(f"the plan was made for the {self.engine} engine, not {design.engine}")
        groups = {layer.name: layer.geometry.groups for layer in network.layers}
        for name, setting in self.layers.items():
            if name not in groups:
                raise BadInput(f"the plan does not fit {network.name}: {unknown('layer', name, groups)}")
            if len(setting.learned) not in (0, groups[name]):
                raise BadInput(f"the plan's `learned` for {name!r} must have an entry for each group")


def save_plan(plan: Plan, path: files.StrPath) -> None:
    """Write `plan` as JSON. Raises `BadInput` if that would replace anything but an unedited plan."""
    layers = {
        name: {
            "skip": s.skip,
            "prune": s.prune,
            "aligned": s.aligned,
            **({"learned": list(s.learned)} if s.learned else {}),
        }
        for name, s in plan.layers.items()
    }
    content = {"model_sha256": plan.model_sha256, "engine": plan.engine, "sign": plan.sign}
    measured = {"design": plan.design.as_dict()} if plan.design else {}
    write_json(
        path, {**content, **measured, "layers": layers, "record": plan.record}, PLAN_FORMAT, "plan", compact=True
    )


def as_plan(given: Plan | files.StrPath | None) -> Plan | None:
    """The plan itself, whether it was given or its file was."""
    return given if given is None or isinstance(given, Plan) else load_plan(given)


def load_plan(path: files.StrPath) -> Plan:
    """A plan of any format, as `save_plan` wrote it or as a user has edited it. Raises `BadInput` if it is none."""
    stored = lower_keys(files.read_json(path, PLAN_FORMAT), str(path))
    first_format = whole_number("format", stored["format"], 1, PLAN_FORMAT) == 1
    known = _KEYS if first_format else _KEYS | {"design"}
    for key in sorted(stored.keys() - known - {"design"}):  # Notes of the user's own may stay.
        if difflib.get_close_matches(key, known - stored.keys()):
            raise unknown(f"key in {path},", key, known - stored.keys())
    if isinstance(sign := stored.get("sign"), str):
        stored["sign"] = [name.strip() for name in sign.split(",") if name.strip()]
    match {"sign": [], "record": {}, **{key: value for key, value in stored.items() if value is not None}}:
        case {
            "model_sha256": str(digest),
            "engine": str(engine),
            "sign": list(sign),
            "layers": dict(layers),
            "record": dict(record),
        } if all(isinstance(name, str) for name in sign):
            settings = {name: _setting(entry, f"{path}, layer {name!r}") for name, entry in layers.items()}
            engine = engine.strip().lower()
            design = _design((record if first_format else stored).get("design"), engine, path)
            return Plan(digest.strip().lower(), engine, tuple(sign), settings, record, design)
    raise BadInput(f"{path} is not a plan: it needs model_sha256, engine, layers and a list of names in sign")


def _design(typed: object, engine: str, path: files.StrPath) -> Design | None:
    if typed is None:
        return None
    if not isinstance(typed, dict):
        raise BadInput(f"the design in {path} must be an object of design options")
    try:
        design = Design(**{**({"shell": NPU} if engine == NPU else {"engine": engine}), **lower_keys(typed, "it")})
    except BadInput as error:
        raise BadInput(f"the design in {path} is not valid: {error}") from None
    if plan_engine(design) != engine:
        raise BadInput(f"{path} is a plan for the {engine} engine, but was measured on {plan_engine(design)}")
    return design


def _setting(typed: object, where: str) -> Setting:
    keys = ("skip", "prune", "aligned", "learned")
    if not isinstance(typed, dict):
        raise BadInput(f"{where} must be an object with keys among {', '.join(keys)}")
    entry = lower_keys(typed, where)
    if strays := [key for key in entry if key not in keys]:
        raise unknown(f"key in {where},", strays[0], keys)
    skip, prune = (
        None if str(level := entry.get(policy)).strip().lower() in _OFF else read_level(f"{where}: {policy}", level)
        for policy in ("skip", "prune")
    )
    learned = entry.get("learned", [])
    if not isinstance(learned, list) or not all(isinstance(group, dict) for group in learned):
        raise BadInput(f"{where}: learned must be a list of objects")
    aligned = Choice(f"value of aligned in {where},", "", ("true", "false", "yes", "no"), "")
    return Setting(skip, prune, tuple(learned), aligned.read(entry.get("aligned", False)) in ("true", "yes"))
