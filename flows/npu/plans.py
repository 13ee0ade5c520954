"""A plan on an NPU. There `skip` is the number of low planes that a layer drops from its input."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from dexgen.codes import PLANES
from dexgen.compiler.npu.lowering import Approximation
from dexgen.compiler.operators.layer import Layer
from dexgen.design import Design
from dexgen.errors import BadInput
from dexgen.flows.network.network import Network, load_network
from dexgen.flows.network.plan import Plan, Setting
from dexgen.npu.shape import ACCUMULATOR_BITS
from dexgen.verify.model import GAIN

OFFSETS = "offsets"
"""With `GAIN`, what calibration learns for each group: what each filter's bias gains for the planes that it loses."""


def _learned(layer: Layer, setting: Setting, key: str, least: float, most: float) -> NDArray[np.float64] | None:
    """A value for each filter, from one for each or for all in every group."""
    if not any(key in group for group in setting.learned):
        return None
    filters = layer.geometry.filters // layer.geometry.groups
    try:
        values = np.concatenate([np.broadcast_to(np.array(group[key], float), filters) for group in setting.learned])
    except (KeyError, TypeError, ValueError):
        values = np.array([np.nan])
    if not ((least < values) & (values < most)).all():
        raise BadInput(
            f"the plan's {key} for {layer.name!r} must be a number from {least:g} to {most:g} for each filter"
        )
    return values


def approximation_of(layer: Layer, setting: Setting) -> Approximation:
    """Raises `BadInput` if `setting` is out of range."""
    if (skip := setting.skip or 0) >= PLANES:
        raise BadInput(f"an NPU skips at most {PLANES - 1} planes, and the plan has {skip} for {layer.name!r}")
    if not skip:
        return Approximation(prune_level=setting.prune)
    largest = 2.0 ** (ACCUMULATOR_BITS - 2)
    offsets = _learned(layer, setting, OFFSETS, -largest, largest)
    correction = None if offsets is None else np.rint(offsets).astype(np.int64)
    return Approximation(skip, correction, _learned(layer, setting, GAIN, 0, 256), setting.prune)


def apply_plan(plan: Plan, network: Network, design: Design) -> tuple[Network, dict[str, Approximation]]:
    """`network` as `plan` sets it up, and how each of its layers then departs from exact results.

    Raises `BadInput` if the plan is for another model or a bare engine.
    """
    plan.check(network, design)
    network = load_network(network, plan.sign)
    return network, approximations_of(network, plan.layers)


def approximations_of(network: Network, settings: Mapping[str, Setting]) -> dict[str, Approximation]:
    return {each.name: approximation_of(each, settings[each.name]) for each in network.layers if each.name in settings}
