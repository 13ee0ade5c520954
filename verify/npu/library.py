"""The C++ harness inside this process, for a simulator that has the clock loop: the gates'."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

from dexgen.ports import Port
from dexgen.support.folder import Content
from dexgen.support.tools import Command, require, run_step
from dexgen.verify.npu.players import HARNESS
from dexgen.verify.npu.script import Recording, Script


def _field(port: Port) -> tuple[str, str, int]:
    """A port's type as Verilator has it: an unsigned integer, or several of 32 bits."""
    if port.width > 64:
        return port.name, "u4", -(-port.width // 32)
    return port.name, f"u{max(1, 2 ** (port.width - 1).bit_length() // 8)}", 1


def pins_type(ports: Sequence[Port]) -> np.dtype[np.void]:
    """The C++ struct that has a member for each port."""
    return np.dtype([(name, kind, (count,)) for name, kind, count in map(_field, ports)], align=True)


def _load(ports: Sequence[Port]) -> Any:
    members = (f"uint{8 * int(kind[1])}_t {name}{f'[{n}]' * (n > 1)};" for name, kind, n in map(_field, ports))
    files: dict[str, Content] = {
        **HARNESS,
        "pins.h": "\n".join(["#include <cstdint>", "struct Pins {", *members, "};", ""]),
    }
    command: Command = [require("cxx"), "-std=gnu++17", "-O1", "-shared", "-fPIC", "library.cpp", "-o", "npu.so"]
    library: Any = ctypes.CDLL(str(run_step("npu-library", [command], files, ["npu.so"]) / "npu.so"))
    pointer = ctypes.c_void_p
    for function, result, arguments in (
        (library.open_player, pointer, [pointer]),
        (library.breach_of, ctypes.c_char_p, [pointer]),
        (library.close_player, None, [pointer]),
        (library.step_players, ctypes.c_uint64, [pointer, pointer, ctypes.c_int]),
    ):
        function.restype, function.argtypes = result, arguments
    return library


class Players:
    """Up to 64 scripts, each on its own record of `pins`. `close` must be called, once."""

    def __init__(self, ports: Sequence[Port], scripts: Sequence[Script]) -> None:
        self.pins = np.zeros(len(scripts), pins_type(ports))
        self._library = _load(ports)
        self._scripts = [np.frombuffer(script.encode(), np.uint8).copy() for script in scripts]
        self._players = (ctypes.c_void_p * len(scripts))(
            *(self._library.open_player(s.ctypes.data) for s in self._scripts)
        )
        self._arguments = self._players, self.pins.ctypes.data, len(scripts)

    def step(self) -> int:
        """Between rising edges: read the outputs in `pins`, and set the inputs. Returns a bit for each not ended."""
        return int(self._library.step_players(*self._arguments))

    def close(self) -> list[Recording]:
        breaches = [self._library.breach_of(player).decode() for player in self._players]
        for player in self._players:
            self._library.close_player(player)
        return list(map(Recording.of, self._scripts, breaches))
