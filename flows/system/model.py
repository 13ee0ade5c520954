"""The DEX paper's system model: latency, area and energy of engines with their memories."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from dexgen.config import read_toml
from dexgen.support.files import StrPath
from dexgen.support.values import real_number, unknown

CONSTANTS_FILE = Path(__file__).with_name("constants.toml")
CONSTANTS_FORMAT = 1
MIB = 2**20
_RATES = ("clock_mhz", "external_gb_per_s")
LARGEST = 1e9
"""Of any figure that a user gives."""


@dataclass(frozen=True)
class Constants:
    """`constants.toml` says what each is."""

    clock_mhz: float
    fixed_latency_ms: float
    external_gb_per_s: float
    external_latency_clocks: float
    external_pj_per_bit: float
    sram_mm2_per_mib: float
    sram_read_pj_per_byte: float
    sram_write_pj_per_byte: float
    sram_leakage_mw_per_mib: float
    control_mm2: float
    control_pj_per_transaction: float
    area_factor: float
    engine_energy_factor: float
    sram_energy_factor: float
    engine_sharing: float
    sram_sharing: float


def load_constants(path: StrPath | None = None) -> Constants:
    """The paper's constants, with those in the file at `path` in their place."""
    values, names = read_toml(CONSTANTS_FILE, CONSTANTS_FORMAT), [field.name for field in fields(Constants)]
    for name, given in ({} if path is None else read_toml(path, CONSTANTS_FORMAT)).items():
        if name not in names:
            raise unknown(f"constant in {path}", name, names)
        values[name] = real_number(f"{name} in {path}", given, 1e-3 if name in _RATES else 0, LARGEST)
    return Constants(**values)


@dataclass(frozen=True)
class Workload:
    """What one sample asks of a system. `engine_area_mm2` is one engine's; the rest cover all `outputs`.

    `engine_energy_mj` is for the work done, and `divergence` what waiting for the slowest output multiplies it by.
    `engine_leakage_mw` is drawn for the whole latency, so it is zero if that energy has the leakage in it.
    """

    outputs: int
    clocks: float
    transactions: float
    divergence: float
    engine_area_mm2: float
    engine_energy_mj: float
    engine_leakage_mw: float
    sram_mib: float
    read_mib: float
    write_mib: float
    external_mib: float


def sharing(outputs: int) -> float:
    """0 for one output, and 1 for eight."""
    return (outputs - 1) / 7


def evaluate(work: Workload, c: Constants) -> dict[str, Any]:
    """`latency_ms`, `area_mm2` and `energy_mj`, each with its terms."""
    engines, sram_mib = 1 + c.engine_sharing * sharing(work.outputs), work.sram_mib
    sram_mib *= 1 + c.sram_sharing * sharing(work.outputs)
    latency = {
        "compute": work.clocks / c.clock_mhz / 1e3,
        "fixed": c.fixed_latency_ms,
        "external": work.external_mib * MIB / c.external_gb_per_s / 1e6,
    }
    seconds = sum(latency.values()) / 1e3
    area = {
        "engines": c.area_factor * work.outputs * work.engine_area_mm2 * engines,
        "sram": c.area_factor * c.sram_mm2_per_mib * sram_mib,
        "control": c.area_factor * c.control_mm2,
    }
    engine_mj = work.engine_energy_mj * work.divergence + work.engine_leakage_mw * seconds
    energy = {
        "engines": c.engine_energy_factor * engines * engine_mj,
        "sram_reads": c.sram_energy_factor * c.sram_read_pj_per_byte * work.read_mib * MIB / 1e9,
        "sram_writes": c.sram_energy_factor * c.sram_write_pj_per_byte * work.write_mib * MIB / 1e9,
        "sram_leakage": c.sram_leakage_mw_per_mib * sram_mib * seconds,
        "control": c.control_pj_per_transaction * work.transactions / 1e9,
        "external": c.external_pj_per_bit * 8 * work.external_mib * MIB / 1e9,
    }
    terms = {"latency_ms": latency, "area_mm2": area, "energy_mj": energy}
    return {**{name: sum(parts.values()) for name, parts in terms.items()}, "terms": terms, **asdict(work)}
