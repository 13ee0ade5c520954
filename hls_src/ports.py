"""A module's ports, and the valid/ready channels that they make up. No MyHDL here."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

TEST_ENABLE = "test_enable"
"""The input of a design with scan that opens every clock gate. It is low except in a manufacturing test."""


@dataclass(frozen=True)
class Port:
    name: str
    width: int
    is_output: bool


def channel_fields(ports: Iterable[Port], is_output: bool | None = None) -> dict[str, dict[str, int]]:
    """The channels among `ports`, each with the widths of its fields: all, or just the outputs or the inputs."""
    ports = list(ports)
    valids = (port for port in ports if port.name.endswith("_valid") and is_output in (None, port.is_output))
    return {
        channel: {
            port.name.removeprefix(f"{channel}_"): port.width
            for port in ports
            if port.name.startswith(f"{channel}_") and port.name not in (f"{channel}_valid", f"{channel}_ready")
        }
        for channel in (valid.name.removesuffix("_valid") for valid in valids)
    }
