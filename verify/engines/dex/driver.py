"""A DEX job as beats at the ports, and back."""

from __future__ import annotations

import numpy as np

from dexgen.engines.dex.shape import ONLINE_DELAY, Shape
from dexgen.verify.engines.dex.layout import Layout
from dexgen.verify.engines.dex.reference import Policies
from dexgen.verify.job import MODES, Job, Result
from dexgen.verify.program import (
    RESULTS,
    Beats,
    Program,
    Trace,
    background,
    bit_planes,
    pack,
    to_signed,
    top_plane_first,
)


def _planes(shape: Shape, layout: Layout, job: Job, noise: np.random.Generator | None) -> Beats:
    """Eight beats a window, top plane first."""
    groups = shape.groups if noise else -(-job.fan_in // layout.lanes)
    group, lane = np.divmod(np.arange(job.fan_in), layout.lanes)
    x = background((len(job.x), groups * shape.lanes), noise)
    x[:, group * shape.lanes + lane] = job.x.view(np.uint8)
    return Beats("x", {"plane": top_plane_first(x)})


def program(shape: Shape, layout: Layout, job: Job, policies: Policies, noise: np.random.Generator | None) -> Program:
    """For each filter: its weights a group a beat, its descriptor, then every window."""
    filters, groups = len(job.w), int(layout.groups.max())
    active_lanes = np.minimum(layout.used, layout.lanes)
    weights = background((filters, groups, shape.lanes), noise)
    np.copyto(
        weights[:, :, : layout.lanes],
        layout.weights.view(np.uint8).reshape(filters, groups, -1),
        where=np.arange(layout.lanes) < active_lanes[:, None, None],
    )
    rows = pack(bit_planes(weights).reshape(filters * groups, -1))
    weight_beats = Beats("w", {"group": np.tile(np.arange(groups), filters), "data": rows})

    descriptor = {
        "last_group": layout.groups - 1,
        "last_lane": active_lanes - 1,
        "is_signed": job.signed,
        "mode": MODES.index(job.mode),
        "bias_group": job.fan_in // layout.lanes,
        "bias_lane": job.fan_in % layout.lanes,
        "gamma": layout.gamma,
        "late_bias": layout.late_bias,
        "use_end": job.exact_exits,
        "use_sign": job.exact_exits,
        "use_prune": policies.prune is not None,
        "prune_at": policies.prune or 0,
        "use_skip": policies.skip is not None,
        "skip_at": policies.skip or 0,
    }
    descriptors = Beats("cfg", {name: np.full(filters, v, np.int64) for name, v in descriptor.items()})

    planes = _planes(shape, layout, job, noise)
    beats = Program(results=len(job.x) * filters)
    for k in range(filters):
        beats.send(weight_beats, k * groups, int(layout.groups[k]))
        beats.send(descriptors, k, 1)
        beats.send(planes)
    return beats


def collect(shape: Shape, job: Job, trace: Trace) -> Result:
    out = {name: raw.reshape(job.shape[::-1]).T for name, raw in trace.channels[RESULTS].items()}
    digits = None
    if monitor := trace.channels.get("digit"):
        # Transactions are told apart by the monitor's own flag, so that a wrong `cycles` cannot hide.
        owner = np.cumsum(monitor["first"], dtype=np.int64) - 1
        place = np.arange(len(owner)) - np.searchsorted(owner, owner)
        rows = np.zeros((out["value"].size, shape.digits(shape.groups)), np.int8)
        kept = (owner >= 0) & (owner < len(rows)) & (place < rows.shape[1])
        rows[owner[kept], place[kept]] = (monitor["p"] + monitor["n"]).astype(np.int8)[kept] - 1
        counted = np.bincount(owner[kept], minlength=len(rows)).reshape(job.shape[::-1]).T + ONLINE_DELAY
        out["cycles"] = np.where(counted == out["cycles"], out["cycles"], 0)
        digits = rows.reshape(*job.shape[::-1], -1).transpose(1, 0, 2)
    value = to_signed(out["value"], shape.value_bits)
    return Result(value, out["cycles"].astype(np.int16), out["exit"].astype(np.uint8), trace.clocks, digits)
