"""One inference of a compiled network: its edges, its programs in order, and any host nodes between them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.npu.binary import Binary
from dexgen.compiler.npu.binary.ports import Tensor
from dexgen.compiler.npu.binary.records import Role
from dexgen.compiler.samples import Tensors
from dexgen.errors import BadInput
from dexgen.runtime.conversions import convert

Host = Callable[[int, Tensors], object]
"""Runs the nodes of a gap: it finds what they read among the tensors, by name, and adds what they write."""


def run_network(
    binary: Binary, feed: Tensors, arena: NDArray[np.uint8], execute: Callable[[int], object], host: Host | None = None
) -> Tensors:
    """The outputs, by name, for the inputs of one sample in `feed`, which have the model's types and shapes.

    `execute(number)` must run that program on `arena`, which has `binary.arena_bytes` bytes.
    Raises `BadInput` if the network has host nodes and there is no `host`, or if they change a tensor's size.
    """
    if host is None and any(binary.gaps):
        nodes = ", ".join(line for gap in binary.gaps for line in gap.splitlines())
        raise BadInput(f"the network has nodes that the host must run, and no `host` was given: {nodes}")
    tensors = dict(feed)

    def is_shared(tensor: Tensor) -> bool:
        return tensor.offset < binary.shared_bytes and tensor.elements > 0

    def write(role: Role, gap: int) -> None:
        for step in (
            step for port in binary.ports if (port.role, port.gap) == (role, gap) for step in port.conversions
        ):
            target = step.target
            tensors[target.name] = value = convert(step, tensors[step.source.name])
            if is_shared(target):
                if value.shape != target.shape:
                    raise BadInput(f"{target.name!r} has shape {value.shape}, and was compiled for {target.shape}")
                target.view(arena)[...] = value

    def read(role: Role, gap: int) -> Tensors:
        found = {}
        for port in (port for port in binary.ports if (port.role, port.gap) == (role, gap)):
            value = port.stored.view(arena).copy() if is_shared(port.stored) else _kept(port.stored, tensors)
            for step in port.conversions:
                value = convert(step, value)
            found[port.name] = value
        return found

    write(Role.INPUT, 0)
    for gap, nodes in enumerate(binary.gaps):
        if nodes and host:
            tensors |= read(Role.TO_HOST, gap)
            host(gap, tensors)
            write(Role.FROM_HOST, gap)
        if gap < len(binary.entries):
            execute(gap)
    return read(Role.OUTPUT, len(binary.entries))


def _kept(tensor: Tensor, tensors: Tensors) -> NDArray[np.generic]:
    """A tensor that the NPU never sees need not go through the arena, and so may be of any size and type."""
    return tensors[tensor.name] if tensor.name in tensors else np.empty(tensor.shape, tensor.dtype)
