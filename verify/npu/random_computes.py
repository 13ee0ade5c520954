"""Seeded random compute commands of awkward shapes, with an SRAM for them to work on."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dexgen.codes import LINEAR, MAX_WEIGHT
from dexgen.engines.array.shape import SIGN_MAGNITUDE
from dexgen.npu.commands import COMPUTE, Combine, Opcode
from dexgen.npu.shape import BIAS_ROWS, DIGIT_BITS, SCALE_ROWS, SLIDING_SIDE, TABLE_BYTES, Npu

_ATTEMPTS = 30


class Computes(NamedTuple):
    """Valid records of `COMPUTE`, none of which waits, or writes what another reads or writes."""

    computes: NDArray[np.void]
    sram: NDArray[np.uint8]
    used_bytes: int
    """They touch nothing from here on."""


class _FullError(Exception):
    pass


def random_computes(npu: Npu, seed: int, count: int = 1, **fixed: int) -> Computes:
    """Up to `count` operations, as the SRAM has room. One may be several commands, which hand on their sums.

    `fixed` sets fields that would be drawn, such as `opcode`, `filters`, `digits` or `mode`, but no address or step.
    With `begin=1` each operation is one command.
    """
    drawer, commands, made = _Drawer(npu, np.random.default_rng(seed), fixed), [], 0
    for _ in range(count + _ATTEMPTS):
        if made < count:
            used = drawer.used
            try:
                commands += drawer.operation()
                made += 1
            except _FullError:
                drawer.used = used
    return Computes(COMPUTE.records(commands), drawer.sram, drawer.used)


def weight_rows(npu: Npu, weights: NDArray[np.int64], biases: NDArray[np.int64]) -> NDArray[np.int64]:
    """What the SRAM holds, in their lowest bytes, of `weights` (..., fan-in, groups) and `biases` (..., 1, groups)."""
    coded = np.abs(weights) | (weights < 0) << 7 if npu.coding == SIGN_MAGNITUDE else weights
    return np.concatenate([biases >> 8 * np.arange(BIAS_ROWS)[:, None], coded], axis=-2)


class _Drawer:
    def __init__(self, npu: Npu, random: np.random.Generator, fixed: Mapping[str, int]) -> None:
        self.npu, self.random, self.fixed, self.used = npu, random, fixed, 0
        self.sram = random.integers(0, 256, npu.sram_bytes, np.uint8)

    def between(self, least: int, most: int) -> int:
        """Either end is likelier than the rest."""
        return int(self.random.choice([least, most, *self.random.integers(least, most + 1, 3)]))

    def field(self, name: str, least: int, most: int) -> int:
        return self.fixed.get(name, self.between(least, most))

    def flag(self, name: str, chance: float = 0.5) -> int:
        return self.fixed.get(name, int(self.random.random() < chance))

    def reserve(self, size: int, alignment: int = 1) -> int:
        address = self.used + self.between(0, 3)
        address += -address % alignment
        if address + size > self.npu.sram_bytes:
            raise _FullError
        self.used = address + size
        return address

    def place(self, content: NDArray[np.int64], alignment: int = 1) -> int:
        address = self.reserve(content.size, alignment)
        self.sram[address : self.used] = content.ravel() & 255
        return address

    def operation(self) -> list[dict[str, int]]:
        npu, policies = self.npu, self.npu.policies
        opcode = self.fixed.get("opcode", int(self.random.choice([1, 1, 1, 2, 2, 3])))
        parts = 1 if opcode == Opcode.MAXIMUM or self.flag("begin", 0.8) else self.between(2, 3)
        tile = self.field("tile", 1, npu.tile)
        pixels = self.field("pixels", 1, tile if parts > 1 else min(2 * tile + 3, 40))
        c = {"opcode": opcode, "tile": tile, "pixels": pixels, "columns": self.field("columns", 1, pixels + 1)}
        c |= {"filters": self.field("filters", 1, npu.groups), "mode": self.field("mode", 0, 2)}
        c |= {"raw": self.flag("raw", 0.2), "lookup": self.flag("lookup", 0.2), "exits": self.flag("exits", 0.7)}
        c |= {"prune": self.flag("prune", 0.4 * ("prune" in policies))}
        c["combine"] = self.fixed.get("combine", int(self.random.choice([0, 0, 0, 1, 1, 2])))
        if c["raw"] or opcode == Opcode.MAXIMUM:
            c |= {"combine": 0, "lookup": 0, "raw": int(opcode != Opcode.MAXIMUM)}
        small = c["combine"] == Combine.MULTIPLY
        commands, bits = [], 0
        for part in range(parts):
            command = c | {"begin": int(part == 0), "end": int(part == parts - 1)} | self.window(c)
            command["digits"] = 1 if small or part else self.fixed.get("digits", self.digits())
            if opcode != Opcode.MAXIMUM:
                command["weights"], size = self.weights(command, small)
                bits = max(bits, size)
            commands.append(command)
        commands[-1] |= self.results(c, bits)
        return commands

    def digits(self) -> int:
        return self.between(2, 4) if self.random.random() < 0.2 else 1

    def view(self, name: str, c: Mapping[str, int], width: int, wraps: bool) -> dict[str, int]:
        """For pixels of `width` bytes. Unless it `wraps`, no two of them overlap."""
        rows = -(-c["pixels"] // c["columns"])
        pixel_step = self.between(0 if wraps else width, width + 3)
        pitch = (c["columns"] - 1) * pixel_step + width + self.between(0, 2)
        held = self.between(1 if wraps else rows, rows + 1)
        view = {"base": self.reserve(held * pitch), "ring": held * pitch, "row": self.between(0, held - 1) * pitch}
        view |= {"row_step": pitch % (held * pitch), "pixel_step": pixel_step}
        return {f"{name}_{key}": value for key, value in view.items()}

    def window(self, c: Mapping[str, int]) -> dict[str, int]:
        npu, convolve = self.npu, c["opcode"] == Opcode.CONVOLVE
        taps, tap_rows = (self.between(1, 4), self.between(1, 4)) if self.random.random() < 0.7 else (1, 1)
        slides = not convolve and self.random.random() < 0.4
        taps, tap_rows = self.fixed.get("taps", SLIDING_SIDE if slides else taps), SLIDING_SIDE if slides else tap_rows
        run = self.field("run", 1, max(3, 3 * npu.beat // (taps * tap_rows))) if convolve else 1
        fan_in = taps * tap_rows * run
        fan_in = self.fixed.get("fan_in", self.between(1, fan_in) if self.random.random() < 0.2 else fan_in)
        width, rows = run if convolve else c["filters"], -(-c["pixels"] // c["columns"])
        w = {"run": run, "taps": taps, "fan_in": fan_in, "tap_step": self.between(0, 2 * width)}
        w |= {"source_pixel_step": self.between(0, width + 2), "y_step": self.between(0, 2)}
        if slides:
            w["source_pixel_step"] = w["tap_step"] * self.between(1, 2)
        w |= {"tap_y_step": self.between(1, 2)}
        wide = (c["columns"] - 1) * w["source_pixel_step"] + (taps - 1) * w["tap_step"] + width
        high = (rows - 1) * w["y_step"] + (tap_rows - 1) * w["tap_y_step"] + 1
        padded = self.random.random() < 0.6
        x, y = (self.between(-min(width + 1, wide // 2), 2), self.between(-min(2, high // 2), 1)) if padded else (0, 0)
        row_bytes = max(1, x + wide - padded * self.between(0, min(width + 1, wide // 2)))
        held = self.between(1, min(high + 1, 6))
        pitch = row_bytes + self.between(0, 2)
        w |= {"x": x, "y": y, "row_bytes": row_bytes, "height": max(1, y + high - padded * self.between(0, 1))}
        w |= {"source_ring": held * pitch, "source_row": self.between(0, held - 1) * pitch}
        w |= {"source_row_step": w["y_step"] % held * pitch, "tap_row_step": w["tap_y_step"] % held * pitch}
        w |= {"flip": self.flag("flip"), "is_signed": self.flag("is_signed", 0.4)}
        w["skip"] = self.fixed.get("skip", self.between(1, 7) * (self.random.random() < 0.3) * ("skip" in npu.policies))
        # Stretches of small inputs, so that beats differ in their planes.
        stretches = self.random.integers(0, self.between(0, 8) + 1, held * pitch // width + 2)
        limits = 1 << np.repeat(stretches, width)[: held * pitch + 1]
        inputs = (self.random.integers(0, limits) - limits // 2 * w["is_signed"]) ^ 128 * w["flip"]
        return w | {"source_base": self.place(inputs[1:]), "pad": self.fixed.get("pad", int(inputs[0]) & 255)}

    def weights(self, c: Mapping[str, int], small: bool) -> tuple[int, int]:
        """Their address, and about the bits of a sum, which is within 255 if `small`. Only a linear one wraps."""
        groups, fan_in, digits = self.npu.groups, c["fan_in"], c["digits"]
        most = self.between(1, MAX_WEIGHT)
        weights = self.random.integers(-most, most + 1, (digits, fan_in, groups))
        bits = most.bit_length() + self.between(2, 8)
        biases = self.random.integers(-(1 << bits), 1 << bits, (digits, 1, groups))
        if small:
            weights[:], biases[:] = 0, 0
            if c["begin"]:
                weights[0, self.between(0, fan_in - 1)] = self.random.integers(-1, 2, groups)
        elif c["mode"] == LINEAR and self.random.random() < 0.1:
            biases[0] = self.random.integers(-(1 << 31), 1 << 31, groups)
        elif digits > 1:
            upper = max(0, digits - 2)
            weights[:upper], biases[:upper] = 0, biases[:upper] >> bits
            weights[0, 0] = self.random.integers(-1, 2, groups)
        rows = weight_rows(self.npu, weights, biases)
        return self.place(rows, groups), 8 if small else min(31, bits + DIGIT_BITS * (digits - 1))

    def results(self, c: Mapping[str, int], bits: int) -> dict[str, int]:
        """For sums of about `bits` bits, with scales that seldom saturate, and often tie."""
        groups, filters, signed = self.npu.groups, c["filters"], self.between(0, 1)
        low, high = sorted(self.between(0, 255) - 128 * signed for _ in range(2))
        if self.random.random() < 0.7:
            low, high = -128 * signed, 255 - 128 * signed
        r = {"zero_point": self.between(low, high), "low": low, "high": high}
        r["prune_level"] = self.field("prune_level", max(0, bits - 4), min(31, bits + 4))
        size = self.between(1, 30) if self.random.random() < 0.4 else 30
        gain = (1 if c["mode"] == 2 else bits) + 7 * (c["combine"] == Combine.MULTIPLY)
        shifts = (size + gain - 7 + self.random.integers(-2, 3, groups)).clip(0, 62)
        multipliers = self.random.integers(0, 1 << size, groups)
        r["scales"] = self.place(np.vstack([multipliers >> 8 * np.arange(SCALE_ROWS - 1)[:, None], shifts]))
        if c["lookup"]:
            r["table"] = self.reserve(TABLE_BYTES)
        if c["combine"]:
            r |= {"second_is_signed": self.flag("second_is_signed"), "second_is_shared": self.flag("second_is_shared")}
            r["second_zero_point"] = self.between(0, 255) - 128 * r["second_is_signed"]
            most = 1 << min(20, max(0, size + gain - 7))
            r["second_multiplier"] = self.between(-most, most - 1)
            r |= self.view("second", c, 1 if r["second_is_shared"] else filters, wraps=True)
        return r | self.view("output", c, filters * (4 if c["raw"] else 1), wraps=False)
